// Finds a step's file or folder after its mounts have gone. A folder with mounts in it has to be put together again.
import { constants } from "node:fs";
import { chmod, copyFile, link, lstat, mkdir, readdir, readlink, rmdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../paths.ts";
import type { SandboxRoot } from "./root.ts";

export async function gather(
  root: SandboxRoot,
  path: string,
  spare: string,
  abort: AbortSignal,
): Promise<string | undefined> {
  const found = root.find(path);
  if (found === undefined) return undefined;
  const resolved = root.resolve(path);
  if (!root.binds.some(({ target }) => target !== resolved && isWithin(target, resolved))) return found;
  await copy(root, resolved, spare, abort);
  return spare;
}

async function copy(root: SandboxRoot, path: string, destination: string, abort: AbortSignal): Promise<void> {
  abort.throwIfAborted();
  const source = root.locate(path);
  const stats = await lstat(source);
  if (stats.isSymbolicLink()) await symlink(await readlink(source), destination);
  if (stats.isFile())
    await link(source, destination).catch(() => copyFile(source, destination, constants.COPYFILE_FICLONE));
  if (!stats.isDirectory()) return;
  await mkdir(destination);
  for (const name of await readdir(source)) {
    const [inner, place] = [join(path, name), join(destination, name)];
    // A toolchain under /tmp or the home folder is no part of the step's work, nor are the folders that only lead to it.
    const toolchains = root.binds.filter(({ owner, target }) => owner === "toolchain" && isWithin(target, inner));
    if (toolchains.some(({ target }) => target === inner)) continue;
    await copy(root, inner, place, abort);
    if (toolchains.length > 0 && (await readdir(place)).length === 0) await rmdir(place);
  }
  await chmod(destination, stats.mode);
}
