// Deletes a run that has no owner. Most are just discarded; one that still owes something is driven once more.
import { existsSync } from "node:fs";
import { secretsOf } from "../../locations/secrets.ts";
import { secretNamesIn } from "../../model/input/documents.ts";
import { isChildEntry, isClosed, openTeardownsIn } from "../../model/run/ledger.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { listSome } from "../../util/words.ts";
import { readStored } from "./change.ts";
import { discardRun, discardUnownedRun } from "./discard.ts";
import {
  cancelExpiry,
  type Ending,
  homeOf,
  journalPathOf,
  listHome,
  type RunEntry,
  unmarkEnded,
  workFolderOf,
} from "./home.ts";
import { artifactFolderOf, ownArtifactFolder } from "./kubelet/artifact-folder.ts";
import { reapRun } from "./kubelet/reap.ts";
import { finishRun, type Means, missingPlugin } from "./recovery.ts";
import { holdsArtifacts } from "./settings.ts";
import { checkFormat, DamagedJournalError } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { LocalRunStore } from "./store/run-store.ts";
import { isDiskFull } from "./system-error.ts";

/** The names of the Secrets that it takes to reach the artifacts which may go with the run. */
function secretsOfArtifacts({ status }: StoredRun): string[] {
  const locations = Object.values(status?.ledger ?? {}).flatMap((entry) =>
    entry.kind === "Artifact" && !isClosed(entry) ? (entry.store ?? []) : [],
  );
  return [...new Set(locations.flatMap(secretsOf).map(({ name }) => name))];
}

/** Undefined if its journal is gone or damaged. */
function readRun(entry: RunEntry): Promise<StoredRun | undefined> {
  return readStored(entry).catch((error: unknown) => {
    if (error instanceof DamagedJournalError) return undefined;
    throw error;
  });
}

/**
 * Keeps a run that is due to expire, if it holds artifacts, and says whether it did. Its marker may not tell of them:
 * an earlier release wrote it, or the journal is damaged, and then any file may be one to keep. One with a teardown
 * waits for a command that may run that.
 */
export async function reprieve(entry: RunEntry, ending: Ending, { leavesTeardowns }: Means): Promise<boolean> {
  const run = await readRun(entry);
  if (leavesTeardowns && openTeardownsIn(run?.status?.ledger).length > 0) return true;
  const folder = await ownArtifactFolder(workFolderOf(entry), artifactFolderOf(homeOf(entry)));
  const isKept = folder !== undefined && existsSync(folder) && (!run || holdsArtifacts(run));
  if (isKept) await cancelExpiry(entry, ending);
  return isKept;
}

/** Whether it has anything to settle before it goes. Throws if it cannot be deleted with what is at hand. */
async function hasDebts(entry: RunEntry, { plugins, documents = [] }: Means): Promise<boolean> {
  const run = await readRun(entry);
  if (!run) return false;
  const awaited = entry.ending ? undefined : missingPlugin(run, plugins);
  if (awaited !== undefined) {
    const advice = "Run its program again, or leave the task behind with --force";
    throw new Error(`only the plugin "${awaited}" can end its task. ${advice}`);
  }
  // Its pods and claims go with its folder.
  if (Object.values(run.status?.ledger ?? {}).every((owed) => isClosed(owed) || isChildEntry(owed))) return false;
  const secretNames = secretNamesIn(documents);
  const lacking = secretsOfArtifacts(run).filter((name) => !secretNames.includes(name));
  if (lacking.length === 0) return true;
  const advice = "Give it to `wakeless delete` with -f FILE, or leave the artifacts behind with --force";
  throw new Error(`deleting its artifacts needs the Secret ${lacking.join(", ")}. ${advice}`);
}

/** The run's folder of artifacts goes with it, and a live run may have had some of them from a cache. */
async function refuseIfLent(entry: RunEntry): Promise<void> {
  const { metadata, status } = (await readRun(entry)) ?? {};
  // The collection of its artifacts waits for such a run by itself.
  if (!metadata || Object.values(status?.ledger ?? {}).some((owed) => owed.kind === "Artifact" && !isClosed(owed)))
    return;
  const { uid } = metadata;
  const isBorrowing = ({ memoizationStatus, outputs }: NodeStatus): boolean =>
    Boolean(memoizationStatus?.hit && outputs?.artifacts?.some(({ s3 }) => s3?.key?.startsWith(`${uid}/`)));
  for (const other of (await listHome(homeOf(entry), ({ id, ending }) => !ending && id !== entry.id)).runs) {
    const run = await readRun(other).catch(() => undefined);
    if (!Object.values(run?.status?.nodes ?? {}).some(isBorrowing)) continue;
    throw new Error(`the run ${other.name} has taken its artifacts from a cache. Let that one end, or use --force`);
  }
}

async function settleAndDelete(entry: RunEntry, ownership: Ownership, means: Means): Promise<void> {
  const store = await LocalRunStore.open(journalPathOf(entry));
  if (store === undefined) return discardRun(entry);
  try {
    await unmarkEnded(entry);
    await store.delete();
    await reapRun(workFolderOf(entry));
    await finishRun({ ...entry, ending: undefined }, ownership, store, means, true);
  } finally {
    await store.close();
  }
}

/** Resolves to false if the run has an owner, or is gone. */
export async function removeRun(entry: RunEntry, means: Means): Promise<boolean> {
  await checkFormat(journalPathOf(entry));
  let ownership: Ownership | undefined;
  try {
    ownership = await Ownership.claim(entry.folder);
    if (ownership === undefined) return false;
    const isInDebt = await hasDebts(entry, means);
    await refuseIfLent(entry);
    await (isInDebt ? settleAndDelete(entry, ownership, means) : discardRun(entry));
    return true;
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    // The next try makes its own claim, which ours would block.
    ownership?.release();
    if (!(await hasDebts(entry, means))) return await discardUnownedRun(entry);
    const advice = "Make room, or use --force, which leaves behind all that is not in the run's own folder";
    throw new Error(`the disk is too full to record what is deleted. ${advice}`, { cause: error });
  } finally {
    ownership?.release();
  }
}

/** The same, whatever that leaves behind. */
export async function forceRemoval(entry: RunEntry, onLeft: (what: string) => void): Promise<boolean> {
  const owed = openTeardownsIn((await readRun(entry).catch(() => undefined))?.status?.ledger);
  const isRemoved = await discardUnownedRun(entry, onLeft);
  if (isRemoved && owed.length > 0)
    onLeft(`what these steps made is never torn down: ${listSome(owed, ({ name }) => name, ", ")}`);
  return isRemoved;
}
