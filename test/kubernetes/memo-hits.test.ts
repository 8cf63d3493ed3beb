import { expect, it } from "vitest";
import { MemoCaches } from "../../src/backends/kubernetes/adapters/memo-caches.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { configMap } from "../engine/builders.ts";
import { play } from "../engine/stage.ts";
import { shell, workflow } from "../support/workflows.ts";

it("a hit changes only the entry's lastHitTimestamp", () => {
  const then = "2029-01-01T00:00:00Z";
  const entry = { nodeID: "earlier", outputs: { exitCode: "0" }, creationTimestamp: then, lastHitTimestamp: then };
  const step = shell("main", "true", { memoize: { key: "key", cache: { configMap: { name: "results" } } } });
  const stage = play(workflow([step]), { objects: [configMap("results", { key: JSON.stringify(entry) }, "Cache")] });
  expect(stage.starts).toEqual([]);
  expect(JSON.parse(stage.caches[0]!.data["key"]!)).toEqual({ ...entry, lastHitTimestamp: "2030-01-01T00:00:00Z" });
});

it("the note of a hit never puts back an entry that has been replaced or removed", async () => {
  let stored: object = configMap("results", { same: "old", replaced: "new" }, "Cache");
  const client = { get: async () => stored, update: async (_: unknown, object: object) => (stored = object) };
  const caches = new MemoCaches(client as unknown as KubeClient);
  const hit = { namespace: "ns", cache: "results", value: "hit", replaces: "old" };
  await Promise.all(["same", "replaced", "removed"].map((key) => caches.remember({ ...hit, key })));
  expect(stored).toHaveProperty("data", { same: "hit", replaced: "new" });
});
