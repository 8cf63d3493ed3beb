import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { type Call, proxiedScene, SERVER_ERROR } from "../cleanup/support/proxy.ts";
import { COLLECT_PODS, held, podNodesOf } from "../cleanup/support/steps.ts";

const quickWorkflow = workflow([shell("main", "true", { retryStrategy: { limit: 2 } })], COLLECT_PODS);

const isPodCreation = ({ method, resource }: Call) => method === "POST" && resource === "pods";
const isPodPatch = ({ method, resource }: Call) => method === "PATCH" && resource === "pods";
const isRecordWrite = ({ method, resource }: Call) => method === "PUT" && resource === "runrecords";
const phasesOf = (run) => podNodesOf(run).map(({ phase }) => phase);

describe.concurrent("a step runs exactly once", () => {
  test.for([
    ["before", false],
    ["after", true],
  ])("when the call to create its pod fails %s the write lands", async ([, lands], context) => {
    const { scene, proxy } = await proxiedScene(context);
    proxy.rule = async (call) => {
      if (!isPodCreation(call)) return undefined;
      proxy.rule = undefined;
      if (lands) await text(await call.deliver());
      return SERVER_ERROR;
    };

    const run = await scene.run(quickWorkflow);

    expect(proxy.rule).toBeUndefined();
    expect(phasesOf(run)).toEqual(["Succeeded"]);
    expect(await scene.history.podsOf(run.metadata.name)).toHaveLength(1);
  });

  test("when an unanswered call to create its pod lands after the run has ended", async (context) => {
    const { scene, proxy } = await proxiedScene(context);
    proxy.rule = (call) => (call === proxy.calls.find(isPodCreation) ? "never answer" : undefined);
    const run = await scene.run(quickWorkflow);
    const { name } = run.metadata;

    const late = JSON.parse(await text(await proxy.calls.find(isPodCreation).deliver()));

    expect(late.kind).toBe("Pod");
    await scene.history.when(
      "pods",
      late.metadata.name,
      ({ metadata }, type) => type === "DELETED" && metadata.uid === late.metadata.uid,
    );
    expect(await scene.history.startedPodsOf(name)).toHaveLength(1);
    expect((await scene.waitForCleanup(name)).status.nodes).toEqual(run.status.nodes);
  });

  test("when its pod has been collected and the controller's watches expire", async (context) => {
    const { scene, proxy } = await proxiedScene(context);
    const { name, first, second } = await scene.reachSecondStep({ podGC: { strategy: "OnPodCompletion" } });
    await scene.history.whenGone("pods", first);
    const expired = { status: 410, body: { kind: "Status", code: 410, reason: "Expired", message: "too old" } };

    proxy.rule = ({ isWatch }) => (isWatch ? expired : undefined);
    proxy.cutConnections();
    await Promise.all(
      ["workflows", "pods"].map((listed) =>
        proxy.waitForCalls(1, ({ resource, name: target, isWatch }) => resource === listed && !target && !isWatch),
      ),
    );
    proxy.rule = undefined;
    await scene.cue(second);

    expect(phasesOf(await scene.waitForCleanup(name))).toEqual(["Succeeded", "Succeeded"]);
    expect(await scene.history.podsOf(name)).toHaveLength(2);
  });

  test("when writes of its record stall and its succeeded pod is deleted meanwhile", async (context) => {
    const { scene, proxy } = await proxiedScene(context);
    const { name, pod } = await scene.begin(workflow([held("main", { retryStrategy: { limit: 2 } })]));
    proxy.rule = (call) => (isRecordWrite(call) ? "never answer" : undefined);
    await scene.cue(pod);

    await api.delete(scene.path("pods", pod));
    await proxy.waitForCalls(2, isRecordWrite);

    expect(phasesOf(await scene.find(name))).toEqual(["Running"]);
    expect((await api.get(scene.path("pods", pod))).metadata.finalizers).toEqual(["wakeless.dev/result"]);
    proxy.rule = undefined;
    expect(phasesOf(await scene.waitForCleanup(name))).toEqual(["Succeeded"]);
    expect(await scene.history.podsOf(name)).toHaveLength(1);
  });

  test.for([
    ["had not begun", (run) => !run.status, () => false],
    ["was about to create its pod", (run) => podNodesOf(run)[0]?.message?.startsWith("Creating pod"), isPodCreation],
    ["was about to start its pod", (run) => podNodesOf(run)[0]?.message?.startsWith("Starting pod"), isPodPatch],
  ])("when a lagging cache shows its ended run as one that %s", async ([, isWanted, isNextCall], context) => {
    const { scene, proxy } = await proxiedScene(context);
    const name = "lagged";
    const shown = scene.history.first("workflows", name, isWanted);
    // The status skips a state that passes quickly, so the call that ends this one is held until it is shown.
    proxy.rule = (call) => (isNextCall(call) ? shown.then(() => undefined) : undefined);
    const [old, run] = await Promise.all([shown, scene.run({ ...quickWorkflow, metadata: { name } })]);
    const list = { metadata: { resourceVersion: old.metadata.resourceVersion }, items: [old] };
    await scene.controller.kill();
    let catchUp;
    const lag = new Promise<undefined>((resolve) => (catchUp = resolve));
    proxy.rule = ({ method, resource, name: target, isWatch }) => {
      if (method !== "GET" || resource !== "workflows" || target) return undefined;
      return isWatch ? lag : { status: 200, body: list };
    };

    scene.controller.start();
    await proxy.waitForCalls(1, (call) => call.resource === "workflows" && call.name === name);
    proxy.rule = undefined;
    catchUp();
    await scene.settle();

    expect(await scene.history.startedPodsOf(name)).toHaveLength(1);
    expect(await scene.leftOf(name)).toEqual([]);
    expect((await scene.waitForCleanup(name)).status).toEqual(run.status);
  });
});
