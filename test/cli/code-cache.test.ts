import { chmodSync, cpSync, existsSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeAll, expect, inject, test } from "vitest";
import { CODE_CACHE_FILE } from "../../src/cli/launcher/files.ts";
import { startProcess } from "../../tools/testcluster/process.ts";
import { runWorkflow, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const greeting = workflow([shell("main", "echo hello")]);
const install = temporaryFolder();
const home = temporaryFolder();
const cache = join(home, CODE_CACHE_FILE);

/** Resolves to whether the run wrote the home's cache. */
async function run() {
  if (existsSync(cache)) utimesSync(cache, 0, 0);
  const args = [join(install, "wakeless.js"), "run", temporaryFile(greeting), "--runtime", "host"];
  const result = await startProcess(process.execPath, args, { env: { ...process.env, WAKELESS_HOME: home } }).exit;
  expect(result).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("hello") });
  return statSync(cache).mtimeMs > 0;
}

beforeAll(async () => {
  const isNeeded = (path: string) => !/^package-|\.v8$/.test(basename(path));
  cpSync(dirname(inject("wakeless")), install, { recursive: true, filter: isNeeded });
  await run();
});

test("the build's cache serves the Node that built it", async () => {
  const result = await runWorkflow(greeting, "host");
  expect(existsSync(join(result.home, CODE_CACHE_FILE))).toBe(false);
});

test("an install without a cache of its own uses the one in the home", async () => {
  expect(await run()).toBe(false);
});

test.each([
  ["is damaged", () => writeFileSync(cache, readFileSync(cache).fill(7, 1000, 100_000))],
  ["is empty", () => writeFileSync(cache, "")],
  ["others can write", () => chmodSync(cache, 0o666)],
  [
    "is for other source of the same length",
    () => {
      const bundle = join(install, "command.js");
      writeFileSync(bundle, readFileSync(bundle, "utf8").replace("Start here", "Begin here"));
    },
  ],
])("a cache that %s is replaced", async (_, spoil) => {
  spoil();
  expect(await run()).toBe(true);
});
