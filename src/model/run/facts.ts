// What a backend knows about a run beyond its record, from which `why` is answered.
import type { Child } from "../children/child.ts";
import { holdingsOf } from "./locks.ts";
import { hasEnded, isFinal, type StoredRun } from "./stored-run.ts";

/** Whether anything drives the run. */
export type Driver =
  | { readonly state: "alive"; readonly lease?: LeaseSighting }
  | { readonly state: "lapsed"; readonly lease: LeaseSighting }
  /** There is no Lease, or we may not see it. A controller can also run without one. */
  | { readonly state: "unseen" }
  /** The process of a local run has ended. */
  | { readonly state: "dead" };

export interface LeaseSighting {
  readonly namespace: string;
  readonly name: string;
  readonly renewedAt: string | undefined;
}

/** A Warning Event. */
export interface PodWarning {
  readonly podUid: string;
  readonly reason: string;
  readonly message: string;
  readonly at: string;
}

export interface Facts {
  readonly now: number;
  readonly driver: Driver;
  /** The folder of local runs, if its disk has no room left. */
  readonly fullDisk?: string | undefined;
  readonly children: readonly Child[];
  /** Of the pods that are Pending. */
  readonly warnings: readonly PodWarning[];
  /** The runs that hold a lock for which this one waits. */
  readonly holders: readonly StoredRun[];
  /** What could not be looked up, each with the reason. */
  readonly gaps: readonly string[];
}

export interface Commands {
  /** The command line that does `verb` to exactly this run, ready to paste into a shell. */
  readonly wakeless: (run: StoredRun, verb: string, ...rest: string[]) => string;
  /** Unset for local runs. */
  readonly kubectl: ((namespace: string, ...words: string[]) => string) | undefined;
}

export function locksAwaitedBy({ status = {} }: StoredRun): Set<string> {
  const unfinished = isFinal(status.phase)
    ? []
    : [status, ...Object.values(status.nodes ?? {}).filter((node) => !hasEnded(node))];
  return new Set(unfinished.flatMap(({ waiting }) => (waiting?.for === "lock" ? waiting.lock : [])));
}

export function holdsAny(run: StoredRun, locks: ReadonlySet<string>): boolean {
  return holdingsOf(run).some((claim) => claim.locks.some((lock) => locks.has(lock)));
}
