// What an explanation is made from, and of. The backends gather the facts; nothing in this folder does I/O.
import type { Commands, Facts } from "../../model/run/facts.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { Outline } from "../steps/outline.ts";

/** Why a run or a step is as it is. All of it is plain text, and may quote anything that a step printed. */
export interface Explanation {
  readonly sentences: readonly string[];
  /** The ID of the node that the answer is about. */
  readonly nodeId: string | undefined;
  readonly logLines: readonly string[];
  readonly next: { readonly advice: string; readonly command?: string | undefined };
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
