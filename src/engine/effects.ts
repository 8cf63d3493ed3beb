// What the engine asks for, and how it hears that it was refused.
import type { Child, ChildKey, Claim, Pod } from "./children/child.ts";
import type { ChildManifest } from "./children/manifests.ts";

export type Action =
  | { type: "create"; manifest: ChildManifest }
  | { type: "ungate"; child: Pod }
  | { type: "stop"; child: Pod; why: string }
  | { type: "collect"; child: Pod }
  | { type: "tail-log"; child: Pod; lines: number }
  | { type: "release"; child: Pod }
  | { type: "delete"; child: Child; ifUnchanged: boolean }
  | { type: "unprotect"; child: Claim; patient: boolean }
  /** Looks whether a deleted child has gone, in case the news of it was missed. */
  | { type: "confirm"; child: Child }
  | { type: "survey" }
  | { type: "delete-run" };

/** At most one action is wanted for each subject at a time. */
export type Subject = ChildKey | "run";

export type RefusalKind =
  /** May pass by itself: a time-out, throttling, a server error. The request may have taken effect. */
  | "transient"
  /** A resource quota is full. */
  | "quota"
  /** Forbidden by a policy, or invalid. Asking again will not help until someone changes something. */
  | "denied"
  /** The object changed since it was read. */
  | "conflict"
  | "too-large";

export interface Refusal {
  readonly action: Action["type"];
  readonly kind: RefusalKind;
  readonly message: string;
}

export interface RunEvent {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}
