// What the engine asks for, what it publishes, and how it hears that an action has failed.
import type { Child, Claim, OwnerReference, Pod } from "./children/child.ts";
import type { ChildManifest } from "./children/manifests.ts";
import type { PluginCall } from "./plugin-calls.ts";
import type { StoredRun } from "./run/stored-run.ts";
import type { Stop } from "./run/verdict.ts";

export type ObjectRef =
  | { readonly kind: "WorkflowTemplate" | "ConfigMap"; readonly namespace: string; readonly name: string }
  | { readonly kind: "ClusterWorkflowTemplate"; readonly name: string }
  /** Local runs may share a name. It is read only once the reader's own changes are stored. */
  | { readonly kind: "Workflow"; readonly namespace: string; readonly name: string; readonly uid: string }
  /** An array of the Workflows that have this label. Those that have ended may be left out. */
  | { readonly kind: "WorkflowList"; readonly namespace: string; readonly label: string };

/** One key of a ConfigMap that serves as a memoization cache. */
export interface CacheEntry {
  readonly namespace: string;
  readonly cache: string;
  readonly key: string;
  readonly value: string;
  /** Set if the entry only notes a hit. It is then dropped unless the cache still has this value. */
  readonly replaces?: string;
}

/** An action that changes no child, and whose answer goes back to whoever asked. */
export type Lookup =
  | { type: "events"; pod: Pod; reason: string }
  | { type: "progress"; pod: Pod }
  | { type: "read"; ref: ObjectRef }
  | { type: "remember"; entry: CacheEntry }
  | { type: "plugin"; call: PluginCall }
  | { type: "archive"; run: StoredRun };

/** How a claim hangs on its run: by this reference, by our mark alone, or not at all. */
export type Tie = OwnerReference | "detached" | "orphaned";

export type Action =
  | Lookup
  | { type: "create"; manifest: ChildManifest }
  | { type: "ungate"; child: Pod }
  | { type: "stop"; child: Pod; why: Stop }
  | { type: "collect"; child: Pod }
  | { type: "tail-log"; child: Pod; lines: number }
  | { type: "release"; child: Pod }
  | { type: "delete"; child: Child; ifUnchanged: boolean }
  | { type: "unprotect"; child: Claim; patient: boolean }
  | { type: "tie"; child: Claim; tie: Tie }
  /** Checks whether a deleted child has gone, in case its watch event was missed. */
  | { type: "confirm"; child: Child }
  /** Reads a pod past the watch, which may be minutes behind, before a timer is allowed to decide its fate. */
  | { type: "inspect"; child: Pod; askedAt: number }
  | { type: "relist" }
  | { type: "delete-run"; run: StoredRun };

export function isLookup(action: Action): action is Lookup {
  return ["events", "progress", "read", "remember", "plugin", "archive"].includes(action.type);
}

/** What an action is about: a child's UID, the key of a child still to be created, a lookup, or `RUN_SUBJECT`. */
export type Subject = string;
export const RUN_SUBJECT: Subject = "run";

/** At most one effect is wanted for each subject at a time. It stays wanted until it is replaced or withdrawn. */
export interface Effect {
  readonly action: Action;
  /** The revision of the run that must be stored before the action is taken. */
  readonly afterRevision: number;
}

export type ActionErrorKind =
  /** May pass by itself: a time-out, throttling, a server error. The request may have taken effect. */
  | "transient"
  /** A resource quota is full. */
  | "quota"
  /** Forbidden by a policy, or invalid. Asking again will not help until someone changes something. */
  | "denied"
  /** The object changed since it was read. */
  | "conflict"
  | "too-large";

export interface ActionError {
  readonly action: Action["type"];
  readonly kind: ActionErrorKind;
  readonly message: string;
}

export interface RunEvent {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  readonly annotations?: Readonly<Record<string, string>>;
}

export type Reading =
  | { readonly type: "counter"; readonly value: number }
  | { readonly type: "gauge"; readonly operation: "Set" | "Add" | "Sub"; readonly value: number }
  | { readonly type: "histogram"; readonly buckets: readonly number[]; readonly value: number }
  /** A gauge of the seconds since this time, until a later reading sets it or its run is gone. */
  | { readonly type: "realtime"; readonly since: number };

export interface Measurement {
  /** As the manifest has it, with no prefix. */
  readonly name: string;
  readonly help: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly reading: Reading;
}
