// Moving a fetched artifact to its path, where a step may have left anything, links included.
import { chmod, lstat, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { unlessAbsent } from "./errors.ts";
import { walk } from "./tree.ts";

export async function isFolder(path: string): Promise<boolean> {
  return (await unlessAbsent(lstat(path)))?.isDirectory() ?? false;
}

/** Two folders are merged. Anything else is replaced, and a link is never followed. */
export async function moveOver(source: string, destination: string): Promise<void> {
  if (!(await isFolder(destination))) {
    await rm(destination, { force: true });
    return rename(source, destination);
  }
  if (!(await isFolder(source))) throw new Error("a folder is in the way of one of its files");
  for (const name of await readdir(source)) await moveOver(join(source, name), join(destination, name));
}

/** Of all that is beneath `folder`, but for links, which have none. */
export async function changeModesBeneath(folder: string, modeFor: (mode: number) => number): Promise<void> {
  const changes: [string, number][] = [];
  for await (const { path, name, stats } of walk(folder)) {
    if (name !== "" && !stats.isSymbolicLink()) changes.push([path, modeFor(stats.mode & 0o777)]);
  }
  // The new mode of a folder may shut its owner out.
  for (const [path, mode] of changes.reverse()) await chmod(path, mode);
}
