// Where local runs are kept. One listing of `runs/` tells which of them need attention, so no file need be opened:
//
//   runs/NAME@ID/                       a run. ID is its creation time, so runs may share a name.
//   runs/NAME@ID.ended-ENDED-EXPIRES    an empty marker: that run has ended and is cleaned up
//   runs/NAME@ID.wakeless-deleted/      the last of a deleted run, which anyone may remove
//
// The home may hold other people's things, and `resnet@20240101` looks like a run. So a folder is one only if it has
// our seal in it.
import { existsSync, lstatSync } from "node:fs";
import { mkdir, readdir, rename, rm, rmdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve, sep } from "node:path";
import { hasCode } from "../../util/errors.ts";
import { commandLine } from "../../util/words.ts";
import { unlessMissing } from "./system-error.ts";

const ENTRY_NAME =
  /^(?<id>(?<name>[^@]+)@(?<stamp>[0-9a-z]{8,9}))(?<suffix>\.wakeless-deleted|\.ended-\d+-(?:\d+|default|never))?$/;
/** It names us, because the seal may be the first thing to go. */
const DELETED = ".wakeless-deleted";
const SEAL = ".wakeless-run";
const PRIVATE_FOLDER = 0o700;

export interface Ending {
  readonly endedAtMs: number;
  /** From the run's `ttlStrategy`. Without one, the rule for all runs applies. Infinity if it holds artifacts. */
  readonly expiresAtMs: number | undefined;
}

export interface RunEntry {
  /** `NAME@ID`, which no other run has. */
  readonly id: string;
  readonly name: string;
  readonly createdAtMs: number;
  readonly folder: string;
  /** Undefined while the run needs an owner. */
  readonly ending: Ending | undefined;
}

export function findHome(): string {
  const { WAKELESS_HOME, XDG_STATE_HOME } = process.env;
  if (WAKELESS_HOME) return resolve(WAKELESS_HOME);
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, "wakeless");
  const stateFolder = process.platform === "darwin" ? "Library/Application Support" : ".local/state";
  return join(homedir(), stateFolder, "wakeless");
}

/** A command line for a local run, which stays local whatever the environment says. */
export function localCommand(...words: string[]): string {
  return `${process.env["WAKELESS_CONTEXT"] ? "WAKELESS_CONTEXT= " : ""}wakeless ${commandLine(words)}`;
}

export function homeOf({ folder }: Pick<RunEntry, "folder">): string {
  return dirname(dirname(folder));
}

export function journalPathOf(entry: RunEntry): string {
  return join(entry.folder, "journal.jsonl");
}

/** Where the platform keeps the run's pods, logs and volumes. */
export function workFolderOf(entry: RunEntry): string {
  return join(entry.folder, "work");
}

function markerPathOf(entry: RunEntry, { endedAtMs, expiresAtMs }: Ending): string {
  return `${entry.folder}.ended-${endedAtMs}-${expiresAtMs === Infinity ? "never" : (expiresAtMs ?? "default")}`;
}

function parseEnding(suffix: string): Ending {
  const [, endedAt, expiresAt] = suffix.split("-");
  const time = expiresAt === "never" ? Infinity : Number(expiresAt);
  return { endedAtMs: Number(endedAt), expiresAtMs: expiresAt === "default" ? undefined : time };
}

function isEmptyFile(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.isFile() && stats.size === 0;
}

/**
 * The runs, oldest first, and the paths that deletions left. What is not ours is passed over, which takes a look into
 * each folder that `isWanted`.
 */
export async function listHome(
  home: string,
  isWanted: (run: RunEntry) => boolean = () => true,
): Promise<{ runs: RunEntry[]; litter: string[] }> {
  const runsFolder = join(home, "runs");
  const runs = new Map<string, RunEntry>();
  const litter: string[] = [];
  // In this order a folder comes before its marker.
  for (const fileName of ((await unlessMissing(readdir(runsFolder))) ?? []).sort()) {
    const { id, name, stamp, suffix } = ENTRY_NAME.exec(fileName)?.groups ?? {};
    if (id === undefined || name === undefined || stamp === undefined) continue;
    const path = runsFolder + sep + fileName;
    const run = runs.get(id);
    if (suffix === undefined) {
      runs.set(id, { id, name, createdAtMs: parseInt(stamp, 36), folder: path, ending: undefined });
    } else if (suffix === DELETED) litter.push(path);
    else if (run !== undefined) runs.set(id, { ...run, ending: parseEnding(suffix) });
    else if (isEmptyFile(path) && !existsSync(join(runsFolder, id))) litter.push(path);
  }
  const ours = [...runs.values()].filter((run) => isWanted(run) && existsSync(join(run.folder, SEAL)));
  return { runs: ours.sort((a, b) => a.createdAtMs - b.createdAtMs), litter };
}

export async function addEntry(home: string, name: string): Promise<RunEntry> {
  await mkdir(join(home, "runs"), { recursive: true, mode: PRIVATE_FOLDER });
  for (let createdAtMs = Date.now(); ; createdAtMs += 1) {
    const id = `${name}@${createdAtMs.toString(36).padStart(8, "0")}`;
    const folder = join(home, "runs", id);
    try {
      await mkdir(folder, { mode: PRIVATE_FOLDER });
    } catch (error) {
      if (hasCode(error, "EEXIST")) continue;
      throw error;
    }
    await writeFile(join(folder, SEAL), "", { mode: 0o600 }).catch(async (error: unknown) => {
      await rmdir(folder);
      throw error;
    });
    return { id, name, createdAtMs, folder, ending: undefined };
  }
}

export async function markEnded(entry: RunEntry, ending: Ending): Promise<void> {
  await writeFile(markerPathOf(entry, ending), "", { mode: 0o600 });
}

/** Does nothing if the run has been retried or deleted since it was listed. */
export async function cancelExpiry(entry: RunEntry, ending: Ending): Promise<void> {
  await unlessMissing(rename(markerPathOf(entry, ending), markerPathOf(entry, { ...ending, expiresAtMs: Infinity })));
}

export async function unmarkEnded(entry: RunEntry): Promise<void> {
  if (entry.ending) await removeLitter(markerPathOf(entry, entry.ending));
}

export async function removeLitter(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true });
}

/** The folder first leaves its name in one step, so that nobody can claim it while it is half gone. */
export async function removeEntry(entry: RunEntry): Promise<void> {
  await rename(entry.folder, entry.folder + DELETED);
  await removeLitter(entry.folder + DELETED);
}
