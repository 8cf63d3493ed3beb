// Starting and ending processes, without ever signalling a process ID that has passed to a stranger.
import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { LiveProcess } from "./process-table.ts";

const RECHECK_MS = 5;
/** A process that outlasts SIGKILL for this long is stuck in the kernel, or is not ours to kill. */
const KILL_PATIENCE_MS = 10_000;

/** A negative `pid` names a process group. One that has gone is no error. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  // To kill(2), 0 is our own group and -1 is everybody.
  if (Math.abs(pid) <= 1) return;
  try {
    process.kill(pid, signal);
  } catch {
    // Callers that must know look again.
  }
}

/** Resolves to the child's ID once its program runs, and rejects if it could not be run. */
export function spawned(child: ChildProcess): Promise<number> {
  const { pid } = child;
  return pid === undefined ? new Promise((_, reject) => child.once("error", reject)) : Promise.resolve(pid);
}

/** As a shell reports it. */
export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return signal === null ? (code ?? 0) : 128 + constants.signals[signal];
}

/**
 * Kills what `find` finds, with its process groups, until it finds nothing. Steps start in sessions of their own, so
 * such a group never holds a stranger.
 */
export async function killUntilGone(find: () => LiveProcess[]): Promise<void> {
  const giveUpAt = Date.now() + KILL_PATIENCE_MS;
  for (let found = find(); found.length > 0; found = find()) {
    if (Date.now() > giveUpAt) throw new Error(`process ${found.map(({ pid }) => pid).join(", ")} survived SIGKILL`);
    for (const { group } of found) sendSignal(-group, "SIGKILL");
    await sleep(RECHECK_MS);
  }
}
