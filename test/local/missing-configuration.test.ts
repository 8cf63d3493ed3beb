import { expect, test } from "vitest";
import { endingsOf } from "../support/attempts.ts";
import { runWorkflow } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

test.concurrent.for([
  ["Secret", "secretRef", "1h"],
  ["ConfigMap", "configMapRef", "Never"],
])("a missing %s (%s) fails its step without a retry, and without waiting for %s", async ([kind, field, grace]) => {
  const container = { envFrom: [{ [field]: { name: "absent" } }] };
  const step = shell("main", "true", { container, startGracePeriod: grace, retryStrategy: {} });
  const { run } = await runWorkflow(workflow([step]), "host");
  expect(endingsOf(run)).toEqual(["User, CreateContainerConfigError, permanent, written off"]);
  expect(run.status.message).toContain(`${kind.toLowerCase()} "absent" not found`);
});
