// A run that has ended is left as it is.
import { expect, it } from "vitest";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

it("an edit of its spec and the loss of its pod bring no write, which would fail `argo retry`", async () => {
  const world = new Scenario();
  const run = world.submit([shell("step", "exit 1")]);
  await world.until(() => world.shown.cleanedUp?.status === "True");
  world.user.editSpec(run, { arguments: { parameters: [{ name: "code", value: "0" }] } });
  const { resourceVersion } = world.run.object.metadata;
  await world.time.runFor(MINUTE_MS);
  world.user.delete(world.pod("run")!);
  await world.finish();
  expect(world.run.object.metadata.resourceVersion).toBe(resourceVersion);
});

it("a read that its cleanup waits for does not replace its message", async () => {
  const config = { image: "wakeless", artifactRepository: { s3: { endpoint: "store", bucket: "artifacts" } } };
  const world = new Scenario({ config });
  const step = shell("step", "echo 1 > /tmp/out", {
    memoize: { key: "key", cache: { configMap: { name: "cache" } } },
    outputs: {
      parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }],
      artifacts: [{ name: "file", path: "/tmp/out" }],
    },
  });
  const run = world.submit([step], { artifactGC: { strategy: "OnWorkflowDeletion" } });
  await world.until(() => world.shown.cleanedUp?.status === "True");
  const mend = world.failAll({ kind: "Workflow", verb: "list" }, { lands: "never", hears: "ServiceUnavailable" });
  world.user.delete(run);
  await world.time.runFor(MINUTE_MS);
  expect(world.shown.message).toBe("");
  expect(world.shown.cleanedUp?.message).toMatch(/to read the Workflows with the label .*ServiceUnavailable/);
  mend();
  await world.finish();
});

it("it expires as its invalid template says, also if its spec is then put back as it was submitted", async () => {
  const world = new Scenario();
  const spec = { entrypoint: "missing", ttlStrategy: { secondsAfterCompletion: 300 } };
  const own = workflow([shell("step", "true")], spec, { name: "run" });
  world.user.create({ ...own, kind: "WorkflowTemplate" });
  const run = world.user.create({ ...own, spec: { workflowTemplateRef: { name: "run" } } });
  await world.time.runFor(MINUTE_MS);
  world.user.editSpec(run, { ttlStrategy: undefined });
  await world.finish();
  expect(world.names("Workflow")).toEqual([]);
});
