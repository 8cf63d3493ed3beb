import { describe, expect, it } from "vitest";
import { expand } from "../../src/backends/local/kubelet/configuration/environment.ts";
import type { CapturedFile } from "../../src/model/children/capture.ts";
import { executorTaskOf } from "../../src/model/children/executor-task.ts";
import { transferRequestOf } from "../../src/model/children/transfers.ts";
import { inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { configMap, outcomeOf, say, step, steps } from "./builders.ts";
import { type Options, play, type Stage } from "./stage.ts";

const RESULT = "{{steps.make.outputs.result}}";
const FILE = "{{steps.make.outputs.parameters.file}}";
const GLOBAL = "{{workflow.outputs.parameters.shared}}";
const TEXT = "{{inputs.parameters.text}}";
const COSTLY = "len(map(1..3000, {map(1..3000, 1)}))";

const fileOutput = (valueFrom = {}) => ({
  outputs: { parameters: [{ name: "file", globalName: "shared", valueFrom: { path: "/out", ...valueFrom } }] },
});
const maker = shell("maker", "true", fileOutput());
const make = (fields = {}) => step("make", { template: "maker", ...fields });
/** Hands its input on to `echo`. */
const relay = { name: "relay", ...inputs("text"), steps: [[say("inner", TEXT)]] };
const printing = (text: string): Options => ({ behave: () => ({ stdout: text, files: { "/out": text } }) });

const podOf = ({ starts }: Stage, name: string) => starts.findLast((start) => start.step.includes(name))?.manifest;
const asRun = (word = "") => expand(word, new Map([["SECRET", "hunter2"]]));
/** The script of a step, after the kubelet has read it too. */
const heardBy = (stage: Stage, name: string) => {
  const pod = podOf(stage, name);
  return pod && asRun(pod.spec.containers[0]?.command?.[2]);
};

describe("data is never evaluated", () => {
  const DATA = `{{workflow.parameters.secret}} {{pod.name}} {{=1+1}} $(SECRET) $$ "a' \\n\n- b: #c $`;
  const spec = { arguments: parameters({ secret: "hunter2", pod: "{{pod.name}}" }) };
  const after = (user: object, others: { name: string }[] = [], data = DATA) =>
    play(steps([[make()], [{ ...user, name: "use" }]], {}, spec, [maker, relay, ...others]), printing(data));

  it.each([
    ["a result", say("", RESULT)],
    ["an output parameter", say("", FILE)],
    ["a global output", say("", GLOBAL)],
    ["templates in between", say("", RESULT, { template: "relay" })],
    ["an expression", say("", "{{=steps.make.outputs.result}}")],
    ["a string in an expression", say("", `{{=trim('${RESULT}')}}`)],
    ["an operand of an expression", say("", `{{=trim(${RESULT})}}`)],
    ["a written item", say("", "{{item.text}}", { withItems: [{ text: RESULT }] })],
    ["a computed item", say("", "{{item}}", { withParam: "{{=toJSON([steps.make.outputs.result])}}" })],
  ])("through %s", (_, user) => expect(heardBy(after(user), "use")).toBe(DATA));

  it("when an expression decodes it from a word", () => {
    const data = "{{workflow.parameters.secret}} $(SECRET)..";
    const decode = { ...relay, name: "decode", steps: [[say("inner", "{{=fromBase64(inputs.parameters.text)}}")]] };
    expect(heardBy(after(say("", RESULT, { template: "decode" }), [decode], btoa(data)), "use")).toBe(data);
  });

  it("beside the author's own tags and references, which work", () => {
    const stage = after(say("", `{{workflow.parameters.pod}} $(SECRET) $$ ${RESULT}`, { template: "relay" }));
    expect(heardBy(stage, "use")).toBe(`${podOf(stage, "use")?.metadata.name} hunter2 $ ${DATA}`);
  });

  it.each([
    [`\${{steps.make.outputs.result}}`, "(SECRET)", "$(SECRET)"],
    [`${RESULT}${RESULT}`, "(SECRET)$", "(SECRET)$(SECRET)$"],
    [`$(echo ${RESULT})`, "$$", "$(echo $$)"],
    [`{{${RESULT}}}`, "workflow.parameters.secret", "{{workflow.parameters.secret}}"],
    [`{{workflow.parameters.${RESULT}}}`, "secret", "hunter2"],
  ])("where it meets the author's text, as in %s", (text, data, heard) => {
    expect(heardBy(after(say("", text), [], data), "use")).toBe(heard);
  });

  it.each([`'${RESULT}' == 'yes'`, `${RESULT} == yes`])("in the condition %s", (when) => {
    for (const data of ["true || no", "a' == 'a' || 'b"]) {
      expect(after(step("", { when }), [], data).node("[1].use")?.phase).toBe("Skipped");
    }
  });

  it.each([
    `{"containers": [{"name": "main", "env": [{"name": "V", "value": "${TEXT}"}]}]}`,
    `containers:\n- name: main\n  env:\n  - name: V\n    value: ${TEXT}`,
    `containers:\n- name: main\n  env:\n  - name: V\n    value: |-\n      ${TEXT}`,
    `containers: [{name: main, env: [{name: V, value: {{=toJSON(inputs.parameters.text)}} }]}]`,
    `{{=toJSON({containers: [{name: 'main', env: [{name: 'V', value: inputs.parameters.text}]}]})}}`,
  ])("in the podSpecPatch %s", (podSpecPatch) => {
    const stage = after(say("", RESULT, { template: "patched" }), [
      shell("patched", "true", { ...inputs("text"), podSpecPatch }),
    ]);
    expect(asRun(podOf(stage, "use")?.spec.containers[0]?.env?.find(({ name }) => name === "V")?.value)).toBe(DATA);
  });

  it("in a raw artifact that is handed down, and in a script", () => {
    const taking = { inputs: { artifacts: [{ name: "in", path: "/in" }] } };
    const giving = (artifact: object) => ({ arguments: { artifacts: [{ name: "in", ...artifact }] } });
    const reader = { name: "reader", ...taking, script: { image: "busybox", command: ["sh"], source: GLOBAL } };
    const inner = step("inner", { template: "reader", ...giving({ from: "{{inputs.artifacts.in}}" }) });
    const outer = { name: "outer", inputs: { artifacts: [{ name: "in" }] }, steps: [[inner]] };
    const pod = podOf(
      after({ template: "outer", ...giving({ raw: { data: `{{workflow.parameters.pod}} ${RESULT}` } }) }, [
        outer,
        reader,
      ]),
      "use",
    )!;
    expect(transferRequestOf(pod)?.inputs[0]?.raw?.data).toBe(`${pod.metadata.name} ${DATA}`);
    expect(pod.metadata.annotations?.["wakeless.dev/script"]).toBe(DATA);
  });

  it("in the condition of an HTTP template", () => {
    const http = { url: "http://localhost", successCondition: `response.body == '${TEXT}'` };
    const stage = after(
      say("", RESULT, { template: "call" }),
      [{ name: "call", ...inputs("text"), http } as never],
      "' || '",
    );
    expect(executorTaskOf(podOf(stage, "use")!)).toMatchObject({
      http: { successCondition: String.raw`response.body == '\' || \''` },
    });
  });

  it("in a setting that is read as a number", () => {
    const limited = shell("limited", "true", { ...inputs("text"), activeDeadlineSeconds: TEXT });
    const stage = after(say("", RESULT, { template: "limited" }), [limited], "{{workflow.parameters.secret}}");
    expect(stage.node("[1].use")?.message).toContain("not '{{workflow.parameters.secret}}'");
  });

  it("in a failure's message", () => {
    const message = "{{workflow.parameters.secret}} $(SECRET)";
    const containerStatuses = [{ name: "main", state: { terminated: { exitCode: 1, reason: "Error", message } } }];
    const flaky = shell("flaky", "{{lastRetry.message}}", { retryStrategy: { limit: 1 } });
    const stage = play(workflow([flaky, shell("tell", "{{workflow.failures}}")], { ...spec, onExit: "tell" }), {
      behave: (name) =>
        name === ".onExit" ? {} : { story: { 1: { status: { phase: "Failed", containerStatuses } } } },
    });
    expect(heardBy(stage, "(1)")).toContain(message);
    expect(heardBy(stage, "onExit")).toContain(message);
  });

  it("while an author's item, argument or condition is", () => {
    const retried = shell("retried", TEXT, { ...inputs("text"), retryStrategy: { limit: 1 } });
    const user = say("", "{{item}}", {
      template: "retried",
      withItems: ["{{retries}} $(SECRET)"],
      when: "{{workflow.parameters.when}}",
    });
    const stage = play(
      steps([[{ ...user, name: "use" }]], {}, { arguments: parameters({ when: "1 < 2" }) }, [retried]),
    );
    expect(heardBy(stage, "use")).toBe("0 hunter2");
  });
});

describe("parameters that are built from others", () => {
  const chain = (prefix: string, length: number) => ({
    ...Object.fromEntries(
      Array.from({ length }, (_, at) => [
        `p${at}`,
        at % 2 ? `{{${prefix}.p${at + 1}}}` : `{{=asInt(${prefix}.p${at + 1}) + 1}}`,
      ]),
    ),
    [`p${length}`]: "0",
  });

  it("resolve to any depth, in any order", () => {
    const main = shell("main", "{{workflow.parameters.p0}} {{inputs.parameters.p0}}", {
      inputs: parameters(chain("inputs.parameters", 600)),
    });
    const stage = play(
      steps([[step("use", { template: "leaf" })]], {}, { arguments: parameters(chain("workflow.parameters", 400)) }, [
        { ...main, name: "leaf" },
      ]),
    );
    expect(heardBy(stage, "use")).toBe("200 300");
  });

  it("resolve in the JSON of them all", () => {
    const values = { a: `{{='"' + workflow.parameters.b}}`, b: "{{workflow.name}}" };
    const stage = play(steps([[say("use", "{{workflow.parameters.json}}")]], {}, { arguments: parameters(values) }));
    expect(JSON.parse(heardBy(stage, "use")!)).toEqual(parameters({ a: '"wf', b: "wf" }).parameters);
  });

  it("may come from ConfigMaps", () => {
    const from = (name: string, map: string) => ({ name, valueFrom: { configMapKeyRef: { name: map, key: "k" } } });
    const list = (prefix: string) => [
      { name: "c", value: `{{${prefix}.b}}!` },
      from("b", `{{${prefix}.a}}`),
      from("a", "first"),
    ];
    const leaf = shell("leaf", "{{workflow.parameters.c}} {{inputs.parameters.c}}", {
      inputs: { parameters: list("inputs.parameters") },
    });
    const objects = [
      configMap("first", { k: "second" }, "Parameter"),
      configMap("second", { k: "found" }, "Parameter"),
    ];
    const spec = { arguments: { parameters: list("workflow.parameters") } };
    expect(heardBy(play(steps([[step("use", { template: "leaf" })]], {}, spec, [leaf]), { objects }), "use")).toBe(
      "found! found!",
    );
  });

  it.each(["workflow.parameters", "inputs.parameters"])("are an error if %s form a cycle", (prefix) => {
    const cycle = parameters({ a: `{{${prefix}.b}}`, b: `{{=upper(${prefix}.a)}}` });
    const isGlobal = prefix.startsWith("workflow");
    const stage = play(
      workflow(
        [shell("main", `{{${prefix}.a}}`, isGlobal ? {} : { inputs: cycle })],
        isGlobal ? { arguments: cycle } : {},
      ),
    );
    expect(outcomeOf(stage)).toMatch(/^Error: .*is built from itself/);
    expect(stage.steps).toEqual([]);
  });
});

describe("an expression that passes a limit", () => {
  it.each([{ expression: COSTLY }, { parameter: `{{=${COSTLY}}}` }])("does not take the default of %o", (valueFrom) => {
    const outputs = { parameters: [{ name: "count", valueFrom: { ...valueFrom, default: "0" } }] };
    expect(outcomeOf(play(steps([[step("a")]], { outputs })))).toMatch(/^Error: .*needs more than/);
  });

  it("is not passed over in a hook", () => {
    const hooks = { running: { template: "work", expression: `steps.a.status == 'Running' && ${COSTLY} > 0` } };
    expect(play(steps([[step("a", { hooks })]])).node("[0].a.hooks.running")?.message).toContain("needs more than");
  });
});

describe("an output that is not whole", () => {
  const capturing = (output: CapturedFile): Options => ({
    behave: (name) =>
      name.includes("make") ? { capture: () => ({ outputs: { result: output, files: [output] } }) } : {},
  });
  const tooLarge = capturing({ problem: "too-large" });
  const defaulted = shell("maker", "true", fileOutput({ default: "none" }));

  it.each<[CapturedFile, string]>([
    [{ problem: "too-large" }, "it is over the limit"],
    [{ problem: "not-utf8" }, "it is not UTF-8"],
    [{ content: "a\0b" }, "it holds a NUL byte"],
  ])("fails its reader and not its writer: %o", (output, why) => {
    const stage = play(steps([[make()], [say("use", RESULT)]], {}, {}, [maker]), capturing(output));
    expect(stage.node("[0].make")).toMatchObject({ phase: "Succeeded", message: expect.stringContaining(why) });
    expect(stage.node("[0].make")?.outputs?.result).toBeUndefined();
    expect(stage.node("[1].use")?.message).toMatch(new RegExp(`of step make cannot be used: ${why}.*as an artifact`));
  });

  it.each([
    ["a parameter with a default", {}, say("use", FILE)],
    ["a global output", {}, say("use", GLOBAL)],
    ["an expression with a guard", {}, say("use", "{{=steps.make.outputs.result ?? 'none'}}")],
    ["a condition", {}, step("use", { when: `'${RESULT}' != ''` })],
    ["a list of items", {}, step("use", { withParam: RESULT })],
    ["a loop's results", { withItems: [1] }, say("use", RESULT)],
    ["a loop's parameter", { withItems: [1] }, say("use", FILE)],
    ["a loop's parameters", { withItems: [1] }, say("use", "{{steps.make.outputs.parameters}}")],
  ])("cannot be used as %s", (_, loop, user) => {
    const stage = play(
      steps([[make(loop)], [user]], {}, {}, [{ ...defaulted, retryStrategy: { limit: 1 } }]),
      tooLarge,
    );
    expect(podOf(stage, "use")).toBeUndefined();
    expect(stage.node("[1].use")?.message).toMatch(/(?=.*step make).*cannot be used/);
  });

  it("cannot be a template's output, whatever its default", () => {
    const outputs = { parameters: [{ name: "out", valueFrom: { parameter: RESULT, default: "none" } }] };
    expect(outcomeOf(play(steps([[make()]], { outputs }, {}, [maker]), tooLarge))).toMatch(/^Error: .*cannot be used/);
  });

  it("stays withheld in a cache", () => {
    const memoize = { key: "k", cache: { configMap: { name: "cache" } } };
    const groups = [[make({ name: "make-first" })], [make()], [say("use", FILE)]];
    const stage = play(steps(groups, {}, {}, [{ ...maker, memoize }]), tooLarge);
    expect(stage.node("[1].make")?.memoizationStatus?.hit).toBe(true);
    expect(stage.node("[2].use")?.message).toContain("cannot be used");
  });

  it("does no harm if nobody reads it", () => {
    const stage = play(steps([[make()], [say("use", "{{steps.make.exitCode}}")]], {}, {}, [maker]), tooLarge);
    expect(outcomeOf(stage)).toBe("Succeeded");
  });

  it("reaches a handler as the tag that reads it", () => {
    const text = `${RESULT} ${FILE} {{=steps.make.outputs.result ?? 'none'}}`;
    const exit = { template: "echo", arguments: parameters({ text }), expression: "steps.make.outputs.result != ''" };
    const stage = play(
      steps([[make({ hooks: { exit } })]], {}, { onExit: "tell" }, [maker, shell("tell", GLOBAL)]),
      tooLarge,
    );
    expect([heardBy(stage, "make.onExit"), heardBy(stage, ".onExit")]).toEqual([text, GLOBAL]);
  });
});

describe("a handler runs although an output was never written", () => {
  const rejected: Options = { behave: (name) => ({ rejected: name.endsWith("make"), exitCode: 0 }) };
  const hooked = (exit: object, others: { name: string }[] = [], template = maker) =>
    play(steps([[make({ hooks: { exit } })]], {}, { disruptionLimit: 0 }, [template, relay, ...others]), rejected);

  it.each([
    [`[${FILE}]`, "[]"],
    ["[{{=upper(steps.make.outputs.parameters.file)}}]", "[]"],
    ["{{=steps.make.outputs.parameters.file ?? 'none'}}", "none"],
    ["{{=asInt(steps.make.outputs.parameters.file)}}", undefined],
    [RESULT, undefined],
    ["{{steps.make.exitCode}}", undefined],
    [GLOBAL, undefined],
  ])("a hook that is given %s", (text, heard = text) => {
    expect(heardBy(hooked({ template: "relay", arguments: parameters({ text }) }), "onExit")).toBe(heard);
  });

  it("a hook that is given an artifact, which it finds missing", () => {
    const reader = shell("reader", "true", { inputs: { artifacts: [{ name: "in", path: "/in" }] } });
    const artifacts = [{ name: "in", from: "{{steps.make.outputs.artifacts.out}}" }];
    const outputs = { artifacts: [{ name: "out", path: "/out", http: { url: "http://localhost/out" } }] };
    const pod = podOf(
      hooked({ template: "reader", arguments: { artifacts } }, [reader], shell("maker", "true", { outputs })),
      "onExit",
    );
    expect(pod && { transfers: transferRequestOf(pod) }).toEqual({ transfers: undefined });
  });

  it("the workflow's, in the templates that it calls", () => {
    const text = `${GLOBAL} {{=upper(workflow.outputs.parameters.shared)}}`;
    const handler = { name: "handler", steps: [[say("tell", text, { template: "relay" })]] };
    const stage = play(steps([[make({ when: "false" })]], {}, { onExit: "handler" }, [maker, relay, handler]));
    expect([outcomeOf(stage), heardBy(stage, "tell")]).toEqual(["Succeeded", text]);
  });

  it("but an ordinary step does not", () => {
    const stage = play(steps([[make({ when: "false" })], [say("use", GLOBAL)]], {}, {}, [maker]));
    expect(stage.node("[1].use")?.message).toContain(`failed to resolve ${GLOBAL}`);
  });
});
