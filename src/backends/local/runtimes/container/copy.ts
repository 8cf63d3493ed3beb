// Copies files out of a stopped container. It goes through the engine, which can read what we may not.
import { randomUUID } from "node:crypto";
import {
  accessSync,
  constants,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { copyFile, open } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { ByteReader } from "../../../../locations/archives/byte-reader.ts";
import { Extraction } from "../../../../locations/archives/extraction.ts";
import { unpackTar } from "../../../../locations/archives/tar.ts";
import { isWithin } from "../../../../locations/files.ts";
import { type CapturedFile, capturedText, MAX_FILE_BYTES } from "../../../../model/children/capture.ts";
import { catching, orUndefined } from "../../../../util/errors.ts";
import type { Mount } from "../runtime.ts";
import { placeInMounts, resolveInside } from "../step-files.ts";
import type { Tracker } from "../tracker.ts";
import type { Engine } from "./engine.ts";

const BLOCK_BYTES = 512;
/** Room for the largest file and for the extended headers before it. */
const MAX_ARCHIVE_BYTES = MAX_FILE_BYTES + 64 * 1024;
const EXTENDED_HEADER_TYPES = ["x", "g", "L", "K"];
const FILE_TYPES = ["0", "\0"];

/** Podman looks for the end of a link in a volume only within that volume, so we follow those links ourselves. */
export function throughVolumes(path: string, mounts: readonly Mount[]): string {
  // The engine may be able to read what we cannot.
  return orUndefined(() => resolveInside(path, (resolved) => placeInMounts(resolved, mounts))) ?? path;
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

function copyArguments(engine: Engine, from: string): string[] {
  // Podman follows a link unasked, and has no such flag.
  return ["cp", ...(engine.command === "docker" ? ["--follow-link"] : []), from, "-"];
}

function isAnswering(engine: Engine, container: string): Promise<boolean> {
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
    await engine.call(copyArguments(engine, `${container}:${path}`), { onOutput });
  } catch (error) {
    // A missing file may stand for a default value, so a failing engine must not pass for one.
    if (!(await isAnswering(engine, container))) throw error;
    return { problem: "unreadable" };
  }
  return firstFileOf(Buffer.concat(chunks));
}

/** The engine sends a tar archive, of which only the first entry matters. */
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

interface Source {
  readonly engine: Engine;
  readonly container: string;
  readonly mounts: readonly Mount[];
  readonly tracker: Tracker;
}

/** As a tar archive. Docker's client would unpack it as this user, and then could not fill a folder that is read-only. */
async function receive(
  engine: Engine,
  from: string,
  fd: number,
  options: { abort: AbortSignal; tracker: Tracker },
): Promise<void> {
  let written: unknown;
  const onOutput = (chunk: Buffer): boolean =>
    (written = catching(Error, () => writeFileSync(fd, chunk))) === undefined;
  await engine.call(copyArguments(engine, from), { ...options, onOutput, timeoutMs: "none" });
  if (written instanceof Error) throw written;
}

/** Copies a file or a folder. Resolves to where the copy is, or to undefined if nothing is at the path. */
export async function copyTree(
  { engine, container, mounts, tracker }: Source,
  path: string,
  destination: string,
  abort: AbortSignal,
): Promise<string | undefined> {
  const copy = async (from: string, to: string): Promise<void> => {
    const file = mountedFileAt(from, mounts);
    if (file !== undefined) return copyFile(file, to, constants.COPYFILE_FICLONE);
    const wrapper = `${destination}-${randomUUID()}`;
    const archive = await open(`${wrapper}.tar`, "wx+");
    // Its content lasts until it is closed.
    rmSync(`${wrapper}.tar`);
    try {
      await receive(engine, `${container}:${from}`, archive.fd, { abort, tracker });
      const content = new ByteReader(archive.createReadStream({ start: 0, autoClose: false }));
      // Podman gives the top of a volume no name.
      const isNameless = (await content.peek(2)).toString() === "/\0";
      mkdirSync(wrapper);
      await unpackTar(content, new Extraction(wrapper));
      renameSync(isNameless ? wrapper : join(wrapper, readdirSync(wrapper)[0] ?? ""), to);
    } finally {
      await archive.close();
    }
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
