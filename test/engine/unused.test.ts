// A mistake stops only a run that uses the part it is in.
import { describe, expect, it } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { MAX_PROBLEMS } from "../../src/model/manifest/limits.ts";
import { conditionOf, inputs, parameters, shell } from "../support/workflows.ts";
import { dag, echo, outcomeOf, say, scriptsOf, step, steps, work } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const P = "{{workflow.parameters.p}}";
const hdfs = { name: "report", path: "/report", hdfs: { path: "/report" } };
const library = (templates: object[], spec = {}) => ({
  objects: [{ kind: "WorkflowTemplate", metadata: { name: "library" }, spec: { templates, ...spec } }],
});
const imported = (template: string, fields = {}) => ({
  name: "a",
  templateRef: { name: "library", template },
  ...fields,
});

describe.each([
  ["an unsupported feature", shell("bad", "true", { outputs: { artifacts: [hdfs] } }), "does not support HDFS"],
  ["an unknown field", shell("bad", "true", { retries: 3 }), 'unknown field "retries"'],
  ["a value of the wrong type", shell("bad", "true", { daemon: "yes" }), "must be true or false"],
  ["an unknown variable", shell("bad", "{{inputs.parameters.gone}}"), "failed to resolve"],
  ["an unknown template", { name: "bad", steps: [[step("a", { template: "gone" })]] }, "'gone' undefined"],
])("a template with %s", (_, bad, fault) => {
  const calling = (call: object, p = "") =>
    steps([[step("first")], [call]], {}, { arguments: parameters({ p }) }, [bad]);
  const expectRefusal = (stage: Stage) =>
    expect([outcomeOf(stage), stage.steps]).toEqual([expect.stringContaining(fault), []]);

  it("is a warning if nothing calls it", () => {
    const stage = play(calling(step("a")));
    expect(outcomeOf(stage)).toBe("Succeeded");
    expect(conditionOf(stage.run, "SpecWarning")?.message).toContain(fault);
  });

  it("keeps a run from starting that is certain to call it", () => {
    expectRefusal(play(calling(step("a", { template: "bad" }))));
    expectRefusal(play(calling(imported("bad")), library([bad])));
  });

  it("keeps a run from starting that may need it for a teardown", () => {
    const maker = shell("maker", "true", { teardown: { template: "bad" } });
    expectRefusal(play(steps([[step("a", { template: "maker", when: "false" })]], {}, {}, [maker, bad])));
  });

  it.each([
    ["a condition", step("a", { template: "bad", when: `${P} == bad` })],
    ["a tag", step("a", { template: P })],
    ["a condition on an import", imported("bad", { when: `${P} == bad` })],
    ["a tag in an import", imported(P)],
  ])("fails only the step that %s leads to it", (_, call) => {
    const [spared, hit] = ["work", "bad"].map((p) => play(calling(call, p), library([work, bad])));
    expect(outcomeOf(spared!)).toBe("Succeeded");
    expect([hit!.steps, hit!.node("[1].a")?.message]).toEqual([["[0].first"], expect.stringContaining(fault)]);
  });

  it("does not spoil its library, for a step or for a whole run", () => {
    const options = library([work, bad], { entrypoint: "bad" });
    const whole = (spec: object) => play({ spec: { workflowTemplateRef: { name: "library" }, ...spec } }, options);
    expect(outcomeOf(play(steps([[imported("work")]]), options))).toBe("Succeeded");
    expect(outcomeOf(whole({ entrypoint: "work" }))).toBe("Succeeded");
    expectRefusal(whole({}));
  });

  it("does not keep a retry from seeing that a parameter has changed", () => {
    const groups = [[say("a", P)], [say("b", "fail")]];
    const behave = (name: string) => ({ exitCode: name.endsWith("b") ? 1 : 0 });
    const stage = new Stage(steps(groups, {}, { arguments: parameters({ p: "old" }) }, [bad]), { behave }).finish();
    const { losses } = retryRun(stage.run, { parameters: new Map([["p", "new"]]) }, stage.second * 1000);
    expect(losses.map(({ node }) => node.displayName)).toEqual(["a"]);
  });
});

