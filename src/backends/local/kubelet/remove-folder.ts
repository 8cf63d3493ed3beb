import { lstatSync, rmdirSync } from "node:fs";
import { chmod, lstat, readdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { hasCode, messageOf } from "../../../util/errors.ts";
import { Engine, engineAddress, TOOL_IMAGE } from "../runtimes/container/engine.ts";

/**
 * Removes a folder that steps have written to, and never follows a link out of it. Steps leave read-only folders (Go's
 * module cache), and containers leave files of other users, which only a container engine can remove.
 */
export async function removeFolder(path: string): Promise<void> {
  const folder = resolve(path);
  const remedies = [openUp, emptyWithPodman, emptyWithDocker];
  for (;;) {
    try {
      if (!removeIfEmpty(folder)) await rm(folder, { recursive: true, force: true, maxRetries: 2 });
      return;
    } catch (error) {
      const remedy = hasCode(error, "EACCES", "EPERM") ? remedies.shift() : undefined;
      if (remedy === undefined) throw new Error(`cannot remove ${folder}: ${messageOf(error)}`, { cause: error });
      // The next round shows whether it helped.
      await remedy(folder).catch(() => undefined);
    }
  }
}

/** Most were never made, or are empty, and are not worth a turn of the thread pool. */
function removeIfEmpty(folder: string): boolean {
  try {
    if (lstatSync(folder, { throwIfNoEntry: false })) rmdirSync(folder);
    return true;
  } catch {
    return false;
  }
}

async function openUp(folder: string): Promise<void> {
  if (!(await lstat(folder)).isDirectory()) return;
  await chmod(folder, 0o700);
  const entries = await readdir(folder, { withFileTypes: true });
  await Promise.allSettled(
    entries.filter((entry) => entry.isDirectory()).map(({ name }) => openUp(join(folder, name))),
  );
}

async function emptyWithPodman(folder: string): Promise<void> {
  await new Engine("podman", engineAddress()).call(["unshare", "rm", "-rf", "--", folder]);
}

async function emptyWithDocker(folder: string): Promise<void> {
  // The engine would follow a link, and would misread a colon.
  if (!(await lstat(folder)).isDirectory() || folder.includes(":")) return;
  const flags = ["--rm", "--network=none", `--volume=${folder}:/leftovers`];
  const command = ["find", "/leftovers", "-mindepth", "1", "-delete"];
  await new Engine("docker", engineAddress()).call(["run", ...flags, TOOL_IMAGE, ...command]);
}
