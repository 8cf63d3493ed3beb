// The process that owns a server's runs, so that they outlive the server. It starts with the first order, and ends once
// the server has gone and its last run has. Orders travel over Node's IPC channel, since Secrets must be in no argument
// or file.
import { type ChildProcess, fork } from "node:child_process";
import { join } from "node:path";
import type { RetryEdit } from "../../engine/edits/retry.ts";
import { ActionRefusal } from "../../model/errors.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import type { RunEntry } from "./home.ts";
import type { RunPlan } from "./plan.ts";

export type Order = Pick<RunPlan, "setup" | "supplied"> & { readonly home: string } & (
    { readonly run: StoredRun } | { readonly entry: RunEntry; readonly edit: RetryEdit }
  );

export type Receipt = { readonly id: number } & (
  { readonly stored: StoredRun } | { readonly error: string; readonly isRefusal: boolean }
);

export class Runner {
  readonly #awaited = new Map<number, (receipt: Receipt) => void>();
  #process: ChildProcess | undefined;
  #orders = 0;

  /** Resolves once the run is stored, and owned by that process. */
  async order(order: Order): Promise<StoredRun> {
    const id = this.#orders++;
    const receipt = await new Promise<Receipt>((resolve) => {
      this.#awaited.set(id, resolve);
      (this.#process ??= this.#start()).send({ id, order });
    });
    this.#awaited.delete(id);
    if ("stored" in receipt) return receipt.stored;
    throw receipt.isRefusal ? new ActionRefusal(receipt.error) : new UnavailableError(receipt.error);
  }

  /** Its runs go on. */
  leave(): void {
    if (this.#process?.connected) this.#process.disconnect();
  }

  #start(): ChildProcess {
    // The build puts that entry point beside this code.
    const script = join(import.meta.dirname, "detached.js");
    const child = fork(script, { detached: true, stdio: "ignore", serialization: "advanced", execArgv: [] });
    const onLost = (): void => {
      if (this.#process !== child) return;
      this.#process = undefined;
      const error = "the process that was to run it ended without saying why";
      for (const [id, answer] of this.#awaited) answer({ id, error, isRefusal: false });
    };
    child.on("message", (receipt: Receipt) => this.#awaited.get(receipt.id)?.(receipt));
    child.on("error", onLost).on("disconnect", onLost).unref();
    return child;
  }
}
