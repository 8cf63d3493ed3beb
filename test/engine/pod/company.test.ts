import { describe, expect, test } from "vitest";
import { helping } from "../../suite/templates.ts";
import { inputs, parameters, shell, workflow } from "../../support/workflows.ts";
import { type Behaviour, type Options, play } from "../stage.ts";
import { exited, noting, running, showing, waiting } from "./statuses.ts";

/** Also notes what was done to the pod, and when. */
function tell(template: { name: string }, story: Behaviour["story"], options: Options = {}) {
  const acts = new Set<string>();
  const stage = play(workflow([template]), {
    behave: () => ({ story }),
    refuse: noting(acts),
    ...options,
  });
  const states = Object.values(stage.run.status?.nodes ?? {}).map((node) => [node.name, node.phase]);
  return { stage, root: stage.node("")!, acts: [...acts], states: Object.fromEntries(states) };
}

function neverStarted(second: number, message: string) {
  const { state, ...status } = exited(128, second, message);
  return { ...status, state: { terminated: { ...state.terminated, reason: "StartError" } } };
}

describe("sidecars", () => {
  const step = shell("main", "true", { sidecars: [helping("proxy", "true")] });

  test("mirror the mounts of main, except where they have one of their own", () => {
    const mount = (name: string, mountPath: string) => ({ name, mountPath });
    const template = shell("main", "true", {
      container: { volumeMounts: [mount("a", "/a"), mount("b", "/b")] },
      sidecars: [helping("mirror", "true", { mirrorVolumeMounts: true, volumeMounts: [mount("c", "/b")] })],
      initContainers: [helping("plain", "true")],
      volumes: ["a", "b", "c", "unused"].map((name) => ({ name, emptyDir: {} })),
    });
    const { spec } = play(workflow([template])).starts[0]!.manifest;
    const shared = mount("var-run-argo", "/var/run/argo");
    expect(spec.containers[1]?.volumeMounts).toEqual([mount("c", "/b"), mount("a", "/a"), shared]);
    expect(spec.containers[1]).not.toHaveProperty("mirrorVolumeMounts");
    expect(spec.initContainers?.[0]?.volumeMounts).toEqual([shared]);
    expect(spec.volumes?.map(({ name }) => name)).toEqual(["a", "b", "c", shared.name]);
  });

  test.each([
    ["declared", step],
    ["injected", shell("main", "true")],
  ])("that are %s are stopped when main has ended, which changes nothing of its result", (_, template) => {
    const { root, acts } = tell(template, { 5: showing({ proxy: running(), main: exited(0, 5) }) });
    expect(root).toMatchObject({
      phase: "Succeeded",
      finishedAt: "2030-01-01T00:00:05.000Z",
      outputs: { exitCode: "0" },
    });
    expect(acts).toEqual(["stop@5"]);
  });

  test.each([
    [0, "Succeeded"],
    [1, "Failed"],
    [137, "Succeeded"],
    [143, "Succeeded"],
  ])("that exit early with %i leave main to finish, and the step %s", (exitCode, phase) => {
    const proxy = exited(exitCode, 2);
    const story = { 2: showing({ proxy, main: running() }), 9: showing({ proxy, main: exited(0, 9) }) };
    const { root, acts } = tell(step, story);
    expect([root.phase, root.finishedAt, acts]).toEqual([phase, "2030-01-01T00:00:09.000Z", []]);
  });

  test("that cannot start fail a step whose main still runs when the grace period is over", () => {
    const { root, acts } = tell(step, { 1: showing({ proxy: waiting("ErrImagePull"), main: running() }) });
    expect(root.message).toBe("ErrImagePull: why [fault: User, reason: ImagePullBackOff, written off]");
    expect(acts).toEqual(["delete@301"]);
  });

  test("cannot pass for one of our helpers", () => {
    const podSpecPatch = '{"containers": [{"name": "wakeless-save", "image": "other"}]}';
    const { root, stage } = tell(shell("main", "true", { podSpecPatch }), undefined);
    expect(root.message).toBe("container wakeless-save: names that start with wakeless- are reserved");
    expect(stage.starts).toEqual([]);
  });
});

