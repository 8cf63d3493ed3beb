import { describe, expect, test } from "vitest";
import { endingsOf } from "../../support/attempts.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { proxiedScene, SERVER_ERROR } from "../cleanup/support/proxy.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { barePod, denyPods } from "./support.ts";

const THROTTLED = { status: 429, body: { kind: "Status", code: 429, reason: "TooManyRequests", message: "slow down" } };
const DENIED = "User, Denied, permanent, never began";
const POLICY_MESSAGE = "pods need a cost centre";

/** Were a refusal charged to either budget, it would show as a second attempt. */
const eagerStep = (container = {}) => shell("main", "true", { container, retryStrategy: { retryPolicy: "Always" } });
const needing = (cpu: string) => ({ resources: { requests: { cpu } } });

describe.concurrent("a step whose pod is refused", () => {
  test("by a full quota waits, says why and spends no retry, unless it could never fit", async (context) => {
    const scene = await ownScene(context);
    const quota = { metadata: { name: "small" }, spec: { hard: { "requests.cpu": "10m" } } };
    await api.create(scene.path("resourcequotas"), quota);
    await waitFor(
      "the quota",
      async () => (await api.get(scene.path("resourcequotas", "small"))).status?.used,
      PATIENCE,
    );
    const gated = { schedulingGates: [{ name: "example.com/hold" }] };
    const holder = await api.create(scene.path("pods"), barePod(needing("10m"), gated));

    const name = await scene.create(workflow([eagerStep(needing("10m"))]));
    await scene.waitForRun(name, "wait for the quota", (run) =>
      nodesOf(run).some(({ phase, message }) => phase === "Pending" && message?.includes("exceeded quota: small")),
    );
    expect(endingsOf(await scene.run(workflow([eagerStep(needing("11m"))])))).toEqual([DENIED]);
    await api.delete(scene.path("pods", holder.metadata.name));

    expect(endingsOf(await scene.waitForEnd(name))).toEqual(["Succeeded"]);
  });

  test("by a policy fails at once, with the policy's message", async (context) => {
    const scene = await ownScene(context);
    await denyPods(scene.namespace, context, { expression: "false", message: POLICY_MESSAGE });
    const isDenied = () =>
      api.create(`${scene.path("pods")}?dryRun=All`, barePod()).then(
        () => false,
        ({ message }) => message.includes(POLICY_MESSAGE),
      );
    await waitFor("the policy to take effect", isDenied, PATIENCE);

    const run = await scene.run(workflow([eagerStep()]));

    expect([run.status.phase, endingsOf(run)]).toEqual(["Error", [DENIED]]);
    expect(run.status.message).toContain(POLICY_MESSAGE);
  });

  test("by two server errors and by throttling gets one pod, and spends no retry", async (context) => {
    const { scene, proxy } = await proxiedScene(context);
    const refusals = [SERVER_ERROR, SERVER_ERROR, THROTTLED];
    proxy.rule = ({ method, resource }) => (method === "POST" && resource === "pods" ? refusals.shift() : undefined);

    const run = await scene.run(workflow([eagerStep()]));

    expect([refusals, endingsOf(run)]).toEqual([[], ["Succeeded"]]);
    expect(await scene.history.podsOf(run.metadata.name)).toHaveLength(1);
  });
});
