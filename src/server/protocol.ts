// What the dashboard's server sends to its page, beside the types of views/.
import type { Action } from "../model/run/actions.ts";
import type { Resumption } from "../model/run/suspension.ts";
import type { RunHeader } from "../views/details.ts";
import type { Step } from "../views/tree/gathering.ts";

/** One line of a streamed answer. A stream that has neither ended nor failed was cut off. */
export type Frame<T> = { readonly value: T } | { readonly error: string } | { readonly end: true };

export interface Place {
  readonly description: string;
  /** Undefined for local runs. */
  readonly context: string | undefined;
}

/** How a person gets in. `token` says whose is asked for: the one that a command printed, or their own for Kubernetes. */
export interface SignInWays {
  readonly token: "ui" | "server" | "kubernetes" | undefined;
  readonly sso: boolean;
}

/** The first update of a stream has all steps, and each later one only those that differ. */
export type RunUpdate =
  | { readonly isGone: true }
  | {
      readonly header: RunHeader;
      readonly changed: readonly Step[];
      readonly removed: readonly string[];
    };

/** What the person confirmed: another run may have taken the name since, and this one may have moved on. */
export type ActionRequest =
  | { readonly action: Exclude<Action, "resume">; readonly uid: string; readonly startedAt?: number | undefined }
  | ({ readonly action: "resume"; readonly uid: string } & Omit<Resumption, "change">);