describe("a daemon", () => {
  const daemon = shell("server", "true", { daemon: true, sidecars: [helping("proxy", "true")] });
  const withClient = (story: Behaviour["story"]) => {
    const steps = [
      [{ name: "server", template: "server" }],
      [{ name: "client", template: "client", arguments: parameters({ ip: "{{steps.server.ip}}" }) }],
    ];
    const templates = [{ name: "main", steps }, daemon, shell("client", "{{inputs.parameters.ip}}", inputs("ip"))];
    return play(workflow(templates), { behave: (step) => (step === "[0].server" ? { story } : {}) });
  };
  const podIP = "192.0.2.7";

  test("lets its successors start only when its sidecars are ready too", () => {
    const stage = withClient({
      2: showing({ main: running(), proxy: running(false) }, { podIP }),
      7: showing({ main: running(), proxy: running() }, { podIP }),
    });
    expect(stage.starts[0]?.manifest.metadata.annotations?.["wakeless.dev/daemon"]).toBe("true");
    expect(stage.starts[1]?.second).toBe(7);
    expect(stage.starts[1]?.manifest.spec.containers[0]?.command).toContain(podIP);
    expect(stage.run.status?.phase).toBe("Succeeded");
  });

  test("fails when its sidecar crashes, although its main would run for ever", () => {
    const stage = withClient({ 2: showing({ main: running(), proxy: exited(1, 2) }, { podIP }) });
    expect(stage.node("[0].server")?.message).toBe(
      "proxy: Error (exit code 1) [fault: User, reason: Error, written off]",
    );
    expect(stage.steps).toEqual(["[0].server"]);
    expect([...stage.cache.present()]).toEqual([]);
  });
});

describe("a container set", () => {
  const set = (dependencies: Record<string, string[]>, fields = {}) => {
    const containers = Object.entries(dependencies).map(([name, after]) =>
      helping(name, "true", { dependencies: after }),
    );
    return { name: "main", containerSet: { containers }, ...fields };
  };

  test("does not wait for members, or for outputs, that a dependency which never started has stranded", () => {
    const outputs = { parameters: [{ name: "file", valueFrom: { path: "/file" } }] };
    const story = { 3: showing({ a: neverStarted(3, 'exec: "a": not found'), main: running() }) };
    const { root, states, acts } = tell(set({ a: [], main: ["a"] }, { outputs }), story);
    expect(root.message).toBe(
      'a: StartError (exit code 128): exec: "a": not found [fault: User, reason: StartError, permanent]',
    );
    expect(root.outputs).toBeUndefined();
    expect(states).toEqual({ wf: "Failed", "wf.a": "Failed", "wf.main": "Error" });
    expect(acts).toEqual(["stop@3"]);
  });

  test("goes on when main has ended before the other members", () => {
    const main = exited(0, 2);
    const story = { 2: showing({ main, after: running() }), 8: showing({ main, after: exited(2, 8) }) };
    const { root, states } = tell(set({ main: [], after: ["main"] }), story);
    expect(root.message).toMatch(/^after: Error \(exit code 2\)/);
    expect(states).toEqual({ wf: "Failed", "wf.main": "Succeeded", "wf.after": "Failed" });
  });

  test("that is stopped keeps the members that had finished, and ends the rest", () => {
    const story = { 2: showing({ a: exited(0, 2), b: running(), c: running() }) };
    const edits = { 5: (run) => (run.spec.shutdown = "Terminate") };
    const { states } = tell(set({ a: [], b: ["a"], c: ["b"] }), story, { edits });
    expect(states).toEqual({ wf: "Failed", "wf.a": "Succeeded", "wf.b": "Failed", "wf.c": "Failed" });
  });

  test.each([
    ["b", "containerSet: a depends on itself, through b"],
    ["c", "containerSet: a depends on c, which is not defined"],
  ])("whose dependency %s comes from a tag, and could never be met, starts no pod", (value, message) => {
    const fields = { inputs: parameters({ after: value }) };
    const { root, stage } = tell(set({ a: ["{{inputs.parameters.after}}"], b: ["a"] }, fields), undefined);
    expect([root.phase, root.message, stage.starts]).toEqual(["Error", message, []]);
  });
});
