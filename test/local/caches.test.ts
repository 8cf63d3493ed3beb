import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { cacheFolderOf, readCache, writeCacheEntry } from "../../src/backends/local/store/caches.ts";
import { anyCommand } from "../cli/local-runs.ts";
import { temporaryFolder } from "../support/cli.ts";

function age(path: string, days: number) {
  const then = new Date(Date.now() - days * 86_400_000);
  utimesSync(path, then, then);
}

it("a cache goes once no run has used it for 30 days, unless runs are kept for longer", async () => {
  const home = temporaryFolder();
  for (const [cache, days] of Object.entries({ idle: 31, read: 31, recent: 29 })) {
    await writeCacheEntry(home, { namespace: "default", cache, key: "k", value: "{}" });
    age(cacheFolderOf(home, "default", cache), days);
  }
  await readCache(home, "default", "read");
  const foreign = join(home, "caches", "not%40ours");
  mkdirSync(foreign);
  writeFileSync(join(foreign, "notes.json"), "");
  age(foreign, 31);

  await anyCommand(home, { WAKELESS_RETAIN: "forever" });
  expect(readdirSync(join(home, "caches"))).toHaveLength(4);
  await anyCommand(home);
  expect(readdirSync(join(home, "caches")).sort()).toEqual(["not%40ours", "read%40default", "recent%40default"]);
});

it("a full cache loses its oldest entries", async () => {
  const home = temporaryFolder();
  const folder = cacheFolderOf(home, "default", "wide");
  const write = (key: string) =>
    writeCacheEntry(home, { namespace: "default", cache: "wide", key, value: "x".repeat(6_000_000) });
  await write("oldest");
  age(join(folder, readdirSync(folder)[0]), 1);
  await Promise.all(["a", "b"].map(write));
  expect((await readCache(home, "default", "wide")).map(([key]) => key).sort()).toEqual(["a", "b"]);
  expect(readdirSync(folder)).toHaveLength(2);
});
