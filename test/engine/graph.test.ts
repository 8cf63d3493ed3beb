import { describe, expect, test } from "vitest";
import { fnv1a } from "../../src/util/hash.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";
import { dag, failing, say, step, steps, work } from "./builders.ts";
import { play, scriptOf, Stage } from "./stage.ts";

describe("names", () => {
  test("IDs and pod names are Argo's", () => {
    const stage = play(steps([[step("a")]], {}, { onExit: "work" }));
    expect(nodesOf(stage.run).map(({ id }) => id)).toEqual(["wf", "wf-511703626", "wf-3986212215", "wf-403321795"]);
    expect(stage.starts.map(({ manifest }) => manifest.metadata.name)).toEqual([
      "wf-work-3986212215",
      "wf-work-403321795",
    ]);
  });

  test("two steps whose IDs collide each get a node and a pod", () => {
    const seen = new Map<number, string>();
    let pair: string[] | undefined;
    for (let index = 0; !pair; index++) {
      const name = `t${(index * 2654435761).toString(36)}`;
      const other = seen.get(fnv1a(`wf.${name}`));
      if (other) pair = [other, name];
      seen.set(fnv1a(`wf.${name}`), name);
    }
    const stage = play(dag(pair.map((name) => step(name))));
    expect(stage.run.status?.progress).toBe("2/2");
    expect(new Set(stage.starts.map(({ manifest }) => manifest.metadata.name)).size).toBe(2);
  });
});

