// The latest known state of each of a run's children. Watch events and API replies overtake each other, so stale
// versions are dropped here. The cache outlives an engine, so what was observed stays known when the run is reloaded.
import { type Child, type ChildKey, isNewerVersion, keyOf } from "../../model/children/child.ts";
import { podCompactor } from "../../model/children/compact.ts";
import {
  hasEndedUnstarted,
  isGated,
  isPending,
  type ObservedDeletion,
  observeDeletion,
} from "../../model/children/pod-facts.ts";

export class ChildCache {
  readonly #present = new Map<ChildKey, Child>();
  readonly #gone = new Set<string>();
  readonly #deletions = new Map<string, ObservedDeletion>();
  readonly #unstartedUids = new Set<string>();
  readonly #expectations = new Set<ChildKey>();
  readonly #compact = podCompactor();

  /** Whether a create was asked for whose object has not been observed, and so may exist unseen. */
  get hasExpectations(): boolean {
    return this.#expectations.size > 0;
  }

  get(key: ChildKey): Child | undefined {
    return this.#present.get(key);
  }

  present(): Iterable<Child> {
    return this.#present.values();
  }

  some(matches: (child: Child) => boolean): boolean {
    for (const child of this.#present.values()) if (matches(child)) return true;
    return false;
  }

  isGone(uid: string): boolean {
    return this.#gone.has(uid);
  }

  deletionOf(pod: Child): ObservedDeletion | undefined {
    return this.#deletions.get(pod.metadata.uid);
  }

  /** Whether the pod with this UID was seen to end with nothing of its step begun. */
  endedUnstarted(uid: string): boolean {
    return this.#unstartedUids.has(uid);
  }

  expect(key: ChildKey): void {
    this.#expectations.add(key);
  }

  /** To be called after a relist that began when no create was under way. */
  clearExpectations(): void {
    this.#expectations.clear();
  }

  /** Returns whether the cache changed. */
  put(child: Child): boolean {
    const { uid, resourceVersion } = child.metadata;
    if (this.#gone.has(uid)) return false;
    const key = keyOf(child);
    const known = this.#present.get(key);
    if (known && !isNewerVersion(resourceVersion, known.metadata.resourceVersion)) return false;
    // A name has one holder at a time.
    if (known && known.metadata.uid !== uid) this.remove(known);
    this.#present.set(key, this.#compact(child));
    this.#expectations.delete(key);
    const deletion = child.kind === "Pod" ? observeDeletion(child, this.#deletions.get(uid)) : undefined;
    if (deletion !== undefined) this.#deletions.set(uid, deletion);
    // A kubelet says the same of a container that it has lost track of. No kubelet has seen a gated pod.
    const wasPending = known?.kind === "Pod" && known.metadata.uid === uid && isPending(known);
    if (child.kind === "Pod" && (wasPending || isGated(child)) && hasEndedUnstarted(child))
      this.#unstartedUids.add(uid);
    return true;
  }

  /** Returns whether the cache changed. */
  remove(child: Child): boolean {
    const { uid } = child.metadata;
    if (this.#gone.has(uid)) return false;
    this.#gone.add(uid);
    this.#deletions.delete(uid);
    if (this.#present.get(keyOf(child))?.metadata.uid === uid) this.#present.delete(keyOf(child));
    return true;
  }
}
