// Memoized outputs, one file for each key, so that commands which write at the same time lose nothing of each other's.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { CacheEntry } from "../../engine/outside/requests.ts";
import { valuesSchema } from "../../engine/status/stored-run.ts";
import { artifactFolderOf } from "../kubelet/artifact-folder.ts";
import { unlessMissing } from "../system-error.ts";
import { parseJson, replaceFile } from "./json-file.ts";

const fileSchema = z.object({ key: z.string(), value: z.string() });
const valueSchema = z.object({ outputs: valuesSchema.nullish() });

/** Names are the manifest's, so no character of theirs may mean anything in a path. */
function folderOf(home: string, namespace: string, cache: string): string {
  return join(home, "caches", encodeURIComponent(`${cache}@${namespace}`));
}

/** A run's artifacts go with it, and an entry that names them is then of no use. */
function hasLostArtifacts(home: string, value: string): boolean {
  return (parseJson(valueSchema, value)?.outputs?.artifacts ?? []).some(
    ({ s3 }) => s3?.key !== undefined && !s3.bucket && !existsSync(join(artifactFolderOf(home), s3.key)),
  );
}

/** Pairs of key and value. */
export async function readCache(home: string, namespace: string, cache: string): Promise<[string, string][]> {
  const folder = folderOf(home, namespace, cache);
  const entries: [string, string][] = [];
  for (const name of (await unlessMissing(readdir(folder))) ?? []) {
    if (!name.endsWith(".json")) continue;
    const entry = parseJson(fileSchema, await unlessMissing(readFile(join(folder, name), "utf8")));
    if (entry && !hasLostArtifacts(home, entry.value)) entries.push([entry.key, entry.value]);
    else await rm(join(folder, name), { force: true });
  }
  return entries;
}

export async function writeCacheEntry(home: string, { namespace, cache, key, value }: CacheEntry): Promise<void> {
  const folder = folderOf(home, namespace, cache);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  // Keys that differ only in case must not share a file on macOS.
  await replaceFile(join(folder, `${createHash("sha256").update(key).digest("hex")}.json`), { key, value });
}
