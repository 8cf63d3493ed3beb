// A scan that finds nothing proves little, unless it does find faults that are put there on purpose.
import { pathOf } from "../testcluster/direct-api.ts";
import { waitFor } from "../testcluster/wait.ts";
import type { PlannedRun } from "./plan.ts";
import { startsIn } from "./scan.ts";
import type { Stage } from "./stage.ts";
import { CLAIM_SPEC } from "./workloads.ts";
import { type Chore, NODE_ANNOTATION, recordedContainer } from "./world.ts";

const NAME = "planted";
const START_TIMEOUT_MS = 120_000;

/** Breaks each of the scan's rules, with real objects. No controller may be running, since it would clear them up. */
export async function plantFaults({ api, namespace, world }: Stage): Promise<PlannedRun> {
  const create = (resource: string, object: object): Promise<unknown> =>
    api.create(pathOf(namespace, resource), { ...object, metadata: { name: NAME } });

  // The lower thing is removed first, and the upper one never.
  world.makeRoomFor(NAME);
  const chores: Chore[] = [
    { action: "make", thing: "a@0-0", failures: "0" },
    { action: "make", thing: "a.b@0-0", failures: "0" },
    { action: "remove", thing: "a@0-0", failures: "0" },
  ];
  for (const chore of chores) {
    world.begin(NAME, chore);
    world.finish(NAME, chore);
  }

  const [record] = await api.list(`${pathOf(namespace, "runrecords")}?limit=1`);
  await create("runrecords", { ...record });
  await create("persistentvolumeclaims", { spec: CLAIM_SPEC });
  await create("poddisruptionbudgets", { spec: { minAvailable: 1 } });
  await create("workflows", {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    spec: {},
    status: {
      phase: "Running",
      conditions: [{ type: "CleanedUp", status: "True" }],
      nodes: { [NAME]: { id: NAME, name: NAME, type: "Pod", phase: "Succeeded" } },
    },
  });
  const podNames = [`${NAME}-1`, `${NAME}-2`];
  for (const name of podNames) {
    await api.create(pathOf(namespace, "pods"), {
      metadata: { name, annotations: { [NODE_ANNOTATION]: NAME }, finalizers: ["wakeless.dev/result"] },
      spec: { containers: [{ name: "main", ...recordedContainer("sleep 3600", [], NAME) }], volumes: [world.volume] },
    });
  }
  const haveRun = (): boolean => startsIn(world.logOf(NAME)).length === podNames.length;
  await waitFor("the planted pods to run", haveRun, { timeoutMs: START_TIMEOUT_MS });
  return {
    name: NAME,
    workload: { name: NAME, spec: {}, outcome: "Succeeded", starts: 1 },
    disturbances: [],
    faults: [],
  };
}
