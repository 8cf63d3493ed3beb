// Brings a run's cache of children up to date, after the run was read: a pod that the run records and the cache then
// lacks is really gone.
//
// Listing the pods of a wide run takes a minute. Most are of steps that have ended, and decide nothing about what may
// start, so such a run reads the others by name, goes on, and has the rest listed meanwhile. It does not end before
// that, so all that follows its end (claims, locks, artifacts, a retry) sees every child.
import type { ChildCache } from "../engine/state/child-cache.ts";
import type { Child } from "../model/children/child.ts";
import { podNameOf } from "../model/run/pod-name.ts";
import { hasEnded, hasPod, isHeldBack, type StoredRun } from "../model/run/stored-run.ts";
import { verdictOf } from "../model/run/verdict.ts";
import { backoffMs, type BackoffPolicy } from "../util/backoff.ts";
import { type Clock, pause } from "../util/clock.ts";
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Platform } from "./ports.ts";

/** Fewer are listed in a moment. */
const MIN_PODS_LEFT_OUT = 500;
/** What reading a pod by its name costs, in pods of a list. */
const COST_OF_READ = 3;

export interface ChildListerOptions {
  readonly platform: Platform;
  readonly cache: ChildCache;
  readonly clock: Clock;
  readonly log: Logger;
  readonly backoff: BackoffPolicy;
  readonly onChanged: (child: Child) => void;
  readonly onGone: (child: Child) => void;
}

export class ChildLister {
  readonly #options: ChildListerOptions;
  #listing: AbortController | undefined;

  constructor(options: ChildListerOptions) {
    this.#options = options;
  }

  /** Lists what this run needs to go on, or without one every child. Says whether that has left pods out. */
  async listNeeded(run: StoredRun | undefined): Promise<boolean> {
    const { platform } = this.#options;
    const { signal } = (this.#listing = new AbortController());
    const podNames = run && platform.listInPages && podsNeededBy(run);
    const isCovered = ({ kind, metadata }: Child): boolean => kind !== "Pod" || (podNames?.has(metadata.name) ?? true);
    await this.#take(this.#pages(podNames), isCovered, signal);
    return podNames !== undefined;
  }

  /** Lists every child, and keeps trying. Says whether it got through before it was cancelled. */
  async listAll(): Promise<boolean> {
    const { clock, log, backoff } = this.#options;
    const { signal } = (this.#listing = new AbortController());
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await this.#take(this.#pages(), () => true, signal);
        break;
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, "could not list the run's pods; trying again");
        await pause(clock, backoffMs(backoff, failures, clock.random()), signal);
      }
    }
    return !signal.aborted;
  }

  cancel(): void {
    this.#listing?.abort();
    this.#listing = undefined;
  }

  async *#pages(podNames?: ReadonlySet<string>): AsyncIterable<readonly Child[]> {
    const { platform } = this.#options;
    yield* platform.listInPages?.(podNames) ?? [await platform.listChildren()];
  }

  async #take(
    pages: AsyncIterable<readonly Child[]>,
    isCovered: (child: Child) => boolean,
    signal: AbortSignal,
  ): Promise<void> {
    const { cache, onChanged, onGone } = this.#options;
    // One that appears later may be newer than the list.
    const unlisted = new Map([...cache.present()].filter(isCovered).map((child) => [child.metadata.uid, child]));
    for await (const page of pages) {
      if (signal.aborted) return;
      for (const child of page) {
        unlisted.delete(child.metadata.uid);
        onChanged(child);
      }
    }
    if (!signal.aborted) for (const child of unlisted.values()) onGone(child);
  }
}

/**
 * The pods of the steps under way, and those that were written off, which the next attempt waits for. A pod that no
 * node records is found when its name is asked for again. Undefined if all are needed, or are as quickly listed.
 */
function podsNeededBy({ metadata, status }: StoredRun): Set<string> | undefined {
  if (status?.phase !== "Running" || metadata.deletionTimestamp) return undefined;
  // A run that is cut short ends its steps before their pods have stopped, and its exit handler waits for those.
  if ((status.breakdown ?? status.gap) !== undefined) return undefined;
  const attempts = Object.values(status.nodes ?? {}).filter((node) => hasPod(node) && !isHeldBack(node));
  const needed = attempts.filter((node) => !hasEnded(node) || verdictOf(node)?.cleanupOnFailure);
  const isWorthIt = attempts.length - needed.length >= Math.max(MIN_PODS_LEFT_OUT, COST_OF_READ * needed.length);
  return isWorthIt ? new Set(needed.map((node) => podNameOf(metadata.name, node))) : undefined;
}
