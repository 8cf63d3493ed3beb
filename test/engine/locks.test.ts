import { describe, expect, test } from "vitest";
import { conditionOf, inputs, nodesOf, parameters, shell } from "../support/workflows.ts";
import { configMap, failing, outcomeOf, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const mutex = { synchronization: { mutexes: [{ name: "m" }] } };
const MUTEX = "ns/Mutex/m";
const locked = (name: string, fields = {}) => step(name, { template: "locked", ...fields });
const tenSeconds = () => ({ seconds: 10 });

describe("a template's lock", () => {
  test("admits as many as its limit, and the status says who holds and who waits", () => {
    const template = shell("locked", "", {
      synchronization: { semaphore: { configMapKeyRef: { name: "c", key: "k" } } },
    });
    let status;
    const stage = play(steps([[locked("a"), locked("b"), locked("c")]], {}, {}, [template]), {
      semaphoreLimit: 2,
      behave: tenSeconds,
      edits: { 5: (run) => (status = structuredClone(run.status)) },
    });
    expect(timetableOf(stage)).toEqual({ "[0].a": 0, "[0].b": 0, "[0].c": 10 });
    const [semaphore, id] = ["ns/ConfigMap/c/k", (name: string) => stage.node(`[0].${name}`)!.id];
    expect(status.synchronization.semaphore).toEqual({
      holding: [{ semaphore, holders: [`ns/wf/${id("a")}`, `ns/wf/${id("b")}`] }],
      waiting: [{ semaphore, holders: [`ns/wf/${id("c")}`] }],
    });
    expect(status.nodes[id("c")]).toMatchObject({
      phase: "Pending",
      message: `Waiting for ${semaphore} lock. Lock status: 0/2`,
      synchronizationStatus: { waiting: semaphore },
    });
    expect([stage.run.status?.synchronization, stage.lockHolders]).toEqual([undefined, []]);
  });

  test("spans retries, and the wait uses up no timeout and no pod slot", () => {
    const template = shell("locked", "", { ...mutex, timeout: "5s", retryStrategy: { limit: 1 } });
    const spec = steps([[locked("a"), locked("b"), step("free")]], {}, { parallelism: 1 }, [template]);
    const stage = play(spec, { ...failing(/a\(0\)/), heldElsewhere: { [MUTEX]: 30 } });
    expect(timetableOf(stage)).toEqual({ "[0].free": 0, "[0].a(0)": 30, "[0].a(1)": 31, "[0].b(0)": 32 });
  });

  test("that a newer controller has granted is no reason for this one to delete the step's gated pod", () => {
    const metadata = {
      name: "elsewhere",
      namespace: "ns",
      uid: "elsewhere",
      resourceVersion: "1",
      creationTimestamp: "2030-01-01T00:00:05Z",
      annotations: { "workflows.argoproj.io/node-name": "wf[0].a" },
    };
    const pod = { kind: "Pod", metadata, spec: { schedulingGates: [{ name: "wakeless.dev/recorded" }] }, status: {} };
    const deletions: number[] = [];
    const stage = new Stage(steps([[locked("a")]], {}, {}, [shell("locked", "", mutex)]), {
      heldElsewhere: { [MUTEX]: 30 },
      edits: { 5: () => stage.cache.put(pod as never) },
      refuse: ({ type }, second) => (type === "delete" ? void deletions.push(second) : undefined),
    });
    stage.finish();
    expect(deletions[0]).toBeGreaterThanOrEqual(30);
  });

  test("can be named by an input, and held by a steps template", () => {
    const synchronization = { mutex: { name: "{{inputs.parameters.lock}}" } };
    const template = { name: "locked", ...inputs("lock"), synchronization, steps: [[step("x")], [step("y")]] };
    const loop = locked("a", { withItems: ["p", "q", "p"], arguments: parameters({ lock: "{{item}}" }) });
    const times = timetableOf(play(steps([[loop]], {}, {}, [template])));
    expect([times["[0].a(0:p)[0].x"], times["[0].a(1:q)[0].x"], times["[0].a(2:p)[0].x"]]).toEqual([0, 0, 2]);
  });

  test("is no longer waited for once failFast has halted the template", () => {
    const template = shell("locked", "", { ...mutex, retryStrategy: { limit: 1 } });
    const spec = steps([[locked("a"), step("bad")]], { failFast: true }, {}, [template]);
    const stage = play(spec, { ...failing(/bad/), heldElsewhere: { [MUTEX]: 30 } });
    expect([stage.steps, stage.second, stage.lockHolders]).toEqual([["[0].bad"], 1, []]);
    expect(stage.node("[0].a")?.message).toContain("failFast");
  });

  test("lists only the first of a long line, since that part of the status is never compressed", () => {
    let status;
    const edits = { 5: (run) => (status = structuredClone(run.status)), 6: (run) => (run.spec.shutdown = "Stop") };
    const spec = steps([[locked("a", { withSequence: { count: 150 } })]], {}, {}, [shell("locked", "", mutex)]);
    new Stage(spec, { edits, heldElsewhere: { [MUTEX]: 30 } }).finish();
    expect(status.synchronization.mutex.waiting).toHaveLength(100);
    expect(nodesOf({ status }).filter((node) => node.synchronizationStatus?.waiting === MUTEX)).toHaveLength(150);
  });

  test("is given up by a run that is stopped, and is not taken while it is suspended", () => {
    const spec = steps([[locked("a")]], {}, {}, [shell("locked", "", mutex)]);
    const heldElsewhere = { [MUTEX]: 30 };
    const stopped = play(spec, { heldElsewhere, edits: { 5: (run) => (run.spec.shutdown = "Stop") } });
    expect([stopped.second, stopped.node("[0].a")?.message, stopped.lockHolders]).toEqual([
      5,
      "Stopped with strategy 'Stop'",
      [],
    ]);
    let held;
    const edits = {
      5: (run) => (run.spec.suspend = true),
      40: (run) => ([held, run.spec.suspend] = [run.status.synchronization, false]),
    };
    expect([timetableOf(play(spec, { heldElsewhere, edits })), held]).toEqual([{ "[0].a": 40 }, undefined]);
  });
});

describe("a workflow's lock", () => {
  const heldElsewhere = { [MUTEX]: 30 };

  test("keeps it Pending, uses up none of its deadline, and spans its exit handler", () => {
    const seen: unknown[] = [];
    const look = ({ status }) => seen.push([status.phase, status.message, status.synchronization.mutex]);
    const spec = steps([[step("a")]], {}, { ...mutex, activeDeadlineSeconds: 15, onExit: "work" });
    const stage = play(spec, { heldElsewhere, behave: tenSeconds, edits: { 5: look, 45: look } });
    const entries = [{ mutex: MUTEX, holder: "ns/wf" }];
    expect(seen.slice(0, 2)).toEqual([
      ["Pending", `Waiting for ${MUTEX} lock. Lock status: 0/1`, { waiting: entries }],
      ["Running", undefined, { holding: entries }],
    ]);
    expect([outcomeOf(stage), stage.lockHolders]).toEqual(["Succeeded", []]);
  });

  test("is waited for after a stop only if there is an exit handler to run", () => {
    const after = (shutdown: string, spec = {}) =>
      play(steps([[step("a")]], {}, { ...mutex, ...spec }), {
        heldElsewhere,
        edits: { 5: (run) => (run.spec.shutdown = shutdown) },
      });
    expect([after("Stop").second, after("Terminate", { onExit: "work" }).second]).toEqual([5, 5]);
    expect(timetableOf(after("Stop", { onExit: "work" }))).toEqual({ ".onExit": 30 });
  });

  test("is kept by a run that breaks until its pods have stopped", () => {
    let during;
    const edits = {
      5: (run) => (run.status.resolvedSpec.entrypoint = "gone"),
      6: (run) => (during = structuredClone(run.status)),
    };
    const stage = play(steps([[step("a")]], {}, mutex), { edits, behave: tenSeconds });
    expect(during).toMatchObject({ phase: "Error", synchronization: { mutex: { holding: [{ holder: "ns/wf" }] } } });
    expect(stage.lockHolders).toEqual([]);
  });
});

describe("memoize", () => {
  const memoize = { key: "{{inputs.parameters.key}}", maxAge: "1m", cache: { configMap: { name: "cache" } } };
  const cached = (fields = {}) =>
    shell("cached", "{{inputs.parameters.key}}", { ...inputs("key"), memoize, ...fields });
  const call = (name: string, key: string) => step(name, { template: "cached", arguments: parameters({ key }) });

  test("gives a later step the outputs of an earlier one with the same key", () => {
    const results = "{{steps.a.outputs.result}} {{steps.b.outputs.result}} {{steps.c.outputs.result}}";
    const spec = steps([[call("a", "x")], [call("b", "x"), call("c", "y")], [say("show", results)]], {}, {}, [
      cached(),
    ]);
    const stage = play(spec, { behave: (name) => ({ stdout: name }) });
    expect(scriptsOf(stage)).toEqual(["x", "y", "[0].a [0].a [1].c"]);
    expect(stage.node("[1].b")).toMatchObject({
      type: "Pod",
      memoizationStatus: { hit: true, key: "x", cacheName: "cache" },
    });
  });

  test("with a lock runs the work once, however many ask at the same time", () => {
    const spec = steps([[call("a", "x"), call("b", "x")]], {}, {}, [cached({ ...mutex, retryStrategy: { limit: 1 } })]);
    const stage = play(spec);
    expect([outcomeOf(stage), stage.steps]).toEqual(["Succeeded", ["[0].a(0)"]]);
  });

  test("keeps the success of a pod's replacement", () => {
    const spec = steps([[call("a", "x")], [call("b", "x")]], {}, {}, [cached()]);
    expect(play(spec, { behave: (name) => ({ rejected: name === "[0].a" }) }).steps).toEqual(["[0].a", "[0].a(1)"]);
  });

  test("keeps no failure, and ignores an entry that is too old, is damaged or lacks a result that is wanted", () => {
    const twice = (between: object[], last = call("b", "x"), more: object[] = []) =>
      steps([[{ ...call("a", "x"), continueOn: { failed: true } }], between, [last], more], {}, {}, [cached()]);
    expect(play(twice([]), failing(/a$/)).steps).toContain("[2].b");
    expect(play(twice([step("wait")]), { behave: () => ({ seconds: 61 }) }).steps).toContain("[2].b");
    expect(play(twice([], undefined, [say("c", "{{steps.b.outputs.result}}")])).steps).toContain("[2].b");
    expect(play(twice([]), { objects: [configMap("cache", { x: "{" }, "Cache")] }).steps).toEqual(["[0].a"]);
  });

  test("refuses a bad key and a ConfigMap that is no cache, and says so if it cannot write", () => {
    const once = (key: string, options = {}) => play(steps([[call("a", key)]], {}, {}, [cached()]), options);
    expect(once("a/b").node("[0].a")?.message).toBe("invalid cache key: a/b");
    expect(once("x", { objects: [configMap("cache", {})] }).node("[0].a")?.message).toContain("needs the label");
    const refuse = ({ type }) => (type === "remember" ? { kind: "too-large", message: "full" } : undefined);
    const full = once("x", { refuse });
    expect([outcomeOf(full), conditionOf(full.run, "MemoizationError")?.message]).toEqual([
      "Succeeded",
      "failed to put x in the cache cache: full",
    ]);
  });
});
