// A run's creates that wait for room in a quota. Of those that need the same, one asks at a time, so that the cost of
// waiting does not grow with the width of a fan-out.
import type { ChildManifest } from "../model/children/manifests.ts";
import { backoffMs, type BackoffPolicy } from "../util/backoff.ts";
import type { Clock } from "../util/clock.ts";

interface Group<Waiter> {
  /** The one that has waited longest first. */
  readonly waiters: Set<Waiter>;
  cancelTimer?: () => void;
}

export class QuotaQueue<Waiter> {
  readonly #clock: Clock;
  readonly #backoff: BackoffPolicy;
  readonly #onReady: (waiter: Waiter) => void;
  /** By what they need. */
  readonly #groups = new Map<string, Group<Waiter>>();
  readonly #groupOf = new Map<Waiter, Group<Waiter>>();

  constructor(clock: Clock, backoff: BackoffPolicy, onReady: (waiter: Waiter) => void) {
    this.#clock = clock;
    this.#backoff = backoff;
    this.#onReady = onReady;
  }

  has(waiter: Waiter): boolean {
    return this.#groupOf.has(waiter);
  }

  join(waiter: Waiter, manifest: ChildManifest): void {
    const need = needOf(manifest);
    const group = this.#groups.get(need) ?? { waiters: new Set() };
    if (!this.#groups.has(need)) this.#probeLater(need, group, 1);
    this.#groups.set(need, group);
    this.#groupOf.set(waiter, group);
    group.waiters.add(waiter);
  }

  leave(waiter: Waiter): void {
    this.#groupOf.get(waiter)?.waiters.delete(waiter);
    this.#groupOf.delete(waiter);
  }

  /** Something has given up its share. */
  freed(): void {
    for (const [need, group] of this.#groups) this.#hurry(need, group, 1);
  }

  /** There was room for this one, and may be for many more. */
  admitted(manifest: ChildManifest): void {
    if (this.#groups.size === 0) return;
    const need = needOf(manifest);
    const group = this.#groups.get(need);
    if (group) this.#hurry(need, group, 2);
  }

  clear(): void {
    for (const { cancelTimer } of this.#groups.values()) cancelTimer?.();
    this.#groups.clear();
    this.#groupOf.clear();
  }

  /** A quota's count trails what it counts, so the backoff starts anew as well. */
  #hurry(need: string, group: Group<Waiter>, count: number): void {
    this.#probeLater(need, group, 1);
    for (let called = 0; called < count; called++) this.#callNext(group);
  }

  #probeLater(need: string, group: Group<Waiter>, tries: number): void {
    group.cancelTimer?.();
    group.cancelTimer = this.#clock.after(backoffMs(this.#backoff, tries, this.#clock.random()), () => {
      if (group.waiters.size === 0) return void this.#groups.delete(need);
      this.#probeLater(need, group, tries + 1);
      this.#callNext(group);
    });
  }

  #callNext({ waiters: [waiter] }: Group<Waiter>): void {
    if (waiter === undefined) return;
    this.leave(waiter);
    this.#onReady(waiter);
  }
}

/** What a quota counts, and what decides which quotas apply. */
function needOf({ kind, spec }: ChildManifest): string {
  if (kind !== "Pod") return JSON.stringify(spec);
  const resources = [...(spec.initContainers ?? []), ...spec.containers].map((container) => container.resources);
  return JSON.stringify([resources, spec.resources, spec.priorityClassName, spec.activeDeadlineSeconds === undefined]);
}
