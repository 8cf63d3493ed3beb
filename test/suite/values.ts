import { expect, it } from "vitest";
import { nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";
import { expectEnding, outputsOf, valuesOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { exporting, SAY, saying } from "./templates.ts";

/** What the text becomes on its way through a step's arguments, its environment and its result. */
async function echoed(place: Place, text: string, values: Record<string, unknown>) {
  const main = { name: "main", steps: [[saying("say", text)]], ...exporting({ said: "{{steps.say.outputs.result}}" }) };
  const run = await place.run(workflow([main, SAY], { arguments: parameters(values) }));
  expectEnding(run, "Succeeded");
  return { run, said: outputsOf(run).said };
}

export function valueBehaviour(place: Place) {
  it("substitutes workflow variables, keeps awkward text intact, and leaves foreign tags alone", async () => {
    const awkward = `"double" 'single' \\n \`id\` $HOME & <é> 😀\n\tsecond line`;
    const text = "{{workflow.name}}|{{ workflow.parameters.n }}|{{workflow.parameters.awkward}}|{{ .Values.helm }}";
    const { run, said } = await echoed(place, text, { n: 7, awkward });
    expect(said).toBe(`${run.metadata.name}|7|${awkward}|{{ .Values.helm }}`);
  });

  it("passes on what a step printed as it is, though it looks like a tag or a variable", async () => {
    const container = {
      env: [{ name: "TEXT", value: "{{inputs.parameters.text}}" }],
      args: ["{{inputs.parameters.text}}"],
    };
    const steps = [
      [{ name: "print", template: "print" }],
      [{ name: "show", template: "show", arguments: parameters({ text: "{{steps.print.outputs.result}}" }) }],
    ];
    const run = await place.run(
      workflow([
        { name: "main", steps, ...exporting({ shown: "{{steps.show.outputs.result}}" }) },
        shell("print", `printf '{%s} $%s $%s' '{workflow.name}' '(ARGO_NODE_ID)' '$'`),
        shell("show", 'printf "%s|%s" "$TEXT" "$0"', { inputs: { parameters: [{ name: "text" }] }, container }),
      ]),
    );
    const printed = "{{workflow.name}} $(ARGO_NODE_ID) $$";
    expect(outputsOf(run).shown).toBe(`${printed}|${printed}`);
  });

  it("fails the readers of a result that is too long and of a file that is not text, and not their writer", async () => {
    const outputs = { parameters: [{ name: "file", valueFrom: { path: "file", default: "none" } }] };
    const steps = [
      [{ name: "write", template: "write" }],
      [saying("long", "{{steps.write.outputs.result}}"), saying("bytes", "{{steps.write.outputs.parameters.file}}")],
    ];
    const run = await place.run(
      workflow([{ name: "main", steps }, shell("write", "seq 60000; printf 'caf\\351' > file", { outputs }), SAY]),
    );
    expectEnding(run, "Failed");
    expect(nodeNamed(run, "write").phase).toBe("Succeeded");
    expect(nodeNamed(run, "long").message).toContain("of step write cannot be used: it is over the limit");
    expect(nodeNamed(run, "bytes").message).toContain("of step write cannot be used: it is not UTF-8");
  });

  it("treats the names that JavaScript's objects inherit like any other", async () => {
    const item = { ["__proto__"]: "item", constructor: { ["__proto__"]: 1 } };
    const text =
      "{{workflow.parameters.__proto__}} {{item.__proto__}} {{=fromJSON(inputs.parameters.toString).__proto__}}";
    const printing = shell("constructor", 'printf %s "$__proto__" > out', {
      inputs: { parameters: [{ name: "__proto__" }] },
      outputs: { parameters: [{ name: "__proto__", globalName: "__proto__", valueFrom: { path: "out" } }] },
      container: { env: [{ name: "__proto__", value: "{{inputs.parameters.__proto__}}" }] },
      metadata: { labels: { constructor: "label" } },
    });
    const loop = {
      name: "constructor",
      template: "constructor",
      withItems: [item],
      arguments: parameters({ ["__proto__"]: text }),
    };
    const main = {
      name: "valueOf",
      inputs: parameters({ toString: '{"__proto__": "json"}' }),
      dag: { tasks: [loop] },
      ...exporting({ constructor: "{{workflow.labels.constructor}} {{tasks.constructor.outputs.parameters}}" }),
    };
    const spec = { arguments: parameters({ ["__proto__"]: "parameter" }) };
    const run = await place.run(workflow([main, printing], spec, { labels: { constructor: "label" } }));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ constructor: 'label [{"__proto__":"parameter item json"}]' });
    expect(run.status?.outputs?.parameters).toEqual([{ name: "__proto__", value: "parameter item json" }]);
    expect(JSON.stringify(run.spec)).toContain('{"__proto__":1}');
  });

  it("evaluates expression tags", async () => {
    const tags = [
      "{{=asInt(workflow.parameters.n) * 6}}",
      "{{=sprig.upper(jsonpath(workflow.parameters['the-json'], '$.name'))}}",
      "{{=map(filter(1..4, # % 2 == 0), # * 10)}}",
      "{{=workflow.parameters.n == '7' ? 'seven' : 'other'}}",
    ];
    const { said } = await echoed(place, tags.join(" "), { n: 7, "the-json": '{"name": "wake"}' });
    expect(said).toBe("42 WAKE [20,40] seven");
  });

  it("prefers an argument to an input's value, and that to its default", async () => {
    const declared = [
      { name: "a", value: "value", default: "default" },
      { name: "b", value: "value", default: "default" },
      { name: "c", default: "default" },
    ];
    // A script that reports its progress as Argo has it must not fail for that.
    const script =
      "echo 1/1 > $ARGO_PROGRESS_FILE && echo {{inputs.parameters.a}} {{inputs.parameters.b}} {{inputs.parameters.c}} > seen";
    const main = shell("main", script, {
      inputs: { parameters: declared },
      outputs: { parameters: [{ name: "seen", valueFrom: { path: "seen" } }] },
    });
    const run = await place.run(workflow([main], { arguments: parameters({ a: "argument", unused: "x" }) }));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ seen: "argument value default" });
  });

  it("reads output parameters from files, with defaults, and publishes those with a globalName", async () => {
    const produced = [
      { name: "lines", globalName: "shared", valueFrom: { path: "lines" } },
      { name: "empty", valueFrom: { path: "empty", default: "unused" } },
      { name: "absent", valueFrom: { path: "absent", default: "fallback" } },
    ];
    const steps = [
      [
        { name: "produce", template: "produce" },
        { name: "skipped", template: "other", when: "false" },
      ],
      [saying("say", "{{workflow.outputs.parameters.shared}}+{{steps.skipped.outputs.parameters.spare}}")],
    ];
    const said = { name: "said", valueFrom: { expression: "'<' + steps.say.outputs.result + '>'" } };
    const run = await place.run(
      workflow([
        { name: "main", steps, outputs: { parameters: [said] } },
        shell("produce", "printf 'one\\ntwo\\n\\n' > lines; : > empty", { outputs: { parameters: produced } }),
        shell("other", "true", {
          outputs: { parameters: [{ name: "spare", valueFrom: { path: "x", default: "tyre" } }] },
        }),
        SAY,
      ]),
    );
    expectEnding(run, "Succeeded");
    expect(outputsOf(run, "produce")).toEqual({ lines: "one\ntwo\n", empty: "", absent: "fallback" });
    expect(valuesOf(run.status?.outputs)).toEqual({ shared: "one\ntwo\n" });
    expect(outputsOf(run)).toEqual({ said: "<one\ntwo\n+tyre>" });
  });

  it("collects outputs from a failed step, and makes a missing one an Error of a successful step", async () => {
    const outputs = { parameters: [{ name: "report", valueFrom: { path: "report.txt" } }] };
    const steps = [
      [
        { name: "failing", template: "failing" },
        { name: "forgetful", template: "forgetful" },
      ],
    ];
    const run = await place.run(
      workflow([
        { name: "main", steps },
        shell("failing", "echo why > report.txt; exit 1", { outputs }),
        shell("forgetful", "true", { outputs }),
      ]),
    );
    expectEnding(run, "Failed");
    expect(nodeNamed(run, "failing").phase).toBe("Failed");
    expect(outputsOf(run, "failing")).toEqual({ report: "why" });
    expect(nodeNamed(run, "forgetful")).toMatchObject({
      phase: "Error",
      message: expect.stringContaining("report.txt"),
    });
  });
}
