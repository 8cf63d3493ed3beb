// What becomes of a step's output where it meets the author's text, a decoder, a handler or an enum.
import { describe, expect, it } from "vitest";
import { expand } from "../../src/backends/local/kubelet/configuration/environment.ts";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { claim, inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { outcomeOf, say, scriptsOf, step, steps } from "./builders.ts";
import { type Options, play, Stage } from "./stage.ts";

const NAME = "steps.make.outputs.result";
const RESULT = `{{${NAME}}}`;
const TEXT = "{{inputs.parameters.text}}";
const GLOBAL = "workflow.outputs.parameters.shared";

const maker = (fields = {}) =>
  shell("maker", "true", {
    outputs: { parameters: [{ name: "file", globalName: "shared", valueFrom: { path: "/out" }, ...fields }] },
  });
const make = (fields = {}) => step("make", { template: "maker", ...fields });
const printing = (text: string): Options => ({ behave: () => ({ stdout: text, files: { "/out": text } }) });
const after = (data: string, user: object, others: { name: string }[] = []) =>
  play(
    steps([[make()], [{ ...user, name: "use" }]], {}, { arguments: parameters({ secret: "hunter2" }) }, [
      maker(),
      ...others,
    ]),
    printing(data),
  );
const asRun = (word = "") => expand(word, new Map([["SECRET", "hunter2"]]));
const heardLast = (stage: Stage) => asRun(scriptsOf(stage).at(-1));
const relay = (text: string) => ({ name: "relay", ...inputs("text"), steps: [[say("inner", text)]] });

describe("what is decoded from a word is data", () => {
  const DATA = "{{={'a':workflow.parameters.secret}.a}} $(SECRET)..";
  const decoding = (name: string) => `{{=sprig.b64dec(${name})}}`;

  it.each([
    ["an argument", say("", decoding(NAME))],
    ["a stored input", say("", RESULT, { template: "relay" })],
    ["an item", say("", decoding("item"), { withItems: [RESULT] })],
    ["a listed item", say("", decoding("item"), { withParam: `["${RESULT}"]` })],
    ["a local", say("", `{{=let word = ${NAME}; fromBase64(word)}}`)],
    ["a predicate", say("", `{{=map([${NAME}], fromBase64(#))[0]}}`)],
    ["the source", say("", decoding(`'${RESULT}'`))],
  ])("in %s", (_, user) => {
    expect(btoa(DATA)).toMatch(/^\w+$/);
    expect(heardLast(after(btoa(DATA), user, [relay(decoding("inputs.parameters.text"))]))).toBe(DATA);
  });
});

describe("the marks of data are bounded", () => {
  it.each([
    [`sprig.repeat(10000000, '$$' + ${NAME})`, "more than 10000 pieces of data"],
    [`sprig.repeat(10000000, '$' + ${NAME})`, "needs more than"],
    [`let long = sprig.repeat(9000000, 'x'); len(long${` + ${NAME}`.repeat(100)})`, "needs more than"],
  ])("in expression %#", (expression, why) => {
    const stage = after(expression.includes("$$") ? "x" : "$", say("", `{{=${expression}}}`));
    expect(stage.node("[1].use")?.message).toContain(why);
  });

  it("and an author's own text has none", () => {
    const stage = after("", say("", "{{=sprig.repeat(20000, '$' + '$x')}}"));
    expect(stage.node("[1].use")?.inputs?.parameters).toEqual([{ name: "text", value: "$$x".repeat(20000) }]);
  });
});

it.each([
  ["Yf9i", say("", `{{=sprig.b64dec(${NAME})}}`), "not UTF-8"],
  ["Yf9i", say("", `{{=sprig.sha256sum(fromBase64(${NAME}))}}`), "not UTF-8"],
  ["YQBi", say("", `{{=fromBase64(${NAME})}}`), "NUL byte"],
  [String.raw`"a\ud800"`, say("", `{{=toBase64(fromJSON(${NAME}))}}`), "not UTF-8"],
  [String.raw`["a\ud800b"]`, say("", "{{item}}", { withParam: RESULT }), "not UTF-8"],
  [String.raw`[{"k":"a\u0000b"}]`, say("", "{{item.k}}", { withParam: RESULT }), "NUL byte"],
])("%s is not decoded to other text", (data, user, why) => {
  expect(after(data, user).node("[1].use")).toMatchObject({ phase: "Error", message: expect.stringContaining(why) });
});

describe("a condition", () => {
  const phaseOf = (data: string, fields: object) => {
    const stage = after(data, step("", fields));
    return stage.steps.length === 2 ? "Run" : stage.node("[1].use")?.phase;
  };

  it.each([
    [`'b' in (${RESULT})`, "'a', 'b'", "Run"],
    [`b in (x, ${RESULT})`, "a, b", "Run"],
    [`2 in ${RESULT}`, "(1, 2)", "Run"],
    [`c in (${RESULT})`, "'a', 'b'", "Skipped"],
    [`c in (${RESULT})`, "a, b) || (true", "Error"],
    [`[${RESULT}] == 'a.b]'`, "a.b]", "Run"],
    [`{{='b' in [${RESULT}]}}`, "'a', 'b'", "Run"],
    [`{{=len(${RESULT}) == 2}}`, "['a', {k: nil}]", "Run"],
    [`{{=${NAME} == 'a.b' ? '1 < 2' : 'false'}}`, "a.b", "Run"],
    [`{{=sprig.ternary('1 < 2', 'false', '${RESULT}' == 'a.b')}}`, "a.b", "Run"],
    [`{{=${NAME} + trim(' == no')}}`, "true || no", "Skipped"],
    [`{{=${NAME} != '1 < 2' ? 'false' : ${NAME}}}`, "1 < 2", "Error"],
  ])("%s with %s gives %s", (when, data, phase) => expect(phaseOf(data, { when })).toBe(phase));

  it.each([
    { withItems: [{ cond: "1 < 2", v: RESULT }] },
    { withItems: [{ cond: `'${RESULT}' == 'v1.2'` }] },
    { withParam: `[{"cond": "1 < 2", "v": "${RESULT}"}]` },
  ])("is the author's in %j", (loop) => expect(phaseOf("v1.2", { ...loop, when: "{{item.cond}}" })).toBe("Run"));
});

describe("a podSpecPatch", () => {
  const IN_LIST = `{"containers": [{"name": "main", "args": [${TEXT}]}]}`;
  const AS_VALUE = `containers:\n- name: main\n  args: ${TEXT}`;
  const patching = (podSpecPatch: string, data: string) =>
    after(data, say("", RESULT, { template: "patched" }), [
      shell("patched", "true", { ...inputs("text"), podSpecPatch }),
    ]);
  const specOf = (podSpecPatch: string, data: string) => patching(podSpecPatch, data).starts[1]?.manifest.spec;

  it.each([
    [IN_LIST, '"a","b"', ["a", "b"]],
    [IN_LIST, "a/b", ["a/b"]],
    [AS_VALUE, "['a', 'b']", ["a", "b"]],
    [AS_VALUE, String.raw`["\u0024(SECRET)", "wakeless0data"]`, ["$(SECRET)", "wakeless0data"]],
    ["containers:\n- name: main\n  args: {{='[a, ' + inputs.parameters.text + ']'}}", "b.c", ["a", "b.c"]],
  ])("%s takes %s", (patch, data, args) => expect(specOf(patch, data)?.containers[0]?.args?.map(asRun)).toEqual(args));

  it("takes the entries of a map, and a number", () => {
    expect(specOf(`nodeSelector: { ${TEXT} }`, "a: b, c: d")?.nodeSelector).toEqual({ a: "b", c: "d" });
    expect(specOf(`terminationGracePeriodSeconds: ${TEXT}`, "7")?.terminationGracePeriodSeconds).toBe(7);
  });

  it("refuses members that close their list", () => {
    expect(patching(IN_LIST, '"a"], "command": ["b"').node("[1].use")?.message).toContain("is no list of values");
  });
});

describe("a handler that lacks an output", () => {
  it.each([
    [{ when: `{{=${GLOBAL} != 'a'}}` }, true],
    [{ when: `{{=${GLOBAL} == 'a'}}` }, false],
    [{ when: `{{${GLOBAL}}} > 3` }, false],
    [{ withParam: `{{${GLOBAL}}}` }, false],
    [{ withSequence: { count: `{{${GLOBAL}}}` } }, false],
  ])("goes on after %j", (fields, runs) => {
    const handler = { name: "handler", steps: [[say("first", "first", fields)], [say("last", "last")]] };
    const stage = play(steps([[make({ when: "false" })]], {}, { onExit: "handler" }, [maker(), handler]));
    expect([outcomeOf(stage), ...scriptsOf(stage)]).toEqual(["Succeeded", ...(runs ? ["first"] : []), "last"]);
  });

  it("is not held to an enum, as it is with an output that was written", () => {
    const choosy = shell("choosy", "true", { inputs: { parameters: [{ name: "text", enum: ["a"] }] } });
    const outer = { ...relay(""), steps: [[say("inner", TEXT, { template: "choosy" })]] };
    const exit = { template: "relay", arguments: parameters({ text: "{{steps.make.outputs.parameters.file}}" }) };
    const manifest = steps([[make({ hooks: { exit } })]], {}, {}, [maker(), outer, choosy]);
    expect(play(manifest).node("[0].make.onExit")?.phase).toBe("Succeeded");
    expect(play(manifest, printing("b")).node("[0].make.onExit[0].inner")?.message).toContain('"b" is not one of a');
  });

  const tooLarge: Options = {
    behave: (name) =>
      name.endsWith("make")
        ? { capture: () => ({ outputs: { result: { problem: "too-large" }, files: [{ problem: "too-large" }] } }) }
        : {},
  };
  const WITHHELD = /(?=.*step make).*cannot be used.*as an artifact/;

  it.each([RESULT, `{{=upper(${NAME})}}`])("runs, and is then an Error if %s is withheld", (text) => {
    const exit = { template: "echo", arguments: parameters({ text }) };
    const stage = play(steps([[make({ hooks: { exit } })]], {}, {}, [maker()]), tooLarge);
    expect(heardLast(stage)).toBe(text);
    expect(stage.node("[0].make.onExit")).toMatchObject({ phase: "Error", message: expect.stringMatching(WITHHELD) });
  });

  it("runs to its end if one of its steps reads a withheld global output", () => {
    const handler = { name: "handler", steps: [[step("tell", { template: "tell" })], [say("last", "last")]] };
    const templates = [maker(), handler, shell("tell", `{{${GLOBAL}}}`)];
    const stage = play(steps([[make()]], {}, { onExit: "handler" }, templates), tooLarge);
    expect([stage.run.status?.phase, heardLast(stage)]).toEqual(["Error", "last"]);
    expect(stage.run.status?.message).toMatch(WITHHELD);
  });
});

it("an input may hold the list of all inputs", () => {
  const list = [
    { name: "a", value: "{{workflow.name}}" },
    { name: "all", default: "{{inputs.parameters}}" },
  ];
  const stage = play(workflow([shell("main", "{{inputs.parameters.all}}", { inputs: { parameters: list } })]));
  expect(JSON.parse(heardLast(stage))).toEqual(parameters({ a: "wf", all: "{{inputs.parameters}}" }).parameters);
});

describe("an enum", () => {
  const choices = { enum: ["a", "b"] };
  const passing = { outputs: { parameters: [{ name: "out", valueFrom: { parameter: RESULT }, ...choices }] } };
  const user = step("use", {
    template: "echo",
    arguments: { parameters: [{ name: "text", value: RESULT, ...choices }] },
  });

  it.each([
    ["an argument", steps([[make()], [user]], {}, {}, [maker()])],
    ["a container's output", steps([[make()]], {}, {}, [maker(choices)])],
    ["a template's output", steps([[make()]], passing, {}, [maker()])],
  ])("holds for %s", (_, manifest) => {
    expect(outcomeOf(play(manifest, printing("a")))).toBe("Succeeded");
    const { phase, nodes } = play(manifest, printing("c")).run.status!;
    expect(phase).not.toBe("Succeeded");
    expect(Object.values(nodes!).map(({ message }) => message)).toContainEqual(
      expect.stringContaining('"c" is not one of a, b'),
    );
  });
});

it("a memoized step runs again when its claim is gone", () => {
  const writer = shell("writer", "true", { memoize: { key: "k", cache: { configMap: { name: "cache" } } } });
  Object.assign(writer.container, { volumeMounts: [{ name: "data", mountPath: "/data" }] });
  const spec = { volumeClaimTemplates: [claim("data")], volumeClaimGC: { strategy: "OnWorkflowCompletion" } };
  const manifest = steps([[step("write", { template: "writer" })], [step("last")]], {}, spec, [writer]);
  const stage = new Stage(manifest, { behave: (name) => ({ exitCode: name.endsWith("last") ? 1 : 0 }) }).finish();
  for (const child of Array.from(stage.cache.present())) stage.cache.remove(child);
  stage.run = retryRun(stage.run, { parameters: new Map() }, Date.parse(stage.run.status!.finishedAt!)).run;
  expect(stage.finish(true).steps).toEqual(["[0].write", "[1].last", "[0].write", "[1].last"]);
});
