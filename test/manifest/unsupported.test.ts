import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { UNSUPPORTED } from "../../src/manifest/rules/unsupported.ts";
import { layoutOf } from "../../src/manifest/schema/layout.ts";
import { templateSchema } from "../../src/manifest/schema/template.ts";
import { workflowSpecSchema } from "../../src/manifest/schema/workflow.ts";
import { call, container, problemsOf, steps, workflowOf } from "./builders.ts";

const fields = UNSUPPORTED.flatMap((row) => row.fields).filter((field) => !field.startsWith("kind."));
const holders = {
  spec: workflowSpecSchema,
  template: templateSchema,
  step: layoutOf(layoutOf(templateSchema.shape.steps).entry).entry,
};
const manual = readFileSync(new URL("../../docs/format.md", import.meta.url), "utf8");
const section = (heading) => manual.split(/^## /m).find((text) => text.startsWith(heading));

test("every refused field is in the schemas", () => {
  const exists = (field) => {
    const [holder, ...parts] = field.split(".");
    const descend = (schema, part) =>
      schema && (/^[*!]/.test(part) ? layoutOf(schema).entry : layoutOf(schema).fields.get(part));
    return parts.reduce(descend, holders[holder]) !== undefined;
  };
  expect(fields.filter((field) => !exists(field))).toEqual([]);
});

test("the manual lists exactly the refused features, with their fields", () => {
  const rows = [...section("Refused").matchAll(/^\| (.+?) +\| (.+) \|$/gm)].slice(2);
  expect(rows.map(([, feature]) => feature.toLowerCase())).toEqual(
    UNSUPPORTED.map(({ feature }) => feature.toLowerCase()),
  );
  UNSUPPORTED.forEach((row, index) => {
    for (const field of row.fields) expect(rows[index][2]).toContain(field.split(/\W+/).at(-1));
  });
});

test("every field of a spec, a template and a step is either refused or documented as supported", () => {
  const supported = section("Supported");
  const unaccounted = Object.entries(holders).flatMap(([holder, schema]) =>
    [...layoutOf(schema).fields.keys()].filter(
      (name) => !fields.includes(`${holder}.${name}`) && !supported.includes(`\`${name}\``),
    ),
  );
  expect(unaccounted).toEqual([]);
});

test.each([
  ["spec.priority", workflowOf({ container }, { priority: 0 })],
  ["main.suspend", workflowOf({ suspend: {} })],
  ["main.inputs.artifacts", workflowOf({ container, inputs: { artifacts: [{ name: "a", raw: { data: "" } }] } })],
  ["main.steps[0][0].inline.daemon", workflowOf(steps([{ name: "a", inline: { container, daemon: true } }]))],
  [
    "main.steps[0][0].hooks.running",
    workflowOf(steps([call("a", { hooks: { running: { template: "leaf", expression: "true" } } })])),
  ],
  [
    "spec.hooks.exit.templateRef",
    workflowOf({ container }, { hooks: { exit: { templateRef: { name: "a", template: "b" } } } }),
  ],
  [
    "spec.arguments.parameters[0].valueFrom.configMapKeyRef",
    workflowOf(
      { container },
      { arguments: { parameters: [{ name: "a", valueFrom: { configMapKeyRef: { key: "k" } } }] } },
    ),
  ],
])("%s is refused, and is not taken for a mistake", (path, object) => {
  expect(problemsOf(object)).toEqual([expect.stringContaining(`refused ${path}: Wakeless does not support `)]);
});
