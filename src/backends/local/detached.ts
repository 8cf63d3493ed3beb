// The entry point of a process that owns one retried run, so that the run outlives whoever asked for the retry.
// It takes its order over Node's IPC channel, since Secrets must be in no argument or file, and answers once.
import { once } from "node:events";
import type { RetryEdit } from "../../engine/edits/retry.ts";
import { ActionRefusal } from "../../model/errors.ts";
import { messageOf } from "../../util/errors.ts";
import { homeOf, type RunEntry } from "./home.ts";
import { OwnedRun } from "./owned-run.ts";
import type { RunPlan } from "./plan.ts";
import { chooseRuntime } from "./runtimes/choose.ts";
import { driveOptionsOf } from "./start.ts";

export interface RetryOrder extends Pick<RunPlan, "setup" | "supplied"> {
  readonly entry: RunEntry;
  readonly edit: RetryEdit;
}

/** Empty once the run is stored as running again. */
export interface RetryReceipt {
  readonly error?: string;
  readonly isRefusal?: boolean;
}

function answer(receipt: RetryReceipt): Promise<unknown> {
  // The callback also takes the error if the asker has gone.
  return new Promise((resolve) => process.send?.(receipt, undefined, {}, resolve));
}

async function main(): Promise<void> {
  const [{ entry, edit, setup, supplied }] = (await once(process, "message")) as [RetryOrder];
  try {
    const runtime = await chooseRuntime(setup.runtime, { home: homeOf(entry), mixesNetworks: setup.mixesNetworks });
    const options = driveOptionsOf({ runtime, setup, supplied }, { report: () => {}, onOutput: () => {} });
    const owned = await OwnedRun.resetForRetry(entry, edit, setup, options);
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => void owned.change({ change: "stop" }).catch(() => owned.halt()));
    }
    await Promise.all([answer({}), owned.drive()]);
  } catch (error) {
    await answer({ error: messageOf(error), isRefusal: error instanceof ActionRefusal });
  }
}

void main().finally(() => process.exit());
