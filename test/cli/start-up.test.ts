// Node 20, and any Node in a new container, compiles all that a command loads at each start.
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

async function loadedBy(...args: string[]) {
  const folder = temporaryFolder();
  const [hook, list] = [join(folder, "hook.cjs"), join(folder, "loaded.json")];
  const report = `require("node:fs").writeFileSync(${JSON.stringify(list)}, JSON.stringify(Object.keys(require.cache)))`;
  writeFileSync(hook, `process.on("exit", () => ${report});`);
  const result = await runCli(args, { env: { NODE_OPTIONS: `--require ${JSON.stringify(hook)}` } });
  const files: string[] = JSON.parse(readFileSync(list, "utf8"));
  return { ...result, files, bytes: files.reduce((sum, file) => sum + statSync(file).size, 0) };
}

// One `import { z } from "zod"` adds 400 KB, which `import * as z` does not.
test("a local run loads about a megabyte of code, from a few files", async () => {
  const manifest = temporaryFile(workflow([shell("main", "true")]));
  const { exitCode, files, bytes } = await loadedBy("run", manifest, "--runtime", "host");
  expect(exitCode).toBe(0);
  expect(files.length, files.join("\n")).toBeLessThan(12);
  expect(bytes).toBeGreaterThan(500_000);
  expect(bytes).toBeLessThan(1_200_000);
});

test.each(["save", "errand"])("`agent %s` gets to its request without loading the engine", async (command) => {
  const { stderr, bytes } = await loadedBy("agent", command);
  expect(stderr).toContain("/request/");
  expect(bytes).toBeLessThan(550_000);
});
