import fc from "fast-check";
import { expect, test } from "vitest";
import { checkDocument, checkWorkflow } from "../../src/model/manifest/check.ts";
import { formatDiagnostic } from "../../src/model/manifest/diagnostic.ts";
import { readDocuments } from "../../src/model/manifest/documents.ts";
import { lintFiles } from "../../src/model/manifest/lint/files.ts";
import { applyPodSpecPatch, PodSpecPatchError } from "../../src/model/manifest/pod-patch.ts";
import { podSpecSchema } from "../../src/model/manifest/schema/kubernetes/pod.ts";
import { layoutOf } from "../../src/model/manifest/schema/layout.ts";
import { templateSchema } from "../../src/model/manifest/schema/template.ts";
import { cronWorkflowSchema, workflowSpecSchema } from "../../src/model/manifest/schema/workflow.ts";
import { toYaml } from "../../src/model/manifest/yaml/write.ts";
import { seeded } from "../support/properties.ts";
import { container, leaf, workflowOf } from "./builders.ts";

const read = (text) => readDocuments(Buffer.from(text), "f.yaml");
const valuesOf = (text) => read(text).documents.map(({ value }) => value);

test("no text makes the reader throw", () => {
  const pieces = [
    ..."{}[]:,-?&*!|>'\"#%\t \n\\a1".split(""),
    "<<",
    ": ",
    "- ",
    "---\n",
    "&a ",
    "*a ",
    "!!set ",
    "!!omap ",
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { size: "medium", maxLength: 20 }).map((all) => all.join(""));
  const property = fc.property(texts, (input) => {
    const { documents, diagnostics } = read(input);
    const located = documents.flatMap((document) => checkDocument(document.value).map(document.locate));
    for (const diagnostic of [...diagnostics, ...located]) expect(formatDiagnostic(diagnostic)).toMatch(/\^$/);
  });
  fc.assert(property, seeded(500));
});

test("what is written as YAML is read back unchanged", () => {
  const pieces = [
    ..."{}[]:,-?&*!|>'\"#%\t \n\r\\a01._=~\u0001\u0085\uFEFF\u2028".split(""),
    "<<",
    "no",
    "0x",
    "---",
    "...",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((all) => all.join(""));
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  const entry = fc.oneof(text, text, fc.array(text, { maxLength: 2 }), number, fc.boolean(), fc.constant(null));
  const property = fc.property(fc.dictionary(text, entry, { maxKeys: 3 }), (value) => {
    expect(valuesOf(toYaml(value))).toEqual([value]);
  });
  fc.assert(property, seeded(500));
});

test("any bytes give documents or a diagnostic", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 40 }), (bytes) => {
    for (const diagnostic of readDocuments(bytes, "f").diagnostics) {
      expect(formatDiagnostic(diagnostic)).not.toMatch(/[^\P{Cc}\n]/u);
    }
  });
  fc.assert(property, seeded(500));
});

const WORDS =
  String.raw`main leaf p a __proto__ constructor 1 -1 1s * ( [ { {.a} --all get patch a>1 a.Failed @daily {{item}}
  {{=1+}} {{inputs.parameters.p}} {{steps.a.outputs.result}} {{tasks.a.ip}} {{workflow.name}} a:b https://a`.split(
    /\s+/,
  );
const LEAVES = [...WORDS, "", "a: [", '{"containers": [{"name": "main"}]}', 0, 1, -1, 1.5, true, false, {}];

/** Data that mostly fits the schema, so that it reaches the rules: each required field, and a few others. */
function fitting(schema, pick, depth = 0) {
  const layout = layoutOf(schema);
  const some = (make) => Array.from({ length: depth > 9 ? 0 : pick([0, 1, 1, 2]) }, make);
  if (layout.kind === "list") return some(() => fitting(layout.entry, pick, depth + 1));
  if (layout.kind === "map")
    return Object.fromEntries(some(() => [pick(["a", "exit"]), fitting(layout.entry, pick, depth + 1)]));
  if (layout.kind === "leaf") return pick(leavesOf(layout.schema));
  const all = [...layout.fields];
  const chosen = [
    ...all.filter(([, field]) => field._zod.optin !== "optional"),
    ...(all.length > 0 ? some(() => pick(all)) : []),
  ];
  return Object.fromEntries(chosen.map(([name, field]) => [name, fitting(field, pick, depth + 1)]));
}

const leaves = new Map();
function leavesOf(schema) {
  const options = schema.options?.filter((option) => typeof option === "string") ?? [];
  if (!leaves.has(schema))
    leaves.set(
      schema,
      [...LEAVES, ...options].filter((value) => schema.safeParse(value).success),
    );
  return leaves.get(schema);
}

/** Shrinks as a list of choices. */
const generated = (make) =>
  fc.array(fc.nat(), { minLength: 300, maxLength: 300 }).map((choices) => {
    let next = 0;
    return make((options) => options[(choices[next++] ?? 0) % options.length]);
  });

const TYPES = ["container", "script", "containerSet", "resource", "data", "http", "suspend", "steps", "dag"];

test("validation and lint never throw, never change their input, and agree", () => {
  const specs = generated((pick) => {
    const type = pick(TYPES);
    const main = { ...fitting(templateSchema, pick), name: "main", [type]: fitting(templateSchema.shape[type], pick) };
    return { ...fitting(workflowSpecSchema, pick), entrypoint: "main", templates: [main, leaf] };
  });
  const schedules = generated((pick) => fitting(cronWorkflowSchema.shape.spec, pick));
  const outcomes = new Set();
  const property = fc.property(specs, schedules, (spec, schedule) => {
    const workflow = { ...workflowOf({}), spec };
    const objects = [
      workflow,
      { ...workflow, kind: "WorkflowTemplate", metadata: { name: "a" } },
      { ...workflow, kind: "CronWorkflow", spec: { ...schedule, workflowSpec: spec } },
    ];
    const before = JSON.stringify(objects);
    const isValid = checkWorkflow(workflow).workflow !== undefined;
    expect(JSON.stringify(objects)).toBe(before);
    outcomes.add(isValid);
    const [report] = lintFiles(
      objects.map((object) => ({ name: object.kind, bytes: Buffer.from(JSON.stringify(object)) })),
    );
    if (isValid && !/[tT]emplateRef/.test(before)) expect(report.outcome).toBe("unchanged");
  });
  fc.assert(property, seeded(150));
  expect(outcomes).toEqual(new Set([true, false]));
});

test("a podSpecPatch gives a pod or its own error, and pollutes no prototype", () => {
  const keys = fc.constantFrom(
    "containers",
    "name",
    "env",
    "$patch",
    "$retainKeys",
    "__proto__",
    "constructor",
    "prototype",
  );
  const { junk } = fc.letrec((tie) => ({
    junk: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("main", "delete", "replace", null, 1),
      fc.array(tie("junk"), { maxLength: 2 }),
      fc.array(fc.tuple(keys, tie("junk")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  const property = fc.property(
    fc.oneof(
      junk,
      generated((pick) => fitting(podSpecSchema, pick)),
    ),
    (patch) => {
      try {
        const { containers } = applyPodSpecPatch(
          { containers: [{ name: "main", ...container }] },
          JSON.stringify(patch),
        );
        expect(containers.map(({ name }) => name)).toContain("main");
      } catch (error) {
        if (!(error instanceof PodSpecPatchError)) throw error;
      }
      expect(Object.keys(Object.prototype)).toEqual([]);
    },
  );
  fc.assert(property, seeded(300));
});
