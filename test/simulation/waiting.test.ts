import { expect, it } from "vitest";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const RUNS = 200;
const WIDTH = 5;
const HOG = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "hog" },
  spec: { containers: [{ name: "main", image: "busybox" }], schedulingGates: [{ name: "example.com/hold" }] },
};

it("hundreds of wide runs that wait on a quota say why, store nothing more, and seldom ask", async () => {
  const world = new Scenario({ onLine: undefined });
  world.cluster.registry.podQuotas.set("default", 1);
  world.user.create(HOG);
  const main = { name: "main", steps: [[{ name: "each", template: "step", withSequence: { count: String(WIDTH) } }]] };
  for (let index = 0; index < RUNS; index++) world.user.create(workflow([main, shell("step", "exit 0")]));
  await world.time.runFor(MINUTE_MS);

  const { revision } = world.cluster.store;
  let requests = 0;
  world.network.intercept(({ verb }) => void (requests += Number(verb !== "watch")));
  await world.time.runFor(MINUTE_MS);

  expect(world.cluster.store.revision).toBe(revision);
  // A few for each run, however wide it is.
  expect(requests).toBeLessThanOrEqual(4 * RUNS);
  const nodes = [...world.evidence.runs.values()].flatMap(({ view }) => [...view.nodes.values()]);
  const waiting = nodes.filter(({ type, message }) => type === "Pod" && message.includes("exceeded quota"));
  expect(waiting).toHaveLength(RUNS * WIDTH);
});

it("a small step asks a full quota for itself, beside one that asks for a fan-out, and all start once there is room", async () => {
  const world = new Scenario();
  world.cluster.registry.podQuotas.set("default", 1);
  const needing = (cpu: string) => ({ container: { resources: { requests: { cpu } } } });
  const calls = [
    { name: "each", template: "large", withSequence: { count: "30" } },
    { name: "small", template: "small" },
  ];
  const hog = world.user.create(HOG);
  world.submit([
    { name: "main", steps: [calls] },
    shell("large", "sleep 600", needing("2")),
    shell("small", "sleep 600", needing("1")),
  ]);
  await world.time.runFor(5 * MINUTE_MS);
  const asked = new Set<string>();
  const stop = world.network.intercept(({ verb, body }) => {
    if (verb === "create") asked.add(JSON.parse(body!).metadata.name);
    return undefined;
  });
  await world.time.runFor(MINUTE_MS / 2);
  stop();
  expect([...asked].filter((name) => name.startsWith("run-small"))).toHaveLength(1);
  expect(asked.size).toBeLessThanOrEqual(4);

  world.cluster.registry.podQuotas.clear();
  world.user.delete(hog);
  await world.time.runFor(MINUTE_MS);
  expect(world.started).toHaveLength(31);
});

it("a stopped run gets the retention of its template, although the first read of that is never answered", async () => {
  const world = new Scenario();
  const template = workflow([shell("step", "true")], { ttlStrategy: { secondsAfterCompletion: 60 } }, { name: "run" });
  world.user.create({ ...template, kind: "WorkflowTemplate" });
  world.failNext({ kind: "WorkflowTemplate", verb: "get" }, { lands: "never", hears: "silence" });

  world.submit([], { templates: undefined, workflowTemplateRef: { name: "run" }, shutdown: "Stop" });

  await world.finish();
  expect(world.names("Workflow")).toEqual([]);
});

it("after a restart, a run that cannot read its template keeps no other from a free turn", async () => {
  const world = new Scenario({ config: { parallelism: 10 } });
  world.failAll({ kind: "WorkflowTemplate", verb: "get" }, { lands: "never", hears: "silence" });
  world.submit([], { templates: undefined, workflowTemplateRef: { name: "run" } });
  await world.time.runFor(MINUTE_MS);
  world.controllers[0]!.crash();
  world.startController();

  world.user.create(workflow([shell("step", "true")], {}, { name: "other" }));
  await world.time.runFor(MINUTE_MS);

  expect(world.started).toEqual(["other"]);
});
