import { expect, test } from "vitest";
import { stringify } from "yaml";
import { lintFiles } from "../../src/model/manifest/lint/files.ts";
import { container, steps, workflowOf } from "./builders.ts";

const argo = (kind, name, spec, metadata = {}) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind,
  metadata: { name, ...metadata },
  spec,
});
const library = (name, templates, spec = {}, metadata = {}) =>
  argo("WorkflowTemplate", name, { templates, ...spec }, metadata);
const importing = (name, template, fields = {}) => steps([{ name: "a", templateRef: { name, template, ...fields } }]);
const user = (name, template, fields = {}) => workflowOf(importing(name, template, fields));
const heir = (name, spec = {}) => argo("Workflow", "heir", { workflowTemplateRef: { name }, ...spec });
const plain = { name: "plain", container };
const needy = { name: "needy", container, inputs: { parameters: [{ name: "p" }] } };

/** For each file: its outcome, its reasons and its messages. */
function lint(files, isFound = true) {
  const reports = lintFiles(
    Object.entries(files).map(([name, content]) => ({
      name,
      isFound,
      bytes: Buffer.from(typeof content === "string" ? content : stringify(content)),
    })),
  );
  return Object.fromEntries(
    reports.map(({ fileName, outcome, reasons, diagnostics }) => [
      fileName,
      [outcome, ...reasons, ...diagnostics.map(({ severity, message }) => `${severity} ${message}`)].join(" | "),
    ]),
  );
}

test("follows references between files, and from there onwards", () => {
  expect(
    lint({
      outer: library("outer", [plain, { name: "relay", ...importing("inner", "needy") }]),
      inner: library("inner", [needy]),
      good: user("outer", "plain"),
      misspelt: user("outer", "plian"),
      far: user("outer", "relay"),
      wrongScope: user("outer", "plain", { clusterScope: true }),
    }),
  ).toEqual({
    outer: expect.stringMatching(/^stopped \| mistakes in the file .*inputs.parameters.p was not supplied/),
    inner: "unchanged",
    good: "unchanged",
    misspelt: expect.stringMatching(/^stopped .*outer.plian not found.*did you mean "plain"/),
    far: expect.stringMatching(/^stopped .*in WorkflowTemplate "outer": .*inputs.parameters.p was not supplied/),
    wrongScope: expect.stringMatching(/^unverified \| ClusterWorkflowTemplate "outer" \| warning/),
  });
});

test("blames a refused template for the files that use it, a CronWorkflow too", () => {
  const cron = argo("CronWorkflow", "c", { schedule: "@daily", workflowSpec: heir("lib").spec });
  const locked = { name: "locked", container, synchronization: { mutex: { name: "m", database: true } } };
  const lib = library("lib", [plain, locked], { entrypoint: "plain", executorPlugins: [{}] });
  const reports = lint({ lib, user: user("lib", "locked"), spared: user("lib", "plain"), cron });
  expect(reports.spared).toBe("unchanged");
  expect(reports.lib).toMatch(/^stopped \| Argo's executor plugins \| database locks \| error/);
  expect(reports.user).toMatch(/^stopped \| WorkflowTemplate "lib" in lib \| error/);
  expect(reports.cron).toMatch(
    /^stopped \| WorkflowTemplate "lib" in lib \| error spec.workflowSpec.workflowTemplateRef/,
  );
});

test("judges a workflow merged with its workflowTemplateRef", () => {
  const given = { arguments: { parameters: [{ name: "p", value: "1" }] } };
  expect(
    lint({
      lib: library("lib", [needy], { entrypoint: "needy" }),
      complete: heir("lib", given),
      lacking: heir("lib"),
      astray: heir("lib", { ...given, entrypoint: "gone" }),
    }),
  ).toEqual({
    lib: "unchanged",
    complete: "unchanged",
    lacking: expect.stringMatching(/^stopped .*merged with WorkflowTemplate "lib".*p was not supplied/),
    astray: expect.stringMatching(/^stopped .*'gone' undefined/),
  });
});

test("warns of a workflow parameter that only an imported template uses", () => {
  const lib = library("lib", [{ name: "a", container: { image: "{{workflow.parameters.image}}" } }]);
  expect(lint({ lib, user: user("lib", "a") }).user).toMatch(/^unchanged \| warning .*uses the parameter "image"/);
});

test("takes the nearest template in a fitting namespace, and ends on templates that call each other", () => {
  const reports = lint({
    "a/lib": library("lib", [needy]),
    "b/elsewhere": library("lib", [needy], {}, { namespace: "other" }),
    "b/lib": library("lib", [{ name: "loop", ...importing("lib", "loop") }]),
    "b/user": workflowOf(importing("lib", "loop"), {}, { namespace: "mine" }),
  });
  expect(reports["b/user"]).toBe("unchanged");
});

test("passes over other tools' documents only where it came upon them", () => {
  const files = {
    deployment: { apiVersion: "apps/v1", kind: "Deployment", spec: {} },
    application: argo("Application", "a", {}),
    values: { replicas: 1 },
    slip: argo("Worklfow", "a", {}),
    unreadable: "kind: Workflow\na: [",
    chartOfOthers: "kind: Service\nname: {{ .Release.Name }}",
  };
  const outcomes = (isFound) => Object.values(lint(files, isFound)).map((line) => line.split(" ")[0]);
  expect(outcomes(true)).toEqual(["other", "other", "other", "stopped", "stopped", "other"]);
  expect(outcomes(false)).toEqual(Array(6).fill("stopped"));
});

test("says that a chart must be rendered first", () => {
  expect(lint({ chart: "kind: CronWorkflow\nname: {{ .Values.name }}" }).chart).toMatch(/^stopped \| Helm's own tags/);
});
