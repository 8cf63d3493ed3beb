// Where local runs are kept. One listing of `runs/` tells which of them need attention, so no file need be opened:
//
//   runs/NAME@ID/                       a run. ID is its creation time, so runs may share a name.
//   runs/NAME@ID.ended-ENDED-EXPIRES    an empty marker: that run has ended and is cleaned up
//   runs/NAME@ID.deleted/               the last of a deleted run, which anyone may remove
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { codeOf, unlessMissing } from "../system-error.ts";

const ENTRY_NAME = /^(?<id>(?<name>[^@]+)@(?<stamp>[0-9a-z]{8,9}))(?<suffix>\.deleted|\.ended-\d+-(?:\d+|default))?$/;
const DELETED = ".deleted";
const PRIVATE_FOLDER = 0o700;

export interface Ending {
  readonly endedAtMs: number;
  /** From the run's `ttlStrategy`. Without one, the rule for all runs applies. */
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

export function journalPathOf(entry: RunEntry): string {
  return join(entry.folder, "journal.jsonl");
}

/** Where the platform keeps the run's pods, logs and volumes. */
export function workFolderOf(entry: RunEntry): string {
  return join(entry.folder, "work");
}

function markerPathOf(entry: RunEntry, { endedAtMs, expiresAtMs }: Ending): string {
  return `${entry.folder}.ended-${endedAtMs}-${expiresAtMs ?? "default"}`;
}

function parseEnding(suffix: string): Ending {
  const [, endedAt, expiresAt] = suffix.split("-");
  return { endedAtMs: Number(endedAt), expiresAtMs: expiresAt === "default" ? undefined : Number(expiresAt) };
}

/** The runs, oldest first, and the paths that deletions left. A name that is not ours is passed over. */
export async function listHome(home: string): Promise<{ runs: RunEntry[]; litter: string[] }> {
  const runsFolder = join(home, "runs");
  const runs = new Map<string, RunEntry>();
  const litter: string[] = [];
  // In this order a folder comes before its marker.
  for (const fileName of ((await unlessMissing(readdir(runsFolder))) ?? []).sort()) {
    const { id, name, stamp, suffix } = ENTRY_NAME.exec(fileName)?.groups ?? {};
    if (id === undefined || name === undefined || stamp === undefined) continue;
    const path = join(runsFolder, fileName);
    const run = runs.get(id);
    if (suffix === undefined) {
      runs.set(id, { id, name, createdAtMs: parseInt(stamp, 36), folder: path, ending: undefined });
    } else if (suffix === DELETED || run === undefined) litter.push(path);
    else runs.set(id, { ...run, ending: parseEnding(suffix) });
  }
  return { runs: [...runs.values()].sort((a, b) => a.createdAtMs - b.createdAtMs), litter };
}

export async function addEntry(home: string, name: string): Promise<RunEntry> {
  await mkdir(join(home, "runs"), { recursive: true, mode: PRIVATE_FOLDER });
  for (let createdAtMs = Date.now(); ; createdAtMs += 1) {
    const id = `${name}@${createdAtMs.toString(36).padStart(8, "0")}`;
    const folder = join(home, "runs", id);
    try {
      await mkdir(folder, { mode: PRIVATE_FOLDER });
      return { id, name, createdAtMs, folder, ending: undefined };
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}

export async function markEnded(entry: RunEntry, ending: Ending): Promise<void> {
  await writeFile(markerPathOf(entry, ending), "", { mode: 0o600 });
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
