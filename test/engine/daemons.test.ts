import { expect, test } from "vitest";
import { shell, workflow } from "../support/workflows.ts";
import { dag, exited, outcomeOf, ready, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { type Behaviour, play } from "./stage.ts";

const daemon = (fields = {}) => shell("server", "serve", { daemon: true, ...fields });
const server = (fields = {}) => step("server", { template: "server", ...fields });
const living = (...stories: Behaviour["story"][]) => ({
  behave: (name: string) =>
    /server(\(\d\))?$|^$/.test(name) ? { story: stories[Number(/\((\d)\)/.exec(name)?.[1] ?? 0)] } : { seconds: 10 },
});

test("a daemon serves the steps after it, takes no slot from them, and is stopped before its handler and the run's", () => {
  const groups = [[server({ onExit: "work" })], [say("client", "{{steps.server.ip}}")]];
  const spec = steps(groups, { parallelism: 1 }, { parallelism: 1, onExit: "work" }, [daemon()]);
  const stage = play(spec, living({ 3: ready("10.0.0.1") }));
  expect(timetableOf(stage)).toEqual({ "[0].server": 0, "[1].client": 3, "[0].server.onExit": 15, ".onExit": 25 });
  expect(scriptsOf(stage)[1]).toBe("10.0.0.1");
  expect([outcomeOf(stage), stage.node("[0].server")?.phase, stage.run.status?.progress]).toEqual([
    "Succeeded",
    "Succeeded",
    "4/4",
  ]);
});

test("in a DAG it meets a dependency, and is Daemoned but not yet Succeeded", () => {
  const tasks = [server(), step("a", { dependencies: ["server"] })];
  expect(timetableOf(play(dag(tasks, {}, {}, [daemon()]), living({ 3: ready("") })))).toEqual({
    ".server": 0,
    ".a": 3,
  });
  const picky = [server(), step("a", { depends: "server.Daemoned" }), step("b", { depends: "server.Succeeded" })];
  expect(play(dag(picky, {}, {}, [daemon()]), living({ 3: ready("") })).steps).toEqual([".server", ".a"]);
});

test("one that dies fails its template, and no further group starts, unless continueOn covers it", () => {
  const after = (fields: object) =>
    play(
      steps([[server(fields)], [step("a")], [step("b")]], {}, {}, [daemon()]),
      living({ 3: ready(""), 5: exited(0) }),
    );
  const strict = after({});
  expect([outcomeOf(strict), strict.steps]).toEqual([
    `Failed: child '${strict.node("[0].server")?.id}' failed`,
    ["[0].server", "[1].a"],
  ]);
  expect(outcomeOf(after({ continueOn: { failed: true } }))).toBe("Succeeded");
});

test("one with a retryStrategy comes back, and later steps get its new address", () => {
  const groups = [[server()], [say("a", "{{steps.server.ip}}")], [say("b", "{{steps.server.ip}}")]];
  const stage = play(
    steps(groups, {}, {}, [daemon({ retryStrategy: { limit: 1 } })]),
    living({ 1: ready("first"), 5: exited(1) }, { 1: ready("second") }),
  );
  expect(scriptsOf(stage)).toEqual(["serve", "first", "serve", "second"]);
  expect([outcomeOf(stage), stage.node("[0].server")?.phase]).toEqual(["Succeeded", "Succeeded"]);
});

test("it ends with the template that started it, also if that fails", () => {
  const inner = { name: "inner", steps: [[server()], [step("fail")]] };
  const groups = [[step("inner", { template: "inner", continueOn: { failed: true } })], [step("next")]];
  const behave = (name: string) => (name.endsWith("fail") ? { exitCode: 1 } : living({ 3: ready("") }).behave(name));
  const stage = play(steps(groups, {}, {}, [inner, daemon()]), { behave });
  expect([timetableOf(stage)["[1].next"], stage.node("[0].inner[0].server")?.phase]).toEqual([6, "Succeeded"]);
});

test("as the entrypoint it has nothing to serve, and does not run for ever", () => {
  expect(outcomeOf(play(workflow([daemon()]), living({ 3: ready("") })))).toBe("Succeeded");
});

test("its hooks can still fire when later steps have begun", () => {
  const hooks = { died: { expression: "steps.server.status == 'Failed'", template: "work" } };
  const spec = steps([[server({ hooks })], [step("a")]], {}, {}, [daemon()]);
  expect(timetableOf(play(spec, living({ 3: ready(""), 5: exited(1) })))["[0].server.hooks.died"]).toBe(5);
});

test("those of a loop are stopped with the run, and not after its handlers", () => {
  const groups = [[server({ withItems: [1] })], [step("a", { onExit: "work" })]];
  const behave = (name: string) => (name.includes("server") ? { story: { 1: ready("") } } : { seconds: 10 });
  const spec = steps(groups, {}, { activeDeadlineSeconds: 5 }, [daemon()]);
  expect(play(spec, { behave }).node("[0].server(0:1)")?.phase).toBe("Failed");
});

test("the replacement of an evicted one takes its place", () => {
  const podFailurePolicy = { rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }] };
  const conditions = [{ type: "DisruptionTarget", status: "True", reason: "EvictionByEvictionAPI" }];
  const evicted = { status: { ...exited(143).status, conditions } };
  const groups = [[server()], [step("a")], [step("b")], [say("c", "{{steps.server.ip}}")]];
  const stage = play(
    steps(groups, {}, {}, [daemon({ podFailurePolicy })]),
    living({ 1: ready("first"), 5: evicted }, { 10: ready("second") }),
  );
  expect([outcomeOf(stage), scriptsOf(stage).at(-1)]).toEqual(["Succeeded", "second"]);
});

test("one that is dismissed says so if its files could not be stored", () => {
  const settings = { artifactRepository: { s3: { endpoint: "store", bucket: "runs" } } };
  const capture = () => ({ outputs: { files: [] }, transfers: { out: { failed: "the store is down" } } });
  const template = daemon({ outputs: { artifacts: [{ name: "out", path: "/out" }] } });
  const stage = play(steps([[server()]], {}, {}, [template]), {
    settings,
    behave: () => ({ story: { 1: ready("") }, capture }),
  });
  expect(stage.node("[0].server")).toMatchObject({
    phase: "Succeeded",
    message: "outputs.artifacts.out: the store is down",
  });
});