describe("a run goes ahead", () => {
  it.each([{ entrypoint: "gone" }, { parallelism: "many" }, { retries: 3 }, { templateDefaults: { timeout: "1d" } }])(
    "with a template of a library that has the setting %j",
    (spec) => expect(outcomeOf(play(steps([[imported("work")]]), library([work], spec)))).toBe("Succeeded"),
  );

  it("with an unused template that imports what does not exist", () => {
    const stage = play(steps([[step("a")]], {}, {}, [{ name: "unused", steps: [[imported("gone")]] }]));
    expect(outcomeOf(stage)).toBe("Succeeded");
  });

  it("with unknown fields that are null", () => {
    const nulls = shell("nulls", "true", { container: { working_dir: null }, retry_strategy: null });
    expect(outcomeOf(play(steps([[step("a", { template: "nulls" })]], {}, { on_exit: null }, [nulls])))).toBe(
      "Succeeded",
    );
  });

  it("with such a field in its reference to a workflow template", () => {
    const spec = { workflowTemplateRef: { name: "library", cluster_scope: null }, entrypoint: "work" };
    expect(play({ spec }, library([work])).steps).toEqual([""]);
  });

  it("with mistakes in arguments that no input takes", () => {
    const args = {
      ...parameters({ own: "{{tasks.a.outputs.result}}", q: "{{workflow.parameters.q}}" }),
      artifacts: [hdfs],
    };
    const stage = play(dag([step("a", { arguments: args })], {}, { arguments: { artifacts: [hdfs] } }));
    expect(outcomeOf(stage)).toBe("Succeeded");
  });

  it("with an input's own value that names nothing, which is text if no argument replaces it", () => {
    const lax = { ...echo, name: "lax", inputs: parameters({ text: P }) };
    const groups = [[say("a", "given", { template: "lax" })], [step("b", { template: "lax" })]];
    expect(scriptsOf(play(steps(groups, {}, {}, [lax])))).toEqual(["given", P]);
  });

  it("with shared settings whose variables only some templates have", () => {
    const text = "{{inputs.parameters.text}}";
    const spec = {
      templateDefaults: { metadata: { annotations: { pod: "{{pod.name}}", text } } },
      podMetadata: { annotations: { shared: `${text} ${P}` } },
    };
    const { starts } = play(steps([[say("a", "hi")], [step("b")]], {}, spec));
    expect(starts.map(({ manifest }) => manifest.metadata.annotations)).toMatchObject([
      { text: "hi", shared: `hi ${P}` },
      { text, shared: `${text} ${P}` },
    ]);
  });
});

it("finds the one error that counts behind more than can be listed", () => {
  const unused = Array.from({ length: MAX_PROBLEMS + 5 }, (_, index) => shell(`t${index}`, "true", { timeout: "1d" }));
  const stage = play(
    steps([[step("a", { template: "late" })]], {}, {}, [...unused, shell("late", "true", { timeout: "2d" })]),
  );
  expect(outcomeOf(stage)).toMatch(/^Failed: invalid spec: .*"2d"/);
});

describe("a volume of the spec", () => {
  const mounting = shell("mounting", "true", { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } });
  const inner = { name: "inner", ...inputs("text"), dag: { tasks: [step("write", { template: "mounting" })] } };

  it.each([
    ["{{steps.choose.outputs.result}}", `chosen-${P}`],
    ["{{=upper(steps.choose.outputs.result[:6])}}", "CHOSEN"],
    ["{{inputs.parameters.text}}", "given"],
  ])("may take %s from a template that has called its pod's", (claimName, expected) => {
    const spec = {
      arguments: parameters({ p: "secret" }),
      volumes: [{ name: "work", persistentVolumeClaim: { claimName } }],
    };
    const groups = [[step("choose")], [say("inner", "given", { template: "inner" })]];
    const { starts } = play(steps(groups, {}, spec, [inner, mounting]), { behave: () => ({ stdout: `chosen-${P}` }) });
    expect(starts[1]?.manifest.spec.volumes).toContainEqual({
      name: "work",
      persistentVolumeClaim: { claimName: expected },
    });
  });
});
