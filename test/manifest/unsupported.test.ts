import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { REFUSED, UNSUPPORTED } from "../../src/model/manifest/rules/unsupported.ts";
import { layoutOf } from "../../src/model/manifest/schema/layout.ts";
import { templateSchema } from "../../src/model/manifest/schema/template.ts";
import { workflowSpecSchema } from "../../src/model/manifest/schema/workflow.ts";
import { call, container, problemsOf, steps, workflowOf } from "./builders.ts";

const fields = UNSUPPORTED.flatMap((row) => row.fields);
const holders = {
  spec: workflowSpecSchema,
  template: templateSchema,
  step: layoutOf(layoutOf(templateSchema.shape.steps).entry).entry,
};
const manual = readFileSync(new URL("../../docs/coming-from-argo.md", import.meta.url), "utf8");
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
    [...UNSUPPORTED.map(({ feature }) => feature), ...Object.values(REFUSED)].map((feature) => feature.toLowerCase()),
  );
  UNSUPPORTED.forEach((row, index) => {
    for (const field of row.fields) expect(rows[index][2]).toContain(field.split(/\W+/).at(-1));
  });
});

test("every field of a spec, a template and a step is refused, or documented as supported or as idle", () => {
  const supported = section("Supported") + section("Accepted with a warning");
  const unaccounted = Object.entries(holders).flatMap(([holder, schema]) =>
    [...layoutOf(schema).fields.keys()].filter(
      (name) => !fields.includes(`${holder}.${name}`) && !supported.includes(`\`${name}\``),
    ),
  );
  expect(unaccounted).toEqual([]);
});

const hdfs = { hdfs: { path: "/k" } };
const given = { arguments: { artifacts: [{ name: "a", ...hdfs }] } };

test.each([
  ["spec.executorPlugins", workflowOf({ container }, { executorPlugins: [{}] })],
  ["spec.arguments.artifacts[0].hdfs", workflowOf({ container }, given)],
  [
    "spec.templateDefaults.archiveLocation.plugin",
    workflowOf({ container }, { templateDefaults: { archiveLocation: { plugin: {} } } }),
  ],
  [
    "spec.synchronization.mutex.database",
    workflowOf({ container }, { synchronization: { mutex: { name: "m", database: true } } }),
  ],
  [
    "main.synchronization.semaphores[0].database",
    workflowOf({ container, synchronization: { semaphores: [{ database: { key: "k" } }] } }),
  ],
  ["main.data.source.artifactPaths.plugin", workflowOf({ data: { source: { artifactPaths: { plugin: {} } } } })],
  [
    "main.steps[0][0].inline.outputs.artifacts[0].plugin",
    workflowOf(
      steps([{ name: "a", inline: { container, outputs: { artifacts: [{ name: "a", path: "/a", plugin: {} }] } } }]),
    ),
  ],
  [
    "main.steps[0][0].hooks.exit.arguments.artifacts[0].hdfs",
    workflowOf(steps([call("a", { hooks: { exit: { template: "leaf", ...given } } })])),
  ],
  ["main.resource.flags", workflowOf({ resource: { action: "get", flags: ["pod", "{{pod.name}}", "--watch"] } })],
])("%s is refused, and is not taken for a mistake", (path, object) => {
  expect(problemsOf(object)).toEqual([expect.stringContaining(`refused ${path}: Wakeless does not support `)]);
});
