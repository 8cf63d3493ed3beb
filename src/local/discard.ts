// Removes a local run with all that it retains, as the garbage collector does on a cluster.
import { rm } from "node:fs/promises";
import { artifactFolderOf, removeOwnArtifacts } from "./kubelet/artifact-folder.ts";
import { reapRun } from "./kubelet/reap.ts";
import { removeFolder } from "./kubelet/remove.ts";
import { homeOf, journalPathOf, removeEntry, type RunEntry, unmarkEnded, workFolderOf } from "./store/home.ts";
import { checkFormat } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";

/** The caller owns the run. Once the journal is gone, every later command carries on where this one fails. */
export async function discardRun(entry: RunEntry): Promise<void> {
  await unmarkEnded(entry);
  await rm(journalPathOf(entry), { force: true });
  await reapRun(workFolderOf(entry));
  await removeOwnArtifacts(workFolderOf(entry), artifactFolderOf(homeOf(entry)));
  await removeFolder(workFolderOf(entry));
  await removeEntry(entry);
}

/** Resolves to false if the run has an owner, or is gone. */
export async function discardUnownedRun(entry: RunEntry): Promise<boolean> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder);
  if (ownership === undefined) return false;
  await discardRun(entry).finally(() => ownership.release());
  return true;
}
