// Brings a run's cache of children up to date, after the run was read: a pod that the run records and the cache then
// lacks is really gone. One that has lost our label is missing from lists and looks deleted to a watch, so each that is
// missed is asked for by name.
//
// Listing the pods of a wide run takes a minute. Most are of steps that have ended, and decide nothing about what may
// start, so such a run reads the others by name, goes on, and has the rest listed meanwhile. It does not end before
// that, so all that follows its end (claims, locks, artifacts, a retry) sees every child.
import type { ChildCache } from "../engine/state/child-cache.ts";
import type { Child } from "../model/children/child.ts";
import { isChildEntry, isClosed } from "../model/run/ledger.ts";
import { podNameOf } from "../model/run/pod-name.ts";
import { hasEnded, hasPod, isHeldBack, type StoredRun } from "../model/run/stored-run.ts";
import { verdictOf } from "../model/run/verdict.ts";
import { backoffMs, type BackoffPolicy } from "../util/backoff.ts";
import { type Clock, pause } from "../util/clock.ts";
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { ChildRef, Platform } from "./ports.ts";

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
  readonly #lifetime = new AbortController();
  #listing: AbortController | undefined;

  constructor(options: ChildListerOptions) {
    this.#options = options;
  }

  /** Lists what the run needs to go on, if it may, and else every child. Says whether that has left pods out. */
  async listNeeded(run: StoredRun | undefined, mayGoOn: boolean): Promise<boolean> {
    const { signal } = (this.#listing = new AbortController());
    const podNames = run && mayGoOn && this.#options.platform.listInPages ? podsNeededBy(run) : undefined;
    await this.#list(run, podNames, signal);
    return podNames !== undefined;
  }

  /** Lists every child, and keeps trying. Says whether it got through before it was cancelled. */
  async listAll(run: StoredRun | undefined): Promise<boolean> {
    const { signal } = (this.#listing = new AbortController());
    await this.#persist("could not list the run's pods", signal, () => this.#list(run, undefined, signal));
    return !signal.aborted;
  }

  /** A watch says that the child is gone. That is believed only if nothing held it any longer. */
  missed(child: Child): void {
    const { platform, cache, onGone } = this.#options;
    const { uid, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = child.metadata;
    if (!platform.find || (deletionTimestamp && !deletionGracePeriodSeconds && !finalizers?.length))
      return onGone(child);
    if (cache.isGone(uid)) return;
    const { signal } = this.#lifetime;
    void this.#persist("could not find a child", signal, () => this.#find(refOf(child), child, signal));
  }

  cancel(): void {
    this.#listing?.abort();
    this.#listing = undefined;
  }

  close(): void {
    this.#lifetime.abort();
  }

  async #persist(problem: string, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const { clock, log, backoff } = this.#options;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await work();
      } catch (error) {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, `${problem}; trying again`);
        await pause(clock, backoffMs(backoff, failures, clock.random()), signal);
      }
    }
  }

  async #list(run: StoredRun | undefined, podNames: Set<string> | undefined, signal: AbortSignal): Promise<void> {
    const { platform, cache, onChanged } = this.#options;
    const isCovered = ({ kind, name }: ChildRef): boolean => kind !== "Pod" || (podNames?.has(name) ?? true);
    // One that appears later may be newer than the list.
    const known = [...cache.present()].filter((child) => isCovered(refOf(child)));
    const unlisted = new Map(known.map((child) => [child.metadata.uid, child]));
    for await (const page of platform.listInPages?.(podNames) ?? [await platform.listChildren()]) {
      if (signal.aborted) return;
      for (const child of page) {
        unlisted.delete(child.metadata.uid);
        onChanged(child);
      }
    }
    if (signal.aborted) return;
    const unseen = owedChildren(run).filter(
      (ref) => isCovered(ref) && !cache.get(`${ref.kind}/${ref.name}`) && !(ref.uid && cache.isGone(ref.uid)),
    );
    await Promise.all([
      ...Array.from(unlisted.values(), (child) => this.#find(refOf(child), child, signal)),
      ...unseen.map((ref) => this.#find(ref, undefined, signal)),
    ]);
  }

  async #find(ref: ChildRef, known: Child | undefined, signal: AbortSignal): Promise<void> {
    const { platform, onChanged, onGone } = this.#options;
    const found = await platform.find?.(ref);
    if (signal.aborted) return;
    if (found) onChanged(found);
    else if (known) onGone(known);
  }
}

function refOf({ kind, metadata: { name, uid } }: Child): ChildRef {
  return { kind, name, uid };
}

function owedChildren(run: StoredRun | undefined): ChildRef[] {
  return Object.values(run?.status?.ledger ?? {}).flatMap((entry) =>
    isChildEntry(entry) && !isClosed(entry) ? entry : [],
  );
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
