// Builds the command into a folder of its own, so that tests never run a stale or half-written dist/.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    /** The path of the built command, to be run with `process.execPath`. */
    wakeless: string;
  }
}

export default function setup(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), "wakeless-build-"));
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts", folder], { stdio: "inherit" });
  project.provide("wakeless", join(folder, "wakeless.js"));
  return () => rmSync(folder, { recursive: true, force: true });
}
