// An action is the command of the same name, in a process of its own. So the two cannot differ, and a local run that
// is retried does not end with the dashboard. A resumption holds more than a command can say, and is sent from here.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { findRun, requestChange, resolveUid } from "../backends/local/change.ts";
import { findHome, listHome, type RunEntry } from "../backends/local/home.ts";
import { ActionRefusal } from "../model/errors.ts";
import type { Action } from "../model/run/actions.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { Resumption } from "../model/run/suspension.ts";
import { UsageError } from "../model/service-errors.ts";
import { referenceTo } from "../util/reference.ts";

const MAX_OUTPUT_LENGTH = 4096;
const REVIVAL_POLL_MS = 100;

export interface CommandLine {
  /** The path of `wakeless`. */
  readonly script: string;
  /** The flags that lead to the cluster, but for the namespace. Undefined for local runs. */
  readonly clusterFlags: readonly string[] | undefined;
}

/** Resolves to the last line that the command prints. */
async function runCommand(script: string, args: readonly string[]): Promise<string> {
  const env = { ...process.env, WAKELESS_CONTEXT: undefined, WAKELESS_DEBUG: undefined };
  const child = spawn(process.execPath, [script, ...args], { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      printed[name] = (printed[name] + text).slice(-MAX_OUTPUT_LENGTH);
    });
  }
  await once(child, "close");
  if (child.exitCode === 0) return printed.stdout.trim().split("\n").at(-1) ?? "";
  const complaint = /^error: (.*)/ms.exec(printed.stderr)?.[1] ?? printed.stderr;
  throw new UsageError(complaint.trim() || `wakeless ${args[0]} ended without saying why`);
}

async function findEntry({ metadata }: StoredRun): Promise<RunEntry> {
  const { runs } = await listHome(findHome());
  const entry = findRun(runs, await resolveUid(runs, referenceTo(metadata)));
  if (!entry) throw new UsageError(`${metadata.name} has been deleted`);
  return entry;
}

/** The command lasts as long as the run. It has done what was asked once the run has lost its earlier ending. */
async function untilRevived(entry: RunEntry, command: Promise<string>): Promise<string> {
  const hasExited = command.then(
    () => true,
    () => true,
  );
  for (;;) {
    const isOver = await Promise.race([hasExited, sleep(REVIVAL_POLL_MS, false)]);
    const latest = (await listHome(findHome())).runs.find(({ id }) => id === entry.id);
    if (latest && latest.ending?.endedAtMs !== entry.ending?.endedAtMs) return `${entry.name} is running again`;
    if (isOver) return command;
  }
}

export async function act(
  { script, clusterFlags }: CommandLine,
  run: StoredRun,
  { action }: { readonly action: Action },
): Promise<string> {
  const { metadata } = run;
  if (clusterFlags) {
    return runCommand(script, [
      action,
      ...clusterFlags,
      `--namespace=${metadata.namespace}`,
      "--",
      referenceTo(metadata),
    ]);
  }
  const entry = await findEntry(run);
  const command = runCommand(script, [action, "--", entry.id]);
  return action === "retry" ? untilRevived(entry, command) : command;
}

export async function resumeLocalRun(run: StoredRun, edit: Resumption): Promise<void> {
  if ((await requestChange(await findEntry(run), edit)) === "late") throw new ActionRefusal("it has already ended");
}
