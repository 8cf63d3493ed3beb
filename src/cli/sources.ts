// Finds and reads the files that a command is given.
import { createReadStream } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Source } from "../model/input/documents.ts";
import { MAX_FILE_BYTES } from "../model/manifest/limits.ts";
import { UsageError } from "../model/service-errors.ts";
import { codeOf, messageOf } from "../util/errors.ts";

export const STANDARD_INPUT = "-";
const MANIFEST_NAME = /\.(ya?ml|json)$/i;

const READ_FAILURES = new Map([
  ["ENOENT", "there is no such file"],
  ["ENOTDIR", "there is no such file"],
  ["EISDIR", "it is a folder"],
  ["EACCES", "permission is denied"],
]);

function unreadable(path: string, error: unknown): UsageError {
  const reason = /^https?:\/\//.test(path)
    ? "addresses are not fetched. Download it, or pipe it in and give - as the file"
    : (READ_FAILURES.get(codeOf(error) ?? "") ?? messageOf(error));
  return new UsageError(`cannot read ${path}: ${reason}`, { cause: error });
}

export function checkStandardInputOnce(paths: readonly (string | undefined)[]): void {
  if (paths.filter((path) => path === STANDARD_INPUT).length > 1) {
    throw new UsageError("standard input (-) can be read only once");
  }
}

/** Stops just past the limit, which is enough for the reader to refuse it. */
async function readUpToLimit(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_FILE_BYTES) break;
  }
  return Buffer.concat(chunks);
}

export async function readSource(path: string): Promise<Source> {
  try {
    if (path === STANDARD_INPUT) return { name: "<stdin>", bytes: await readUpToLimit(process.stdin) };
    // A stream is slow to set up, and is needed only where the size is unknown or too large.
    const stats = await stat(path);
    const isSmall = stats.isFile() && stats.size > 0 && stats.size <= MAX_FILE_BYTES;
    return { name: path, bytes: await (isSmall ? readFile(path) : readUpToLimit(createReadStream(path))) };
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Hidden entries and `node_modules` are other tools' business. Links to folders could loop, and are not followed. */
async function manifestsIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const found: string[] = [];
  for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) found.push(...(await manifestsIn(path)));
    else if (MANIFEST_NAME.test(entry.name) && (entry.isFile() || entry.isSymbolicLink())) found.push(path);
  }
  return found;
}

/** The path itself, or for a folder the manifests beneath it. */
export async function expandPath(path: string): Promise<string[]> {
  let files = [path];
  try {
    if (path !== STANDARD_INPUT && (await stat(path)).isDirectory()) files = await manifestsIn(path);
  } catch (error) {
    throw unreadable(path, error);
  }
  if (files.length === 0) throw new UsageError(`${path} holds no .yaml, .yml or .json file`);
  return files;
}
