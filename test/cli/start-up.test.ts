import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runWorkflow, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

// Node 20 compiles all of it at each start. One `import { z } from "zod"` adds 400 KB, which `import * as z` does not.
test("a local run loads about a megabyte of code, from a few files", async () => {
  const folder = temporaryFolder();
  const [hook, list] = [join(folder, "hook.cjs"), join(folder, "loaded.json")];
  const report = `require("node:fs").writeFileSync(${JSON.stringify(list)}, JSON.stringify(Object.keys(require.cache)))`;
  writeFileSync(hook, `process.on("exit", () => ${report});`);

  const env = { NODE_OPTIONS: `--require ${JSON.stringify(hook)}` };
  const { run } = await runWorkflow(workflow([shell("main", "true")]), "host", { env });

  expect(run.status.phase).toBe("Succeeded");
  const files: string[] = JSON.parse(readFileSync(list, "utf8"));
  const bytes = files.reduce((sum, file) => sum + statSync(file).size, 0);
  expect(files.length, files.join("\n")).toBeLessThan(12);
  expect(bytes).toBeGreaterThan(500_000);
  expect(bytes).toBeLessThan(1_200_000);
});
