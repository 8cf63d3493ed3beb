import { describe, expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { conditionOf, nodeNamed, shell, workflow } from "../../support/workflows.ts";
import { sharedScene } from "./support/scene.ts";
import { hasStopped, held, KEEP_NOTHING, NOTHING_LEFT, podNodesOf, usingClaim, WORK_MOUNT } from "./support/steps.ts";

const MISSING_VOLUME = "volume 'absent' not found in workflow spec";

const scene = sharedScene();
const handler = usingClaim("handler", "true");
const longStep = held("main", { mounts: [WORK_MOUNT] });
const mismounted = (name: string) =>
  shell(name, "true", { container: { volumeMounts: [{ name: "absent", mountPath: "/absent" }] } });
const withHandler = (templates, spec = {}) => workflow(templates, { ...KEEP_NOTHING, onExit: "handler", ...spec });
const handlerPhase = (run) => podNodesOf(run).find(({ name }) => name.endsWith(".onExit"))?.phase;

function createTemplate(name: string, spec: object) {
  return api.create(scene.path("workflowtemplates"), { ...workflow([], {}, { name }), kind: "WorkflowTemplate", spec });
}

async function lifetimeOf(pod: string) {
  const terminationOf = ({ status }) => status.containerStatuses?.[0].state.terminated;
  return terminationOf(await scene.history.first("pods", pod, terminationOf));
}

/** Returns the run, having checked that it had a claim and that it is right to say that nothing is left. */
async function endsClean(name: string) {
  const run = await scene.waitForCleanup(name);
  expect(await scene.leftOf(name)).toEqual([]);
  expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
  await scene.history.whenGone("persistentvolumeclaims", `${name}-work`);
  return run;
}

describe.concurrent("nothing is left", () => {
  test.for([
    ["success", "true", "Succeeded"],
    ["failure", "false", "Failed"],
  ])("after a %s", async ([, script, phase]) => {
    const run = await endsClean(await scene.create(withHandler([usingClaim("main", script), handler])));

    expect(run.status.phase).toBe(phase);
    expect(handlerPhase(run)).toBe("Succeeded");
  });

  test("after a template error in the entrypoint, which still has its exit handler run", async () => {
    const run = await endsClean(await scene.create(withHandler([mismounted("main"), handler])));

    expect(run.status).toMatchObject({ phase: "Error", message: expect.stringContaining(MISSING_VOLUME) });
    expect(handlerPhase(run)).toBe("Succeeded");
  });

  test("after a template error in the exit handler", async () => {
    const run = await endsClean(await scene.create(withHandler([usingClaim("main", "true"), mismounted("handler")])));

    expect(run.status).toMatchObject({ phase: "Error", message: expect.stringContaining(MISSING_VOLUME) });
  });

  test("after the exit handler's template is removed in mid-run, which still runs", async () => {
    const { name, pod } = await scene.begin(withHandler([longStep, handler]));

    await api.patch(scene.path("workflows", name), [{ op: "remove", path: "/spec/templates/1" }]);
    await scene.cue(pod);

    const run = await endsClean(name);
    expect([run.status.phase, handlerPhase(run)]).toEqual(["Succeeded", "Succeeded"]);
  });

  test("after a template error that comes through workflowTemplateRef, with the policies", async () => {
    await createTemplate("base", withHandler([usingClaim("main", "true"), mismounted("handler")]).spec);

    const run = await endsClean(
      await scene.create({ ...workflow([]), spec: { workflowTemplateRef: { name: "base" } } }),
    );

    expect(run.status).toMatchObject({ phase: "Error", message: expect.stringContaining(MISSING_VOLUME) });
  });

  // A run keeps a copy of each template whose name it knows at its start.
  test.for([
    ["plainly", "plain", { phase: "Succeeded" }],
    ["by a tag", "{{='tagged'}}", { phase: "Error", message: expect.stringContaining('no WorkflowTemplate "tagged"') }],
  ] as const)("after the WorkflowTemplate that its exit handler names %s is deleted", async ([, written, status]) => {
    const source = written.replaceAll(/\W/g, "");
    await createTemplate(source, { templates: [handler] });
    const hooks = { exit: { templateRef: { name: written, template: "handler" } } };
    const synchronization = { mutexes: [{ name: source }] };
    const { name, pod } = await scene.begin(workflow([longStep], { ...KEEP_NOTHING, hooks, synchronization }));

    await api.delete(scene.path("workflowtemplates", source));
    await scene.cue(pod);

    expect((await endsClean(name)).status).toMatchObject(status);
    expect((await scene.run(workflow([shell("next", "true")], { synchronization }))).status.phase).toBe("Succeeded");
  });

  test("of a run whose spec is invalid, since it creates nothing", async () => {
    const run = await scene.run(withHandler([longStep, handler], { entrypoint: "absent" }));

    expect(run.status).toMatchObject({ phase: "Failed", message: expect.stringMatching(/^invalid spec: .*'absent'/) });
    expect(await scene.leftOf(run.metadata.name)).toEqual([]);
    expect(await scene.history.podsOf(run.metadata.name)).toEqual([]);
  });

  test("after activeDeadlineSeconds, from which the exit handler is exempt", async () => {
    const run = await endsClean(await scene.create(withHandler([longStep, handler], { activeDeadlineSeconds: 15 })));

    expect(run.status).toMatchObject({ phase: "Failed", message: expect.stringContaining("deadline") });
    expect(handlerPhase(run)).toBe("Succeeded");
  });

  test("after Stop, whose exit handler starts only once the step has stopped", async () => {
    const { name, pod } = await scene.begin(withHandler([longStep, handler]));

    expect((await scene.cli(["stop", name])).exitCode).toBe(0);

    const run = await endsClean(name);
    expect(run.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Stop'" });
    expect(handlerPhase(run)).toBe("Succeeded");
    const [, handlerPod] = await scene.history.podsOf(name);
    const stopped = await scene.history.when("pods", pod, hasStopped);
    expect(stopped).toBeLessThan(await scene.history.whenCreated("pods", handlerPod.metadata.name));
    // The kubelet may report a pod's final phase before its container's end, so the real times are compared too.
    const [step, next] = await Promise.all([pod, handlerPod.metadata.name].map(lifetimeOf));
    expect(Date.parse(step.finishedAt)).toBeLessThanOrEqual(Date.parse(next.startedAt));
  });

  test("after Terminate, which runs no exit handler", async () => {
    const { name } = await scene.begin(withHandler([longStep, handler]));

    expect((await scene.cli(["terminate", name])).exitCode).toBe(0);

    const run = await endsClean(name);
    expect(run.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Terminate'" });
    expect(await scene.history.podsOf(name)).toHaveLength(1);
  });
});

describe.concurrent("a step that is cut short keeps its pod, stopped, with its log", () => {
  async function expectStopped(name: string, reason: string) {
    const run = await scene.waitForCleanup(name);
    const [pod] = await scene.childrenOf(name);
    expect(run.status.phase).toBe("Failed");
    expect(nodeNamed(run, name).message).toContain(`reason: ${reason}`);
    expect(hasStopped(pod)).toBe(true);
    expect(pod.metadata.finalizers).toBeUndefined();
    expect(await scene.logOf(name)).toBe("ready\n");
  }

  test("by its timeout", async () => {
    // Long enough not to pass while the pod is still pending on a busy node.
    const { name } = await scene.begin(workflow([held("main", { timeout: "60s" })]));

    await expectStopped(name, "DeadlineExceeded");
  });

  test("by Terminate, although it ignores SIGTERM", async () => {
    const podSpecPatch = "terminationGracePeriodSeconds: 2";
    const { name } = await scene.begin(
      workflow([shell("main", "trap '' TERM; echo ready; sleep 600")], { podSpecPatch }),
    );
    await api.patch(scene.path("workflows", name), { spec: { shutdown: "Terminate" } });

    await expectStopped(name, "Stopped");
  });
});

test.concurrent("a step fails at its own activeDeadlineSeconds, and its pod is stopped", async () => {
  const run = await scene.run(workflow([held("main", { activeDeadlineSeconds: 5 })]));

  expect(run.status).toMatchObject({ phase: "Failed", message: expect.stringContaining("reason: DeadlineExceeded") });
  expect((await scene.childrenOf(run.metadata.name)).map(hasStopped)).toEqual([true]);
});
