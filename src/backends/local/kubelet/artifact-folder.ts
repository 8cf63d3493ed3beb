// The default artifact store of local runs. What is under a run's UID goes with that run. Other keys are shared, and
// stay.
import { existsSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../system-error.ts";
import { isObjectName, RunFolders } from "./folders.ts";
import { removeFolder } from "./remove-folder.ts";

export function artifactFolderOf(home: string): string {
  return join(home, "artifacts");
}

/** A run's journal is the first thing to be discarded, so its UID is kept beside what goes last. */
export function noteArtifactOwner(folders: RunFolders, uid: string): void {
  // Writing it again on a full disk would empty it.
  if (!existsSync(folders.uid)) writeFileSync(folders.uid, uid, { mode: 0o600 });
}

export async function ownArtifactFolder(runFolder: string, artifactFolder: string): Promise<string | undefined> {
  const uid = await unlessMissing(readFile(new RunFolders(runFolder).uid, "utf8"));
  return uid !== undefined && isObjectName(uid) ? join(artifactFolder, uid) : undefined;
}

export async function removeOwnArtifacts(runFolder: string, artifactFolder: string): Promise<void> {
  const folder = await ownArtifactFolder(runFolder, artifactFolder);
  if (folder !== undefined) await removeFolder(folder);
}