describe("order and limits", () => {
  test("a workflow's parallelism counts pods at any depth, and a template's only its own children", () => {
    const inner = { name: "inner", steps: [[step("item", { withSequence: { count: 2 } })]] };
    const outer = (fields: object) => ({
      name: "main",
      steps: [[step("each", { template: "inner", withItems: [1, 2] })]],
      ...fields,
    });
    const seconds = (stage: Stage) => stage.starts.map(({ second }) => second);
    expect(seconds(play(workflow([outer({}), inner, work], { parallelism: 3 })))).toEqual([0, 0, 0, 1]);
    expect(seconds(play(workflow([outer({ parallelism: 1 }), inner, work])))).toEqual([0, 0, 1, 1]);
  });

  test("failFast starts nothing new, and still runs the failed step's exit handler", () => {
    const tasks = [step("a", { onExit: "work" }), step("b"), step("c")];
    const stage = play(dag(tasks, { parallelism: 1, failFast: true }), failing(/a$/));
    expect(stage.steps).toEqual([".a", ".a.onExit"]);
    expect(stage.run.status?.message).toBe("template has failed or errored children and failFast enabled");
  });

  test("an omitted target inherits the failure above it, and a handler task hides it", () => {
    const omitted = play(dag([step("a"), step("b", { depends: "a" }), step("c", { depends: "b" })]), failing(/a$/));
    expect([omitted.run.status?.phase, omitted.node(".c")?.phase]).toEqual(["Failed", "Omitted"]);
    const handled = play(dag([step("a"), step("b", { depends: "a.Failed" })]), failing(/a$/));
    expect(handled.run.status?.phase).toBe("Succeeded");
  });

  test("a chain of thousands of steps that start no pod does not overflow the stack", () => {
    const chain = Array.from({ length: 20_000 }, (_, i) =>
      step(`t${i}`, { when: "false", ...(i && { depends: `t${i - 1}` }) }),
    );
    expect(nodesOf(new Stage(dag(chain)).finish().run)).toHaveLength(20_001);
  });

  test("endless recursion ends at Argo's depth", () => {
    const stage = play(steps([[step("again", { template: "main" })]]));
    expect(stage.run.status?.phase).toBe("Failed");
    expect(nodesOf(stage.run).at(-1)?.message).toMatch(/^Maximum recursion depth exceeded/);
  });

  test("a loop over a random list starts each item once, however often it is replayed", () => {
    const items = "{{=toJson(map(1..3, sprig.randAlpha(8)))}}";
    const stage = new Stage(steps([[step("each", { withParam: items })]], { parallelism: 1 })).finish(true);
    expect(stage.steps.map((name) => /\((\d):/.exec(name)?.[1])).toEqual(["0", "1", "2"]);
  });
});

describe("references", () => {
  test("one with no value is an Error that names it", () => {
    const stage = play(steps([[step("a", { when: "false" })], [say("b", "code {{steps.a.exitCode}}")]]));
    expect(stage.node("[1].b")).toMatchObject({ phase: "Error", message: "failed to resolve {{steps.a.exitCode}}" });
  });

  test("a misspelt name in an expression never reaches the container as text", () => {
    const stage = play(workflow([shell("main", "{{=input.parameters.x}}")]));
    expect(stage.steps).toEqual([]);
    expect(stage.run.status?.message).toMatch(/^error in entry template execution: .*input/);
  });

  test("other tools' braces are left alone, and an argument can pass a tag on", () => {
    const stage = play(
      steps(
        [[say("a", "{{ .Values.x }} {{item}} {{=pod.name}} {{=retries ?? 'none'}}")]],
        {},
        { retryStrategy: { limit: 0 } },
      ),
    );
    expect(scriptOf(stage.starts[0]!)).toMatch(/^\{\{ \.Values\.x \}\} \{\{item\}\} wf-echo-\d+ 0$/);
  });

  test("a skipped step's output gives way to the input's default", () => {
    const produce = shell("produce", "true", { outputs: { parameters: [{ name: "p", valueFrom: { path: "/p" } }] } });
    const consume = shell("consume", "{{inputs.parameters.text}}", {
      inputs: { parameters: [{ name: "text", default: "fallback" }] },
    });
    const main = {
      name: "main",
      steps: [
        [step("a", { template: "produce", when: "false" })],
        [say("b", "{{steps.a.outputs.parameters.p}}", { template: "consume" })],
      ],
    };
    expect(play(workflow([main, produce, consume])).starts.map(scriptOf)).toEqual(["fallback"]);
  });

  test("the exit handler sees the failures, quoted twice as Argo gives them", () => {
    const stage = play(workflow([work, shell("report", "{{workflow.failures}}")], { onExit: "report" }), failing(/^$/));
    const [failure] = JSON.parse(JSON.parse(scriptOf(stage.starts[1]!)!));
    expect(failure).toMatchObject({ displayName: "wf", phase: "Failed", podName: "wf", templateName: "work" });
  });
});

describe.each([
  ["steps", (loop: object, fields: object) => steps([[loop], [step("after")]], fields)],
  ["a DAG", (loop: object, fields: object) => dag([loop, step("after", { depends: "each" })], fields)],
])("a loop's target in %s", (_, build) => {
  const loop = step("each", { withSequence: { count: 10 } });

  test("lets the template go on if enough items succeed", () => {
    const stage = play(build(loop, { minSuccessRatio: 0.7 }), failing(/\([012]:/));
    expect([stage.run.status?.phase, stage.steps.length]).toEqual(["Succeeded", 11]);
  });

  test("once out of reach stops the running items and starts no more", () => {
    const stage = play(build(loop, { minSuccesses: 9, parallelism: 3 }), {
      behave: (name) => (/\([01]:/.test(name) ? { exitCode: 1 } : { seconds: 1000 }),
    });
    expect(stage.run.status).toMatchObject({ phase: "Failed", finishedAt: "2030-01-01T00:00:03.000Z" });
    expect(stage.steps).toHaveLength(3);
    expect(nodesOf(stage.run).find(({ name }) => name.endsWith("(2:2)"))?.message).toMatch(/needs 9 of its 10 items/);
  });
});

describe("being stopped", () => {
  const slow = { behave: (name: string) => ({ seconds: name.endsWith("onExit") ? 1 : 100 }) };
  const stopped = (shutdown: string) => ({
    ...slow,
    edits: { 5: (run: { spec: object }) => Object.assign(run.spec, { shutdown }) },
  });
  const twoSteps = (spec = {}) =>
    steps([[step("a", { continueOn: { failed: true } })], [step("b")]], {}, { onExit: "work", ...spec });

  test("Stop outranks continueOn, and runs the handler once the pods have stopped", () => {
    const stage = play(twoSteps(), stopped("Stop"));
    expect(stage.starts.map(({ step, second }) => [step, second])).toEqual([
      ["[0].a", 0],
      [".onExit", 7],
    ]);
    expect(stage.run.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Stop'" });
  });

  test("Terminate runs no handler", () => {
    expect(play(twoSteps(), stopped("Terminate")).steps).toEqual(["[0].a"]);
  });

  test("the deadline fails the running step and spares the handler", () => {
    const stage = play(twoSteps({ activeDeadlineSeconds: 10 }), slow);
    expect(stage.node("[0].a")?.message).toBe("Step exceeded its deadline [fault: User, reason: Stopped]");
    expect(stage.node(".onExit")?.phase).toBe("Succeeded");
    expect(stage.starts.map(({ manifest }) => manifest.spec.activeDeadlineSeconds)).toEqual([11, undefined]);
  });

  test("a frozen spec that a later version refuses ends the run and stops its pod, and podGC still applies", () => {
    const stage = play(twoSteps({ podGC: { strategy: "OnWorkflowCompletion" } }), {
      ...slow,
      edits: { 5: (run) => Object.assign(run.status.resolvedSpec, { templates: "gone" }) },
    });
    expect(stage.run.status?.message).toMatch(/^invalid spec: /);
    expect([...stage.cache.present()]).toEqual([]);
  });
});

test("a step that has succeeded keeps its result when the run is cut short before that is stored", () => {
  const stage = play(steps([[step("quick"), step("slow")]]), {
    behave: (name) => ({ seconds: name.endsWith("quick") ? 5 : 100 }),
    edits: { 5: (run) => Object.assign(run.status.resolvedSpec, { templates: "gone" }) },
  });
  expect(stage.run.status?.phase).toBe("Error");
  expect([stage.node("[0].quick")?.phase, stage.node("[0].slow")?.phase]).toEqual(["Succeeded", "Failed"]);
});
