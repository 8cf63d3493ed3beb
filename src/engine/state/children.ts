// The engine's view of a run's children: who is watching which, and what was read from them.
import type { Capture } from "../../model/children/capture.ts";
import { type ChildKey, keyOf } from "../../model/children/child.ts";
import type { ChildManifest } from "../../model/children/manifests.ts";
import type { ChildCache } from "./child-cache.ts";
import type { Outbox } from "./outbox.ts";

/** The answer to `collect`: the capture, or the version of the pod at which there was none yet. */
export type Collection = { capture: Capture } | { notYetAt: string };

/** Enough to keep the API server busy. A step takes ten times the memory once it is admitted. */
const MAX_UNTRIED_CREATES = 500;
/** With those that a quota has refused. Far higher, since the steps behind them may be ones that it would let in. */
const MAX_CREATES = 25_000;

export class Children {
  readonly cache: ChildCache;
  readonly outbox: Outbox;
  /** By UID. Whoever asked takes the answer out. */
  readonly collections = new Map<string, Collection>();
  readonly logTails = new Map<string, string>();
  /** By UID: the time up to which a pod is known to be as the cache has it. */
  readonly inspections = new Map<string, number>();
  /** While it is, the cache may lack the pods of steps that have ended. */
  isCachePartial: boolean;
  readonly #watchers = new Map<ChildKey, () => void>();
  readonly #creates = new Set<ChildKey>();
  readonly #untriedCreates = new Set<ChildKey>();

  constructor(cache: ChildCache, outbox: Outbox, isCachePartial = false) {
    this.isCachePartial = isCachePartial;
    this.cache = cache;
    this.outbox = outbox;
  }

  /** Whether so many wait to be created that to admit another step would only take memory. */
  get hasBacklog(): boolean {
    return this.#untriedCreates.size >= MAX_UNTRIED_CREATES || this.#creates.size >= MAX_CREATES;
  }

  create(manifest: ChildManifest): void {
    const key = keyOf(manifest);
    this.cache.expect(key);
    this.outbox.want(key, { type: "create", manifest });
    this.#creates.add(key);
    if (this.outbox.errorOf(key)) this.#untriedCreates.delete(key);
    else this.#untriedCreates.add(key);
  }

  isCreating(key: ChildKey): boolean {
    return this.#creates.has(key);
  }

  cancelCreate(key: ChildKey): void {
    this.outbox.want(key, undefined);
    this.#creates.delete(key);
    this.#untriedCreates.delete(key);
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
