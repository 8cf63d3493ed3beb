import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { runCli, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const good = stringify(workflow([shell("main", "true")]));
const misspelt = good.replace("command:", "comand:");
const doubtful = stringify(
  workflow([shell("main", "true", { container: { volumeMounts: [{ name: "nowhere", mountPath: "/data" }] } })]),
);

function folderOf(files: Record<string, string>) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

describe.concurrent("wakeless lint", () => {
  it("searches folders for manifests, and places each finding", async () => {
    const passedOver = { "notes.txt": "[", ".github/ci.yml": "[", "node_modules/a/package.json": "[" };
    const cwd = folderOf({ "a.yaml": good, "deep/er/b.yml": misspelt, ...passedOver });
    const { exitCode, stdout } = await runCli(["lint", ".", "a.yaml"], { cwd });
    expect(stdout).toMatch(/^deep\/er\/b\.yml:11:9: error: .*comand.*command/);
    expect(stdout).toContain("Checked 2 files: 1 error, 0 warnings");
    expect(exitCode).toBe(1);
  });

  it("ends with which files run unchanged, and what stops the others", async () => {
    const plugged = stringify(workflow([shell("main", "true")], { executorPlugins: [{}] }));
    const heir = stringify({ ...workflow([]), spec: { workflowTemplateRef: { name: "shared" } } });
    const files = { "a.yaml": good, "b.yaml": misspelt, "c.yaml": plugged, "d.yaml": plugged, "e.yaml": heir };
    const { stdout } = await runCli(["lint", "."], { cwd: folderOf({ ...files, "values.yaml": "replicas: 1" }) });
    expect(stdout.split("\n\n").at(-1).split("\n")).toEqual([
      "Cannot run yet: 3 of 6 files",
      "  Argo's executor plugins",
      "    c.yaml",
      "    d.yaml",
      "  mistakes in the file",
      "    b.yaml",
      "Need templates that are not among these files: 1 of 6 files",
      '  WorkflowTemplate "shared"',
      "    e.yaml",
      "Hold nothing for Wakeless: 1 of 6 files",
      "  values.yaml",
      "Run unchanged: 1 of 6 files",
      "",
    ]);
  });

  it("passes with a warning, and gives its findings as JSON", async () => {
    const { exitCode, stdout } = await runCli(["lint", "-", "-o", "json"], { input: doubtful });
    expect(JSON.parse(stdout)).toMatchObject({
      files: 1,
      errors: 0,
      diagnostics: [{ severity: "warning", fileName: "<stdin>", message: expect.stringContaining("nowhere") }],
    });
    expect(exitCode).toBe(0);
  });

  it("does not pass when there is nothing to check", async () => {
    const cwd = folderOf({ "a.yaml": good, "empty/notes.txt": "" });
    const attempts = [["a.yaml", "absent.yaml"], ["empty"], ["-"]].map((paths) =>
      runCli(["lint", ...paths], { cwd, input: "" }),
    );
    expect((await Promise.all(attempts)).map(({ exitCode }) => exitCode)).toEqual([2, 2, 1]);
  });
});
