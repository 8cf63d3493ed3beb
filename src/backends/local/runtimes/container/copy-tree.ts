// Copies a file or folder out of a stopped container. The engine can read what its users wrote, and we may not.
import { randomUUID } from "node:crypto";
import { constants, lstatSync, mkdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { isWithin, resolveInside } from "../paths.ts";
import type { Mount } from "../runtime.ts";
import type { Traces } from "../traces.ts";
import { copyArguments, existsIn, isAnswering, mountedFileAt } from "./copy-out.ts";
import type { Engine } from "./engine.ts";

interface Source {
  readonly engine: Engine;
  readonly container: string;
  readonly mounts: readonly Mount[];
  readonly traces: Traces;
}

/** Resolves to where the copy is, or to undefined if nothing is at the path. */
export async function copyTree(
  { engine, container, mounts, traces }: Source,
  path: string,
  destination: string,
  abort: AbortSignal,
): Promise<string | undefined> {
  const copy = async (from: string, to: string): Promise<void> => {
    const file = mountedFileAt(from, mounts);
    if (file !== undefined) return copyFile(file, to, constants.COPYFILE_FICLONE);
    const wrapper = `${destination}-${randomUUID()}`;
    const item = join(wrapper, randomUUID());
    mkdirSync(wrapper);
    await engine.call(copyArguments(engine, `${container}:${from}`, item), { abort, traces, timeoutMs: "none" });
    // Of the top of a volume, Podman 4 puts the entries beside the name that it is given.
    renameSync(lstatSync(item, { throwIfNoEntry: false }) ? item : wrapper, to);
  };
  try {
    await copy(path, destination);
  } catch (error) {
    if (abort.aborted || (await existsIn(engine, container, path))) throw error;
    // An artifact may be optional, so a failing engine must not pass for a missing file.
    if (!(await isAnswering(engine, container))) throw error;
    return undefined;
  }
  if (!lstatSync(destination).isDirectory()) return destination;

  // Podman leaves out what is mounted inside a folder.
  const top = realpathSync(destination);
  for (const { target } of mounts.filter((mount) => mount.target !== path && isWithin(mount.target, path))) {
    const inner = `/${relative(path, target)}`;
    // Behind a link, the mount is somewhere else.
    if (resolveInside(inner, (resolved) => join(top, resolved)) !== inner) continue;
    const place = join(top, inner);
    rmSync(place, { recursive: true, force: true });
    mkdirSync(dirname(place), { recursive: true });
    await copy(target, place);
  }
  return destination;
}
