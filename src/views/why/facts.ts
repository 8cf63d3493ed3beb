// What an explanation is made from, beyond the stored run. The sources gather it; nothing else in this folder does I/O.
import type { Child } from "../../model/children/child.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { Explanation } from "../run-reader.ts";
import type { Outline } from "../steps/outline.ts";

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
  wakeless(run: StoredRun, verb: string, ...rest: string[]): string;
  /** Unset for local runs. */
  readonly kubectl: ((namespace: string, ...words: string[]) => string) | undefined;
}

export interface Lookup {
  readonly run: StoredRun;
  readonly outline: Outline;
  readonly facts: Facts;
  readonly commands: Commands;
}

export type Next = Explanation["next"];

export interface Answer {
  readonly sentences: readonly string[];
  readonly next: Next;
  readonly node?: NodeStatus | undefined;
  /** Set if the end of this node's log belongs to the answer. */
  readonly logOf?: NodeStatus | undefined;
}
