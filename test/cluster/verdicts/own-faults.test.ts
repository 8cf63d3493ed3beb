import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { endingsOf } from "../../support/attempts.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";
import { ONE_RETRY } from "./support.ts";

const cluster = useCluster();

/** With `ONE_RETRY` the user's budget allows two attempts, where the disruption budget would allow six. */
async function expectTwoAttempts(verdict: string, script: string, template: object) {
  const run = await cluster.run(workflow([shell("main", script, { ...ONE_RETRY, ...template })]));
  expect([endingsOf(run), run.status.message]).toEqual([[verdict, verdict], "No more retries left"]);
  return run;
}

describe.concurrent("the user's budget pays for", () => {
  test("a step that overfills its own storage limit, although it is Evicted", async () => {
    const container = { resources: { limits: { "ephemeral-storage": "1Mi" } } };
    const script = "trap 'exit 143' TERM; head -c 4000000 /dev/urandom >/filling; sleep 600 & wait";
    const run = await expectTwoAttempts("User, Evicted", script, { container });
    expect(nodesOf(run).find(({ type }) => type === "Pod").message).toMatch(/ephemeral/);
  });

  test.for([
    ["plain", {}],
    ["with captured outputs", { outputs: { parameters: [{ name: "host", valueFrom: { path: "/etc/hostname" } }] } }],
  ])("a step (%s) that exits 0 when it is evicted for its storage", async ([, template]) => {
    const container = { resources: { limits: { "ephemeral-storage": "5Mi" } } };
    const script = "trap 'exit 0' TERM; head -c 8000000 /dev/urandom >/filling; sleep 600 & wait";
    const run = await cluster.run(workflow([shell("main", script, { container, ...template })]));
    expect(endingsOf(run)).toEqual(["User, Evicted"]);
  });

  test("a step that exits 0 when its liveness probe has it stopped", async () => {
    const livenessProbe = { exec: { command: ["false"] }, initialDelaySeconds: 2, periodSeconds: 1 };
    const script = "trap 'exit 0' TERM; sleep 600 & wait";
    const run = await cluster.run(workflow([shell("main", script, { container: { livenessProbe } })]));
    expect(endingsOf(run)).toEqual(["User, Unhealthy"]);
  });

  test.for([
    ["plain", {}],
    ["with captured outputs", { outputs: { parameters: [{ name: "host", valueFrom: { path: "/etc/hostname" } }] } }],
  ])("an out-of-memory kill of a step (%s) whose children live on", async ([, template]) => {
    const container = { resources: { limits: { memory: "32Mi" } } };
    const script = "sleep 600 & sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1";
    const run = await expectTwoAttempts("User, OOMKilled", script, { container, ...template });
    // A pod's phase is final only once all of its processes have gone.
    expect((await cluster.childrenOf(run.metadata.name)).map(({ status }) => status.phase)).toEqual([
      "Failed",
      "Failed",
    ]);
  });

  test("an image that cannot be pulled", async () => {
    const template = { container: { image: "registry.invalid/missing:1" }, startGracePeriod: "1s" };
    await expectTwoAttempts("User, ImagePullBackOff, written off", "true", template);
  });

  test("the kill that gives the step of more-memory-after-oom enough memory", async () => {
    const run = await cluster.run(parse(readFileSync("examples/more-memory-after-oom.yaml", "utf8")));
    const limits = (await cluster.childrenOf(run.metadata.name)).map(({ status, spec }) => [
      status.phase,
      spec.containers[0].resources.limits.memory,
    ]);
    expect(endingsOf(run)).toEqual(["User, OOMKilled", "Succeeded"]);
    expect(Object.fromEntries(limits)).toEqual({ Failed: "64Mi", Succeeded: "128Mi" });
  });
});
