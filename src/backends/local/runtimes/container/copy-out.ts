// Reads one file out of a stopped container. The engine sends a tar archive, of which only the first entry matters.
import { accessSync, constants, lstatSync } from "node:fs";
import { type CapturedFile, capturedText, MAX_FILE_BYTES } from "../../../../model/children/capture.ts";
import { placeInMounts, resolveInside } from "../paths.ts";
import type { Mount } from "../runtime.ts";
import type { Engine } from "./engine.ts";

const BLOCK_BYTES = 512;
/** Room for the largest file and for the extended headers before it. */
const MAX_ARCHIVE_BYTES = MAX_FILE_BYTES + 64 * 1024;
const EXTENDED_HEADER_TYPES = ["x", "g", "L", "K"];
const FILE_TYPES = ["0", "\0"];

/** Podman looks for the end of a link in a volume only within that volume, so we follow those links ourselves. */
export function throughVolumes(path: string, mounts: readonly Mount[]): string {
  try {
    return resolveInside(path, (resolved) => placeInMounts(resolved, mounts));
  } catch {
    // The engine may be able to read what we cannot.
    return path;
  }
}

/** Podman cannot copy a file that is itself a mount, as an input artifact is. This is where we can read it instead. */
export function mountedFileAt(path: string, mounts: readonly Mount[]): string | undefined {
  const source = mounts.findLast(({ target }) => target === path)?.source;
  if (source === undefined) return undefined;
  try {
    accessSync(source, constants.R_OK);
    return lstatSync(source).isFile() ? source : undefined;
  } catch {
    return undefined;
  }
}

export function copyArguments(engine: Engine, from: string, to: string): string[] {
  // Podman follows a link unasked, and has no such flag.
  return ["cp", ...(engine.command === "docker" ? ["--follow-link"] : []), from, to];
}

export function isAnswering(engine: Engine, container: string): Promise<boolean> {
  return engine.call(["container", "inspect", "--format", "{{.Id}}", container]).then(
    () => true,
    () => false,
  );
}

export function existsIn(engine: Engine, container: string, path: string): Promise<boolean> {
  return engine.call(["cp", `${container}:${path}`, "-"], { onOutput: () => false }).then(
    () => true,
    () => false,
  );
}

export async function copyOut(engine: Engine, container: string, path: string): Promise<CapturedFile> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  const onOutput = (chunk: Buffer): boolean => {
    chunks.push(chunk);
    bytes += chunk.length;
    return bytes <= MAX_ARCHIVE_BYTES;
  };
  try {
    await engine.call(copyArguments(engine, `${container}:${path}`, "-"), { onOutput });
  } catch (error) {
    // A missing file may stand for a default value, so a failing engine must not pass for one.
    if (!(await isAnswering(engine, container))) throw error;
    return { problem: "unreadable" };
  }
  return firstFileOf(Buffer.concat(chunks));
}

function firstFileOf(archive: Buffer): CapturedFile {
  for (let header = 0; header + BLOCK_BYTES <= archive.length;) {
    const size = Number.parseInt(archive.toString("latin1", header + 124, header + 136), 8);
    const type = archive.toString("latin1", header + 156, header + 157);
    const start = header + BLOCK_BYTES;
    if (EXTENDED_HEADER_TYPES.includes(type)) {
      header = start + Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
      continue;
    }
    if (!FILE_TYPES.includes(type) || archive[header] === 0) break;
    // A size that is too large for octal digits does not parse.
    if (!(size <= MAX_FILE_BYTES)) return { problem: "too-large" };
    if (start + size <= archive.length) return capturedText(archive.subarray(start, start + size));
    break;
  }
  return { problem: "unreadable" };
}
