// Safe handling of files that a step or an archive has named. No link is ever followed, since it would be resolved
// outside the step.
import { constants, type Stats } from "node:fs";
import { lstat, mkdtemp, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { ignoring } from "../util/errors.ts";

/** Each read is a trip to another thread. */
const READ_BYTES = 1024 * 1024;

/** The parts of a name from an archive or a store, none of which leads upwards. A leading slash is dropped, as by tar. */
export function partsOf(name: string): string[] {
  const parts = name.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..") || name.includes("\0")) {
    throw new Error(`${JSON.stringify(name)} would lead outside its folder`);
  }
  return parts;
}

/** Both are absolute and normal. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

export interface TreeEntry {
  readonly path: string;
  /** From the top of the tree, for which it is empty. */
  readonly name: string;
  readonly stats: Stats;
}

/** Files, folders and links, each folder before what it holds. Sockets, pipes and devices hold nothing to keep. */
export async function* walk(path: string, name = ""): AsyncGenerator<TreeEntry> {
  const stats = await lstat(path);
  if (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink()) yield { path, name, stats };
  if (!stats.isDirectory()) return;
  for (const child of (await readdir(path)).sort()) yield* walk(join(path, child), join(name, child));
}

export async function sizeOfTree(path: string): Promise<number> {
  let bytes = 0;
  for await (const { stats } of walk(path)) bytes += stats.size;
  return bytes;
}

export function byteStream(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Readable {
  return Readable.from(chunks, { objectMode: false });
}

/** Exactly the bytes that `stats` counted, from the very file that it describes. */
export async function* contentOf(
  { path, name, stats }: TreeEntry,
  { reusesBuffer = false } = {},
): AsyncGenerator<Buffer> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const { ino, dev } = await file.stat();
    let bytes = 0;
    let buffer: Buffer | undefined;
    while (ino === stats.ino && dev === stats.dev && bytes < stats.size) {
      const length = Math.min(READ_BYTES, stats.size - bytes);
      buffer = (reusesBuffer && buffer) || Buffer.allocUnsafe(length);
      const { bytesRead } = await file.read(buffer, 0, length, bytes);
      if (bytesRead === 0) break;
      bytes += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
    if (bytes !== stats.size) throw new Error(`${name || "the file"} changed while it was being read`);
  } finally {
    await file.close();
  }
}

/** Lends a new folder in `parent` that only this user can enter. */
export async function withScratch<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(parent, ".wakeless-"));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Resolves to undefined if nothing is at the path that the call names. */
export function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch(ignoring("ENOENT", "ENOTDIR"));
}
