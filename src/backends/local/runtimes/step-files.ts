// Finds and reads a step's files from outside the step.
import { constants, lstatSync, readlinkSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../../../locations/files.ts";
import { type CapturedFile, capturedText, MAX_FILE_BYTES } from "../../../model/children/capture.ts";
import type { Mount } from "./runtime.ts";

const MAX_TERMINATION_MESSAGE_BYTES = 4096;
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

/** The last `maxBytes` of a regular file, and its whole size. Undefined for anything else. */
export async function readEnd(path: string, maxBytes: number): Promise<{ end: Buffer; size: number } | undefined> {
  try {
    // Opening a named pipe would otherwise wait for a writer.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = await file.stat();
      if (!stats.isFile()) return undefined;
      const length = Math.min(stats.size, maxBytes);
      const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, stats.size - length);
      return { end: buffer.subarray(0, bytesRead), size: stats.size };
    } finally {
      await file.close();
    }
  } catch {
    return undefined;
  }
}

export async function readOutputFile(path: string | undefined): Promise<CapturedFile> {
  const file = path === undefined ? undefined : await readEnd(path, MAX_FILE_BYTES);
  if (file === undefined) return { problem: "unreadable" };
  return file.size > MAX_FILE_BYTES ? { problem: "too-large" } : capturedText(file.end);
}

export async function readTerminationMessage(path: string | undefined): Promise<string | undefined> {
  const file = path === undefined ? undefined : await readEnd(path, MAX_TERMINATION_MESSAGE_BYTES);
  return file?.size ? file.end.toString() : undefined;
}
