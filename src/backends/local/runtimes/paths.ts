import { lstatSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { isWithin } from "../../../locations/names.ts";
import type { Mount } from "./runtime.ts";

export { isWithin };

const MAX_LINKS = 40;

/**
 * Follows the links in one of a step's paths as its kernel would, so that none leads out of the step's own file system.
 * `locate` says where a path with no link in it is on this machine, if anywhere. The end of the path need not exist.
 */
export function resolveInside(path: string, locate: (path: string) => string | undefined): string {
  const remaining = path.split("/");
  let resolved = "/";
  let links = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    const next = join(resolved, name);
    const file = locate(next);
    if (file === undefined || !lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) {
      resolved = next;
      continue;
    }
    links += 1;
    if (links > MAX_LINKS) throw new Error(`${path}: too many levels of symbolic links`);
    const destination = readlinkSync(file);
    if (destination.startsWith("/")) resolved = "/";
    remaining.unshift(...destination.split("/"));
  }
  return resolved;
}

/** Where a step's path with no link in it is on this machine, if one of the mounts holds it. Outer mounts come first. */
export function placeInMounts(path: string, mounts: readonly Mount[]): string | undefined {
  const mount = mounts.findLast(({ target }) => isWithin(path, target));
  return mount && join(mount.source, path.slice(mount.target.length));
}
