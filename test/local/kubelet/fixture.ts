import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { onTestFinished } from "vitest";
import { chooseRuntime } from "../../../src/backends/local/runtimes/choose.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { Harness } from "./harness.ts";

/** A kubelet that is closed when the test ends. Its folder's name would trip careless quoting. */
export async function openKubelet(runtime, options = {}, folder = join(temporaryFolder(), "it's a run")) {
  const harness = new Harness(folder, typeof runtime === "string" ? await chooseRuntime(runtime) : runtime, options);
  onTestFinished(() => harness.platform.close());
  return harness;
}

/** A `sleep` that no other test runs, and a count of the processes that are running it. */
export function uniqueSleep() {
  const command = `sleep 300.${randomInt(1e9)}`;
  const count = () =>
    execFileSync("ps", ["-A", "-o", "args="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.trim() === command).length;
  return { command, count };
}

export function filesHolding(folder: string, text: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path, "utf8").includes(text));
}

let driver: string | undefined;

/** The path of driver.ts as one file that any user can run. */
export function driverPath() {
  if (driver) return driver;
  const folder = temporaryFolder();
  chmodSync(folder, 0o755);
  driver = join(folder, "driver.cjs");
  buildSync({
    entryPoints: [join(import.meta.dirname, "driver.ts")],
    outfile: driver,
    bundle: true,
    platform: "node",
    external: ["ali-oss"],
  });
  return driver;
}
