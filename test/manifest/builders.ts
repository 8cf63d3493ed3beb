import { expect } from "vitest";
import { checkWorkflow } from "../../src/model/manifest/check.ts";
import { describeProblem } from "../../src/model/manifest/problem.ts";

export const container = { image: "busybox" };

/** A template that takes `p`, and yields `out`. */
export const leaf = {
  name: "leaf",
  inputs: { parameters: [{ name: "p", default: "" }] },
  outputs: { parameters: [{ name: "out", valueFrom: { path: "/out" } }] },
  container,
};

/** A workflow whose entrypoint is `main`, with `leaf` to call. */
export function workflowOf(main, spec = {}, metadata = {}) {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: { name: "test", ...metadata },
    spec: { entrypoint: "main", ...spec, templates: [{ name: "main", ...main }, leaf, ...(spec.templates ?? [])] },
  };
}

export const call = (name, fields = {}) => ({ name, template: "leaf", ...fields });
export const passing = (value) => ({ arguments: { parameters: [{ name: "p", value }] } });
export const steps = (...groups) => ({ steps: groups });
export const dag = (...tasks) => ({ dag: { tasks } });

export function summarise(problems) {
  return problems.map(
    (problem) =>
      `${problem.unsupported ? "refused" : problem.severity} ${describeProblem(problem).replace("spec.templates[0]", "main")}`,
  );
}

/** One line for each problem, with `main` standing for the path of that template. */
export function problemsOf(object) {
  return summarise(checkWorkflow(object).problems);
}

export function expectOnly(severity, object, text) {
  expect(problemsOf(object)).toEqual([expect.stringContaining(text)]);
  const { workflow, problems } = checkWorkflow(object);
  expect(problems[0].severity).toBe(severity);
  expect(workflow === undefined).toBe(severity === "error");
}
