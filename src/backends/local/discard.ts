// Removes a local run with all that it retains, as the garbage collector does on a cluster.
import { rm } from "node:fs/promises";
import { homeOf, journalPathOf, removeEntry, type RunEntry, unmarkEnded, workFolderOf } from "./home.ts";
import { artifactFolderOf, removeOwnArtifacts } from "./kubelet/artifact-folder.ts";
import { ContainersLeftError, reapRun } from "./kubelet/reap.ts";
import { removeFolder } from "./kubelet/remove-folder.ts";
import { checkFormat } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { removeSetup } from "./store/setup.ts";
import { isDiskFull } from "./system-error.ts";

async function forget(entry: RunEntry): Promise<void> {
  await unmarkEnded(entry);
  await rm(journalPathOf(entry), { force: true });
  await removeSetup(entry);
}

/** Hears of containers that could not be removed. Without one, the run stays for as long as they do. */
type OnLeft = (what: string) => void;

/** The caller owns the run. Once the journal is gone, every later command carries on where this one fails. */
export async function discardRun(entry: RunEntry, onLeft?: OnLeft): Promise<void> {
  await reapRun(workFolderOf(entry)).catch((error: unknown) => {
    if (!(error instanceof ContainersLeftError)) throw error;
    if (onLeft) return onLeft(error.message);
    throw new Error(`${error.message}. \`wakeless delete --force\` leaves them behind`, { cause: error });
  });
  await forget(entry);
  await removeOwnArtifacts(workFolderOf(entry), artifactFolderOf(homeOf(entry)));
  await removeFolder(workFolderOf(entry));
  await removeEntry(entry);
}

/** Resolves to false if the run has an owner, or is gone. */
export async function discardUnownedRun(entry: RunEntry, onLeft?: OnLeft): Promise<boolean> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder).catch(async (error: unknown) => {
    if (!isDiskFull(error)) throw error;
    // It has no owner, and nobody can become one until some of its files have gone.
    await forget(entry);
    return Ownership.claim(entry.folder);
  });
  if (ownership === undefined) return false;
  await discardRun(entry, onLeft).finally(() => ownership.release());
  return true;
}
