// Each action is the command of the same name, in a process of its own. So the two cannot differ, and a local run that
// is retried does not end with the dashboard.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { StoredRun } from "../../engine/status/stored-run.ts";
import { UsageError } from "../../library/errors.ts";
import { findHome, journalPathOf, listHome, type RunEntry } from "../../local/store/home.ts";
import { readJournal } from "../../local/store/journal.ts";
import type { ActionRequest } from "../protocol.ts";

const MAX_OUTPUT_LENGTH = 4096;
const REVIVAL_POLL_MS = 100;

export interface CommandLine {
  /** The path of `wakeless`. */
  readonly script: string;
  /** The flags that lead to the cluster, but for the namespace. Undefined for local runs. */
  readonly clusterFlags: readonly string[] | undefined;
}

/** Values are joined to their flags, so that none can be read as a flag itself. */
function flagsFor({ action, nodeId, outputs = [] }: ActionRequest): string[] {
  if (action !== "resume") return [];
  const flags = outputs.map(({ name, value }) => `--parameter=${name}=${value}`);
  return nodeId === undefined ? flags : [...flags, `--node-field-selector=id=${nodeId.replaceAll(/[\\,=]/g, "\\$&")}`];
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

/** Local runs can share a name. */
async function findEntry({ metadata: { name, uid } }: StoredRun): Promise<RunEntry> {
  for (const entry of (await listHome(findHome())).runs.toReversed()) {
    if (entry.name === name && (await readJournal(journalPathOf(entry)))?.run.metadata.uid === uid) return entry;
  }
  throw new UsageError(`${name} has been deleted`);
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
  request: ActionRequest,
): Promise<string> {
  const { name, namespace, uid } = run.metadata;
  const words = [request.action, ...flagsFor(request)];
  if (clusterFlags)
    return runCommand(script, [...words, ...clusterFlags, `--namespace=${namespace}`, "--", `${name}@${uid}`]);
  const entry = await findEntry(run);
  const command = runCommand(script, [...words, "--", entry.id]);
  return request.action === "retry" ? untilRevived(entry, command) : command;
}
