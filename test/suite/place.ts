import { expect, type TestContext } from "vitest";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { runCli, runWorkflow, temporaryFile } from "../support/cli.ts";

/** Somewhere that the suite runs. */
export interface Place {
  /** Unset on a cluster. */
  readonly runtime?: string;
  /** False where steps share this machine's files and cannot mount volumes. */
  readonly isolated: boolean;
  readonly hasRepository: boolean;
  skipIfUnavailable(context: TestContext): void;
  /** Resolves when the run has ended and is cleaned up. */
  run(workflow: object): Promise<StoredRun>;
  /** Checks that an invalid workflow is refused with nothing started, and resolves to the reason. */
  refusalOf(workflow: object): Promise<string>;
}

export function localPlace(runtime: string, skipIfUnavailable: Place["skipIfUnavailable"] = () => {}): Place {
  return {
    runtime,
    isolated: runtime !== "host",
    hasRepository: true,
    skipIfUnavailable,
    async run(workflow) {
      const { run, exitCode, stderr } = await runWorkflow(workflow, runtime);
      expect(exitCode, stderr).toBe(run.status.phase === "Succeeded" ? 0 : 1);
      // As a cluster would show it, with no milliseconds.
      return toArgoRun(run);
    },
    async refusalOf(workflow) {
      const args = ["run", temporaryFile(workflow), "-o", "json", "--runtime", runtime];
      const { exitCode, stdout, stderr } = await runCli(args);
      expect({ exitCode, stdout }, stderr).toEqual({ exitCode: 2, stdout: "" });
      return stderr;
    },
  };
}
