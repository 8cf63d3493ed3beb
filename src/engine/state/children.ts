// The engine's view of a run's children: who is watching which, and what was read from them.
import type { Capture } from "../../model/children/capture.ts";
import { type ChildKey, keyOf } from "../../model/children/child.ts";
import type { ChildManifest } from "../../model/children/manifests.ts";
import type { ChildCache } from "./child-cache.ts";
import type { Outbox } from "./outbox.ts";

/** The answer to `collect`: the capture, or the version of the pod at which there was none yet. */
export type Collection = { capture: Capture } | { notYetAt: string };

export class Children {
  readonly cache: ChildCache;
  readonly outbox: Outbox;
  /** By UID. Whoever asked takes the answer out. */
  readonly collections = new Map<string, Collection>();
  readonly logTails = new Map<string, string>();
  /** By UID: the time up to which a pod is known to be as the cache has it. */
  readonly inspections = new Map<string, number>();
  readonly #watchers = new Map<ChildKey, () => void>();

  constructor(cache: ChildCache, outbox: Outbox) {
    this.cache = cache;
    this.outbox = outbox;
  }

  create(manifest: ChildManifest): void {
    this.cache.expect(keyOf(manifest));
    this.outbox.want(keyOf(manifest), { type: "create", manifest });
  }

  cancelCreate(key: ChildKey): void {
    this.outbox.want(key, undefined);
  }

  watch(key: ChildKey, wake: () => void): void {
    this.#watchers.set(key, wake);
  }

  unwatch(key: ChildKey): void {
    this.#watchers.delete(key);
  }

  notify(key: ChildKey): void {
    this.#watchers.get(key)?.();
  }
}
