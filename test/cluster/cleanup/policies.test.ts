import { describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { claim, conditionOf, nodeNamed, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "./support/history.ts";
import { ownScene, sharedScene } from "./support/scene.ts";
import { COLLECT_PODS, held, NOTHING_LEFT, usingClaim } from "./support/steps.ts";

const scene = sharedScene();

const labelled = (name: string, script: string) => shell(name, script, { metadata: { labels: { step: name } } });

/** One pod that succeeds and one that fails, in a run that ends with the given phase. */
function goodAndBad(phase: string, podGC: object | undefined) {
  const steps = [
    { name: "good", template: "good" },
    { name: "bad", template: "bad", continueOn: { failed: phase === "Succeeded" } },
  ];
  return workflow([{ name: "main", steps: [steps] }, labelled("good", "true"), labelled("bad", "false")], { podGC });
}

describe.concurrent("podGC", () => {
  const onlyBad = { strategy: "OnPodCompletion", labelSelector: { matchLabels: { step: "bad" } } };

  test.for([
    [undefined, "Succeeded", ["bad", "good"], "2 pods (no podGC strategy is set)"],
    [{ strategy: "OnPodCompletion" }, "Failed", [], NOTHING_LEFT.message],
    [{ strategy: "OnPodSuccess" }, "Succeeded", ["bad"], "1 pod (podGC is OnPodSuccess)"],
    [{ strategy: "OnWorkflowCompletion" }, "Failed", [], NOTHING_LEFT.message],
    [{ strategy: "OnWorkflowSuccess" }, "Succeeded", [], NOTHING_LEFT.message],
    [{ strategy: "OnWorkflowSuccess" }, "Failed", ["bad", "good"], "2 pods (podGC is OnWorkflowSuccess)"],
    [onlyBad, "Failed", ["good"], "1 pod (podGC.labelSelector does not match)"],
  ])("%j in a run that has %s keeps %j, and says why", async ([podGC, phase, kept, account]) => {
    const run = await scene.run(goodAndBad(phase, podGC));

    const pods = await scene.childrenOf(run.metadata.name);
    expect(run.status.phase).toBe(phase);
    expect(pods.map(({ metadata }) => String(metadata.labels.step)).toSorted()).toEqual(kept);
    expect(pods.flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
    expect(conditionOf(run, "CleanedUp").message).toContain(account);
  });

  test.for([
    ["OnPodCompletion", "before"],
    ["OnWorkflowCompletion", "after"],
  ])("%s removes a step's pod %s the last step ends", async ([strategy, expected]) => {
    const { first, second } = await scene.reachSecondStep({ podGC: { strategy } });
    if (expected === "before") await scene.history.whenGone("pods", first);
    await scene.cue(second);

    const ended = await scene.history.when("pods", second, ({ status }) => status.phase === "Succeeded");
    expect((await scene.history.whenGone("pods", first)) < ended ? "before" : "after").toBe(expected);
  });

  test("waits out deleteDelayDuration across a restart", async (context) => {
    const own = await ownScene(context);
    const podGC = { strategy: "OnWorkflowCompletion", deleteDelayDuration: "15s" };
    const name = await own.create(workflow([shell("main", "true")], { podGC }));
    const { status } = await own.waitForEnd(name);

    await own.controller.restart();

    const deleted = await own.history.first("pods", name, ({ metadata }) => metadata.deletionTimestamp);
    expect(Date.parse(deleted.metadata.deletionTimestamp)).toBeGreaterThanOrEqual(
      Date.parse(status.finishedAt) + 15_000,
    );
    expect(conditionOf(await own.waitForCleanup(name), "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(await own.leftOf(name)).toEqual([]);
  });
});

describe.concurrent("volumeClaimGC", () => {
  const writing = (exitCode: number, volumeClaimGC: object | undefined) =>
    workflow([usingClaim("main", `echo written | tee /work/file; exit ${exitCode}`)], {
      volumeClaimTemplates: [claim("work")],
      volumeClaimGC,
    });

  test.for([
    [undefined, 0],
    [{ strategy: "OnWorkflowCompletion" }, 1],
  ])("%j after exit code %i removes the claim, while the retained pod's log stays readable", async ([policy, code]) => {
    const { name } = (await scene.run(writing(code, policy))).metadata;

    expect(await scene.leftOf(name)).toEqual([`pods/${name}`]);
    expect(await scene.logOf(name)).toBe("written\n");
  });

  test("OnWorkflowSuccess keeps a failed run's claim, and says why", async () => {
    const run = await scene.run(writing(1, { strategy: "OnWorkflowSuccess" }));

    const [kept] = await scene.childrenOf(run.metadata.name, "persistentvolumeclaims");
    expect(kept.status.phase).toBe("Bound");
    expect(kept.metadata.deletionTimestamp).toBeUndefined();
    expect(conditionOf(run, "CleanedUp").message).toContain("1 claim (volumeClaimGC is OnWorkflowSuccess)");
  });
});

describe.concurrent("other policies", () => {
  test("ttlStrategy deletes a run, with what it retained, across a restart and only for its outcome", async (context) => {
    const own = await ownScene(context);
    const ttlStrategy = { secondsAfterSuccess: 15 };
    const [succeeded, failed] = await Promise.all(
      ["true", "false"].map((script) => own.run(workflow([shell("main", script)], { ttlStrategy }))),
    );

    await own.controller.restart();

    await own.history.whenGone("workflows", succeeded.metadata.name);
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(succeeded.status.finishedAt) + 15_000);
    await own.history.whenGone("pods", succeeded.metadata.name);
    await own.settle();
    expect(await own.find(failed.metadata.name)).toEqual(failed);
  });

  test("podDisruptionBudget holds off an eviction, and goes when the run ends", async () => {
    const { name, pod } = await scene.begin(workflow([held("main")], { podDisruptionBudget: { minAvailable: 9999 } }));
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod } };

    await expect(api.create(`${scene.path("pods", pod)}/eviction`, eviction)).rejects.toThrow("disruption budget");
    await scene.cue(pod);

    expect((await scene.waitForCleanup(name)).status.phase).toBe("Succeeded");
    expect(await scene.leftOf(name)).toEqual([`pods/${pod}`]);
  });

  test("the controller's workflow defaults set retention, unless a run sets its own", async (context) => {
    const workflowDefaults = { metadata: { labels: { team: "data" } }, spec: COLLECT_PODS };
    const own = await ownScene(context, { config: { workflowDefaults } });
    const [plain, particular] = await Promise.all(
      [{}, { podGC: { strategy: "OnPodSuccess" } }].map((spec) => own.run(workflow([shell("main", "false")], spec))),
    );

    expect(plain.metadata.labels.team).toBe("data");
    expect(await own.leftOf(plain.metadata.name)).toEqual([]);
    expect(await own.leftOf(particular.metadata.name)).toEqual([`pods/${particular.metadata.name}`]);
  });
});

describe.concurrent("what a run records", () => {
  const noisyFailure = workflow([shell("main", "seq 101 105; exit 1")], COLLECT_PODS);

  test("no log of a collected pod, by default", async () => {
    const run = await scene.run(noisyFailure);

    expect(nodeNamed(run, run.metadata.name).outputs).toEqual({ exitCode: "1" });
  });

  test("the end of a failed step's log, where the operator turns that on", async (context) => {
    const own = await ownScene(context, { config: { keptLogs: { lines: 2 } } });
    const run = await own.run(noisyFailure);

    const { name } = run.metadata;
    expect(nodeNamed(run, name).outputs.artifacts).toEqual([{ name: "main-log-tail", raw: { data: "104\n105\n" } }]);
    expect(await own.leftOf(name)).toEqual([]);
  });

  test.for([
    ["true", ["Normal CleanedUp", "Normal WorkflowRunning", "Normal WorkflowSucceeded"]],
    ["false", ["Normal CleanedUp", "Normal WorkflowRunning", "Warning WorkflowFailed", "Warning WorkflowNodeFailed"]],
  ])("Events from its start to its cleanup, when its step runs `%s`", async ([script, expected]) => {
    const { name } = (await scene.run(workflow([shell("main", script)], COLLECT_PODS))).metadata;

    await waitFor("its Events", async () => (await scene.eventsOf(name)).length >= expected.length, PATIENCE);
    const events = await scene.eventsOf(name);
    expect(events.map(({ type, reason }) => [type, reason].join(" ")).toSorted()).toEqual(expected);
    expect(events.find(({ reason }) => reason === "CleanedUp").message).toBe(NOTHING_LEFT.message);
  });
});
