import { expect, test } from "vitest";
import { checkWorkflow } from "../../src/model/manifest/check.ts";
import { shell, workflow } from "../support/workflows.ts";

const messagesOf = (manifest) => checkWorkflow(manifest).problems.map(({ message }) => message);

test("templateDefaults count once for each template", () => {
  const templateDefaults = { container: { args: ["x".repeat(100_000)] } };
  const withTemplates = (length) =>
    workflow(
      Array.from({ length }, (_, index) => shell(`t${index}`, "true")),
      { templateDefaults },
    );
  expect(messagesOf(withTemplates(80))).toEqual([]);
  expect(messagesOf(withTemplates(90))).toEqual([expect.stringContaining("limit of 8388608 characters")]);
});

test("a resource's condition and JSONPath have a greatest length", () => {
  const resource = { action: "get", flags: ["pods"], successCondition: `${"a,".repeat(2048)}a` };
  const outputs = { parameters: [{ name: "p", valueFrom: { jsonPath: "{range .a}".repeat(410) } }] };
  const tooLong = "it is longer than the limit of 4096 characters";
  expect(messagesOf(workflow([{ name: "main", resource, outputs }]))).toEqual([tooLong, tooLong]);
});
