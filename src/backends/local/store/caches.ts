// Memoized outputs. Each key has a file of its own, so that commands which write at the same time lose nothing.
// The modification time of a cache's folder is when a run last used the cache.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, rm, rmdir, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import type { CacheEntry } from "../../../model/effects.ts";
import { valuesSchema } from "../../../model/run/node-schema.ts";
import { ignoring } from "../../../util/errors.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { replaceFile } from "../json-lines.ts";
import { artifactFolderOf } from "../kubelet/artifact-folder.ts";
import { unlessMissing } from "../system-error.ts";

/** A run reads the whole of a cache. */
const MAX_CACHE_BYTES = 16 * 1024 * 1024;

/** Longer than runs are kept by default: a cache is small, and what it saves may be hours. */
const MIN_IDLE_MS = 30 * 86_400_000;
/** The home may hold other people's things, so only these names are ever removed. */
const FOLDER_NAME = /.%40./;
const FILE_NAME = /^[0-9a-f]{64}\.json(?:\..+\.draft)?$/;

const fileSchema = z.object({ key: z.string(), value: z.string() });
const valueSchema = z.object({ outputs: valuesSchema.nullish() });

/** A run's artifacts go with it, and an entry that names them is then of no use. */
function hasLostArtifacts(home: string, value: string): boolean {
  return (parseJsonAs(valueSchema, value)?.outputs?.artifacts ?? []).some(
    ({ s3 }) => s3?.key !== undefined && !s3.bucket && !existsSync(join(artifactFolderOf(home), s3.key)),
  );
}

async function filesNewestFirst(folder: string): Promise<{ path: string; size: number }[]> {
  const names = ((await unlessMissing(readdir(folder))) ?? []).filter((name) => name.endsWith(".json"));
  const files = await Promise.all(
    names.map(async (name) => {
      const path = join(folder, name);
      const { size = 0, mtimeMs = 0 } = (await unlessMissing(stat(path))) ?? {};
      return { path, size, mtimeMs };
    }),
  );
  return files.sort((a, b) => b.mtimeMs - a.mtimeMs);
}

/** Pairs of key and value. Entries that are of no use, or are the oldest of a full cache, are removed. */
export async function readCache(home: string, namespace: string, cache: string): Promise<[string, string][]> {
  const folder = cacheFolderOf(home, namespace, cache);
  const now = new Date();
  await unlessMissing(utimes(folder, now, now));
  const entries: [string, string][] = [];
  let totalBytes = 0;
  for (const { path, size } of await filesNewestFirst(folder)) {
    totalBytes += size;
    const text = totalBytes > MAX_CACHE_BYTES ? undefined : await unlessMissing(readFile(path, "utf8"));
    const entry = parseJsonAs(fileSchema, text);
    if (entry && !hasLostArtifacts(home, entry.value)) entries.push([entry.key, entry.value]);
    else await rm(path, { force: true });
  }
  return entries;
}

export async function writeCacheEntry(
  home: string,
  { namespace, cache, key, value, replaces }: CacheEntry,
): Promise<void> {
  const folder = cacheFolderOf(home, namespace, cache);
  // Keys that differ only in case must not share a file on macOS.
  const path = join(folder, `${createHash("sha256").update(key).digest("hex")}.json`);
  // A file's time is that of its last hit, which can be noted without the risk of undoing another command's write.
  if (replaces !== undefined) return unlessMissing(utimes(path, new Date(), new Date()));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await replaceFile(path, { key, value });
}

/** Names are the manifest's, so no character of theirs may mean anything in a path. */
export function cacheFolderOf(home: string, namespace: string, cache: string): string {
  return join(home, "caches", encodeURIComponent(`${cache}@${namespace}`));
}

async function removeCache(folder: string): Promise<void> {
  for (const name of await readdir(folder)) if (FILE_NAME.test(name)) await rm(join(folder, name), { force: true });
  await rmdir(folder).catch(ignoring("ENOTEMPTY"));
}

/** A cache lasts at least as long as the runs that used it. */
export async function removeIdleCaches(home: string, retentionMs: number): Promise<void> {
  const idleSinceMs = Date.now() - Math.max(MIN_IDLE_MS, retentionMs);
  for (const name of (await unlessMissing(readdir(join(home, "caches")))) ?? []) {
    const folder = join(home, "caches", name);
    const stats = FOLDER_NAME.test(name) ? await unlessMissing(lstat(folder)) : undefined;
    if (stats?.isDirectory() && stats.mtimeMs < idleSinceMs) await unlessMissing(removeCache(folder));
  }
}
