// Where memoization caches are kept, and for how long. A folder's time of change is when a run last used its cache.
import { lstat, readdir, rm, rmdir, utimes } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../../../util/errors.ts";
import { unlessMissing } from "../system-error.ts";

/** Longer than runs are kept by default: a cache is small, and what it saves may be hours. */
const MIN_IDLE_MS = 30 * 86_400_000;
/** The home may hold other people's things, so only these names are ever removed. */
const FOLDER_NAME = /.%40./;
const FILE_NAME = /^[0-9a-f]{64}\.json(?:\..+\.draft)?$/;

/** Names are the manifest's, so no character of theirs may mean anything in a path. */
export function cacheFolderOf(home: string, namespace: string, cache: string): string {
  return join(home, "caches", encodeURIComponent(`${cache}@${namespace}`));
}

export async function noteCacheUse(folder: string): Promise<void> {
  const now = new Date();
  await unlessMissing(utimes(folder, now, now));
}

async function removeCache(folder: string): Promise<void> {
  for (const name of await readdir(folder)) if (FILE_NAME.test(name)) await rm(join(folder, name), { force: true });
  await rmdir(folder).catch((error: unknown) => {
    if (!hasCode(error, "ENOTEMPTY")) throw error;
  });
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
