// What the dashboard's server sends to its page. Times are in milliseconds since 1970.
import type { AuditReport } from "../backends/kubernetes/audit/report.ts";
import type { AwaitedOutput, Gate, Resumption } from "../engine/edits/suspension.ts";
import type { NodePhase } from "../model/run/stored-run.ts";
import type { Verdict } from "../model/run/verdict.ts";
import type { RunName } from "../views/run-reader.ts";
import type { Stopper } from "../views/steps/causes.ts";

export type { Creation, Explanation, LogPiece, RunName, RunSummary } from "../views/run-reader.ts";

/** One line of a streamed answer. A stream that has neither ended nor failed was cut off. */
export type Frame<T> = { readonly value: T } | { readonly error: string } | { readonly end: true };

export interface Place {
  readonly description: string;
  /** Undefined for local runs. */
  readonly context: string | undefined;
}

export type State = NodePhase | "Suspended" | "Unstarted";

export interface NamedValue {
  readonly name: string;
  readonly value: string;
}

/** A row of a run's outline. */
export interface Step {
  readonly id: string;
  readonly parent: string | undefined;
  /** Its place among its siblings. */
  readonly rank: number;
  readonly name: string;
  /** A `bundle` holds steps that run side by side, and is not a loop. */
  readonly kind: "task" | "template" | "loop" | "bundle" | "attempts";
  /** False for a row that only gathers others, and for a step that has not started. */
  readonly isNode: boolean;
  readonly state: State;
  /** The verdict's reason, or what else sets the step apart, in a word or two. */
  readonly note: string | undefined;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  /** Of a loop: how many of its items have no row yet. */
  readonly unstarted?: number | undefined;
  /** The siblings that it comes after. */
  readonly after: readonly string[];
}

export type Action = "stop" | "terminate" | "resume" | "retry" | "delete";

/** A step that waits to be resumed. */
export interface WaitingStep extends Gate {
  /** With the steps around it, since several may have one name. */
  readonly name: string;
  readonly awaited: readonly AwaitedOutput[];
}

export interface RunHeader extends RunName {
  readonly uid: string;
  readonly state: State;
  readonly message: string | undefined;
  readonly progress: string | undefined;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  readonly isDeleting: boolean;
  /** It has ended and is cleaned up. */
  readonly isSettled: boolean;
  readonly actions: readonly Action[];
  /** Whether `spec.suspend` is set. */
  readonly isPaused: boolean;
  /** As many as one question can ask about. */
  readonly waiting: readonly WaitingStep[];
  readonly waitingCount: number;
  readonly parameters: readonly NamedValue[];
  readonly outputs: readonly NamedValue[];
  readonly labels: readonly NamedValue[];
  readonly conditions: readonly NamedValue[];
}

/** The first update of a stream has all steps, and each later one only those that differ. */
export type RunUpdate =
  | { readonly isGone: true }
  | {
      readonly header: RunHeader;
      readonly changed: readonly Step[];
      readonly removed: readonly string[];
    };

export interface StepDetail {
  readonly message: string;
  readonly verdict: Verdict | undefined;
  /** Set if it did not end by itself. */
  readonly stoppedBy: Stopper | undefined;
  readonly facts: readonly NamedValue[];
  readonly inputs: readonly NamedValue[];
  readonly outputs: readonly NamedValue[];
  readonly hasLogs: boolean;
  /** The pod's containers, if its template has several. The first is the default. */
  readonly containers: readonly string[];
  /** Set while the step is suspended. */
  readonly waiting: WaitingStep | undefined;
}

/** `holding` is `holds` in words. */
export type Finding = AuditReport["findings"][number] & { readonly holding: string };

export interface AuditView extends AuditReport {
  readonly findings: readonly Finding[];
  readonly holding: string;
  /** The flags that give `wakeless audit` the same scope. */
  readonly scopeFlags: readonly string[];
}

/** What the person confirmed: another run may have taken the name since, and this one may have moved on. */
export type ActionRequest =
  | { readonly action: Exclude<Action, "resume">; readonly uid: string; readonly startedAt?: number | undefined }
  | ({ readonly action: "resume"; readonly uid: string } & Omit<Resumption, "change">);
