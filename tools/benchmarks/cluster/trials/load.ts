// What the controller asks of the API server, for runs at work and for runs that wait.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { pathOf } from "../../../testcluster/direct-api.ts";
import { createNamespace } from "../../../testcluster/namespaces.ts";
import type { Samples } from "../../samples.ts";
import { chain, fanOut, IMAGE, layeredDag, oneStep } from "../../workloads.ts";
import { workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { api, createAll, settle } from "../site.ts";
import { type Call, meterTraffic, WATCH } from "../traffic.ts";

const IDLE_SECONDS = 30;

const SHAPES = {
  chain: { count: 1, steps: 100, spec: chain(100) },
  "fan-out": { count: 1, steps: 1000, spec: fanOut(1000) },
  DAG: { count: 1, steps: 1000, spec: layeredDag(1000) },
  "one-step runs": { count: 500, steps: 1, spec: oneStep() },
};

const LOCKED = { synchronization: { mutexes: [{ name: "held" }] } };
const WAITING_SPECS = [
  { ...LOCKED, entrypoint: "wait", templates: [{ name: "wait", suspend: {} }] },
  { ...LOCKED, entrypoint: "wait", templates: [{ name: "wait", suspend: {} }] },
  {
    entrypoint: "unscheduled",
    // The hollow node finishes any pod that has no gate.
    podSpecPatch: JSON.stringify({ schedulingGates: [{ name: "example.com/never" }] }),
    templates: [{ name: "unscheduled", container: { image: IMAGE, command: ["true"] } }],
  },
];

export async function countCalls(samples: Samples, repeats: number): Promise<void> {
  const traffic = await meterTraffic();
  await withController(async () => {
    for (let round = 0; round < repeats; round++) {
      for (const [shape, { count, steps, spec }] of Object.entries(SHAPES)) {
        traffic.take();
        await workflows({ count }, spec, steps);
        await settle();
        for (const [name, total] of Object.entries(
          tally(traffic.take().filter(({ resource }) => resource !== WATCH)),
        )) {
          samples.add(`${shape}: ${name}`, total / (count * steps));
        }
      }
    }
    const namespace = await createNamespace(api, "waiting");
    const runs = WAITING_SPECS.map((spec, index) => ({
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Workflow",
      metadata: { name: `waiting-${index}` },
      spec,
    }));
    await createAll(namespace, "workflows", runs);
    await settle();
    traffic.take();
    await sleep(IDLE_SECONDS * 1000);
    const calls = traffic.take();
    const watches = calls.filter(({ resource }) => resource === WATCH).length;
    samples.add("idle calls", calls.length - watches);
    samples.add("idle watches", watches);
    const waiting = z.object({ status: z.object({ phase: z.enum(["Pending", "Running"]) }) });
    z.array(waiting)
      .length(runs.length)
      .parse(await api.list(pathOf(namespace, "workflows")));
  }, traffic.kubeconfig);
  traffic.close();
}

function tally(calls: readonly Call[]): Record<string, number> {
  const writesTo = (wanted: string): number =>
    calls.filter(({ resource, isWrite }) => isWrite && resource === wanted).length;
  return {
    calls: calls.length,
    "calls besides events": calls.length - writesTo("events"),
    "pod writes": writesTo("pods"),
    "status writes": writesTo("workflows"),
    "record writes": writesTo("runrecords") + writesTo("runrecordpages"),
    events: writesTo("events"),
    reads: calls.filter(({ isWrite }) => !isWrite).length,
    bytes: calls.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}
