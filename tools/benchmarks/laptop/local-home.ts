// The built command, with a home of its own.
import { cpSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { z } from "zod";
import type { RuntimeName } from "../../../src/backends/local/runtimes/runtime.ts";
import { isGroup } from "../../../src/model/run/node-tree.ts";
import { storedRunSchema } from "../../../src/model/run/stored-run.ts";
import { runCommand } from "./timing.ts";

const WAKELESS = join(import.meta.dirname, "../../../dist/wakeless.js");

function workflowOf(steps: number, command: readonly string[]): object {
  const step = { name: "step", container: { image: "busybox", command } };
  const loop = { name: "loop", steps: [[{ name: "each", template: "step", withSequence: { count: String(steps) } }]] };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: { generateName: "bench-" },
    spec: steps === 1 ? { entrypoint: "step", templates: [step] } : { entrypoint: "loop", templates: [loop, step] },
  };
}

export class LocalHome {
  readonly #folder: string;

  constructor(parent: string) {
    this.#folder = mkdtempSync(join(parent, "home-"));
  }

  /** Runs the command as that many steps at once, and returns how long it took. Throws unless they all succeeded. */
  run(runtime: RuntimeName, steps: number, command: readonly string[]): number {
    writeFileSync(join(this.#folder, "workflow.yaml"), stringify(workflowOf(steps, command)));
    const { elapsedMs } = this.#wakeless("run", "workflow.yaml", "--runtime", runtime);
    const { status } = storedRunSchema.parse(JSON.parse(this.#wakeless("get", "@latest", "-o", "json").output));
    const succeeded = Object.values(status?.nodes ?? {}).filter((node) => !isGroup(node) && node.phase === "Succeeded");
    if (succeeded.length !== steps) throw new Error(`${succeeded.length} of ${steps} steps succeeded`);
    return elapsedMs;
  }

  /** Copies the one run that the home holds, until it holds that many. */
  multiply(runs: number): void {
    const folder = join(this.#folder, "runs");
    for (const name of readdirSync(folder)) {
      for (let copy = 1; copy < runs; copy += 1) {
        cpSync(join(folder, name), join(folder, `${copy}-${name}`), { recursive: true, verbatimSymlinks: true });
      }
    }
    const listed = z.array(z.unknown()).parse(JSON.parse(this.#wakeless("list", "-o", "json").output));
    if (listed.length !== runs) throw new Error(`the home holds ${listed.length} runs, not ${runs}`);
  }

  #wakeless(...args: string[]): ReturnType<typeof runCommand> {
    return runCommand(this.#folder, [process.execPath, WAKELESS, ...args], { WAKELESS_HOME: this.#folder });
  }
}
