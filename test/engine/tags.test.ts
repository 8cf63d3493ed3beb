// Tags in the shape of a template, and variables that do not apply.
import { describe, expect, it } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { conditionOf, inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { dag, failing, outcomeOf, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const P = "{{workflow.parameters.p}}";
const given = (p: string) => ({ arguments: parameters({ p }) });
const printing = (stdout: string) => ({ behave: () => ({ stdout, files: { "/out": stdout } }) });

describe("a tag in a step's name or dependencies", () => {
  it.each([[`deploy-${P}`], ["deploy-east"]])("lets a later step read its result as %s", (name) => {
    const groups = [[step(`deploy-${P}`)], [say("tell", `{{steps.${name}.outputs.result}}`)]];
    const stage = play(steps(groups, {}, given("east")), printing("done"));
    expect([stage.steps, scriptsOf(stage)[1]]).toEqual([["[0].deploy-east", "[1].tell"], "done"]);
  });

  it("has its own value in each call of the template", () => {
    const tasks = [step("a"), step("b", { depends: "{{inputs.parameters.text}}" })];
    const inner = { name: "inner", ...inputs("text"), dag: { tasks } };
    const calls = [say("x", "a.Succeeded", { template: "inner" }), say("y", "", { template: "inner" })];
    const at = timetableOf(play(dag(calls, {}, {}, [inner])));
    expect([at[".x.b"]! > at[".x.a"]!, at[".y.b"] === at[".y.a"]]).toEqual([true, true]);
  });

  it("is evaluated once", () => {
    const name = "s{{=sprig.randAlpha(12)}}";
    const stage = new Stage(dag([step(name), step("b", { dependencies: [name] })])).finish(true);
    expect([outcomeOf(stage), stage.steps]).toEqual(["Succeeded", [expect.stringMatching(/^\.s\w{12}$/), ".b"]]);
  });

  it.each([
    ["a", [step("a"), step(P)], "task name 'a' is not unique"],
    ["a.b", [step(P)], "task name 'a.b' is invalid"],
    ["gone", [step("a", { dependencies: [P] })], "dependency 'gone' not defined"],
    ["b", [step("a", { depends: P }), step("b", { depends: "a" })], "dependency cycle detected: a->b->a"],
  ])("starts nothing if its value %s is unfit", (value, tasks, message) => {
    const stage = play(dag(tasks, {}, given(value)));
    expect([outcomeOf(stage), stage.steps]).toEqual([expect.stringContaining(message), []]);
  });

  it("does not make a tag of what a step wrote", () => {
    const inner = { name: "inner", ...inputs("text"), steps: [[step("{{inputs.parameters.text}}")]] };
    const groups = [[step("a")], [say("b", "{{steps.a.outputs.result}}", { template: "inner" })]];
    const stage = play(steps(groups, {}, given("secret"), [inner]), printing(P));
    expect(stage.node("[1].b")?.message).toContain(`step name '${P}' is invalid`);
  });

  it("cannot read an item", () => {
    const stage = play(steps([[step("a-{{item}}", { withItems: [1] })]]));
    expect(outcomeOf(stage)).toMatch(/^Failed: invalid spec: .*cannot use \{\{item\}\}/);
  });

  it.each([
    ["east", [".last"]],
    ["west", [".deploy-west", ".last"]],
  ])("follows a retry with the value %s", (p, again) => {
    let hasFailed = false;
    const tasks = [step(`deploy-${P}`), step("last", { depends: `deploy-${P}` })];
    const behave = (name: string) => (hasFailed ? {} : failing(/last/).behave(name));
    const stage = new Stage(dag(tasks, {}, given("east")), { behave }).finish();
    hasFailed = true;
    stage.run = retryRun(stage.run, { parameters: new Map([["p", p]]) }, stage.second * 1000).run;
    for (const pod of Array.from(stage.cache.present())) stage.cache.remove(pod);
    expect([outcomeOf(stage.finish(true)), stage.steps.slice(2)]).toEqual(["Succeeded", again]);
  });
});

describe("a tag in an output's name", () => {
  const outputs = { parameters: [{ name: `${P}-file`, valueFrom: { path: "/out", default: "none" } }] };
  it.each([
    [{}, "made"],
    [{ withItems: [1, 2] }, '["made","made"]'],
    [{ when: "false" }, "none"],
  ])("gives later steps the output of a step with %j", (fields, text) => {
    const groups = [
      [step("a", { template: "maker", ...fields })],
      [say("b", "{{steps.a.outputs.parameters.log-file}}")],
    ];
    const stage = play(steps(groups, {}, given("log"), [shell("maker", "true", { outputs })]), printing("made"));
    expect(scriptsOf(stage).at(-1)).toBe(text);
  });
});

describe("what does not apply stays as text", () => {
  const texts = [
    "{{tasks.name}}",
    "{{workflow.scheduledTime}}",
    "{{workflow.failures}}",
    "{{workflow.creationTimestamp.Q}}",
    "{{=asInt(retries) + 1}}",
    "{{=inputs.parameters.word}}",
    "{{=workflow.parameters.word}}",
    "{{=it.name}}",
  ];
  const handled = { onExit: "work" };

  it.each([...texts, "{{=steps.other.outputs.result}}", "{{=item.word}}"])("%s in a container", (text) => {
    const stage = play(steps([[step("a", { template: "t" })]], {}, handled, [shell("t", text)]));
    expect([outcomeOf(stage), scriptsOf(stage)[0]]).toEqual(["Succeeded", text]);
  });

  it.each(texts)("%s in an argument", (text) => {
    expect(scriptsOf(play(steps([[say("a", text)]], {}, handled)))[0]).toBe(text);
  });

  it("in a quoted condition", () => {
    expect(play(steps([[step("a", { when: "'{{workflow.scheduledTime}}' != ''" })]])).steps).toEqual(["[0].a"]);
  });

  it("with a warning if it may be a typo, and not where the author has given a fallback", () => {
    const stage = play(
      workflow([shell("main", "{{=workflow.parameters.q}} {{=workflow.parameters.r ?? 1}}")], given("")),
    );
    expect(scriptsOf(stage)).toEqual(["{{=workflow.parameters.q}} 1"]);
    expect(conditionOf(stage.run, "SpecWarning")?.message).toMatch(/^[^;]*workflow.parameters.q is unknown here/);
  });

  it("but not an output that a step of this run has failed to give", () => {
    const inline = shell("", "{{=steps.a.outputs.parameters.gone}}");
    const stage = play(steps([[step("a")], [{ name: "b", inline }]]));
    expect(stage.node("[1].b")?.message).toContain("unknown name steps.a.outputs.parameters.gone");
  });
});

describe("a value that nothing reads", () => {
  const failingText = "{{=jsonpath('{}', '$.number')}}";

  it("may be an input whose expression fails", () => {
    const groups = (when: string) => [[say("a", "{{inputs.parameters.n}}", { when })], [step("b")]];
    const [unread, read] = ["false", "true"].map((when) =>
      play(steps(groups(when), { inputs: parameters({ n: failingText }) })),
    );
    expect([outcomeOf(unread!), unread!.steps]).toEqual(["Succeeded", ["[1].b"]]);
    expect(read!.node("[0].a")?.message).toContain('there is nothing at "$.number"');
  });

  it("may be a parameter of the run that fails, and that the entry template takes", () => {
    const running = (script: string) => play(workflow([shell("main", script, inputs("p"))], given(failingText)));
    expect(outcomeOf(running("true"))).toBe("Succeeded");
    expect(outcomeOf(running("{{inputs.parameters.p}}"))).toContain('there is nothing at "$.number"');
  });

  it("may be an argument that the template does not take", () => {
    const args = {
      ...parameters({ text: "hi", n: failingText }),
      artifacts: [{ name: "f", raw: { data: failingText } }],
    };
    expect(outcomeOf(play(steps([[say("a", "", { arguments: args })]], {}, given(failingText))))).toBe("Succeeded");
  });
});
