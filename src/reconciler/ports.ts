// The interfaces that the reconciler calls. Each backend implements them, for one run at a time.
import type { Capture } from "../model/children/capture.ts";
import type { Child, ChildKind, Claim, Pod } from "../model/children/child.ts";
import type { ChildManifest } from "../model/children/manifests.ts";
import type { ActionErrorKind, CacheEntry, ObjectRef, RunEvent, Tie } from "../model/effects.ts";
import type { PluginAnswer, PluginCall } from "../model/plugin-calls.ts";
import type { LockAnswer, LockClaim, LockRequest } from "../model/run/locks.ts";
import type { AimedRequest } from "../model/record/request.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { Stop } from "../model/run/verdict.ts";
import { messageOf } from "../util/errors.ts";

/** A failure whose kind the port knows. The reconciler treats any other error as `transient`. */
export class PortError extends Error {
  override readonly name = "PortError";
  readonly kind: ActionErrorKind;

  constructor(kind: ActionErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

export interface LoadedRun {
  /** A copy for the caller. */
  readonly run: StoredRun;
  /** What clients have asked for. Some may have been applied already. */
  readonly requests?: readonly AimedRequest[];
}

export interface Projection {
  /** Of the run's object. */
  readonly resourceVersion: string;
  /** What it cost to write. */
  readonly bytes: number;
  readonly hasEnded: boolean;
}

export interface RunStore {
  /** The latest stored state, never a cached one. Undefined if the run is gone. */
  load(): Promise<LoadedRun | undefined>;
  /**
   * Records the run's changes durably. It resolves to the new resource version of the run's object, if that has one.
   *
   * It must have read all that it needs of `run` before it returns its promise, since the engine goes on changing it.
   * `changedKeys` names the nodes and ledger entries that have changed since the last save. It throws `conflict` if the record has
   * changed since it was loaded.
   */
  save(run: StoredRun, changedKeys: ReadonlySet<string>): Promise<string | undefined>;
  /**
   * Brings the run's object in line with the record, where the two are apart. It throws `conflict` if someone else has
   * changed the object. A run that is being deleted goes once it is shown with no finalizer.
   */
  readonly project?: () => Promise<Projection>;
  /**
   * Deletes the run, together with all that it retains. It throws `conflict` if the run has changed since this version:
   * someone may have retried it, or be deleting it in another way.
   */
  delete(resourceVersion: string): Promise<void>;
}

/** With no UID it means the object of that name that the run owns. */
export interface ChildRef {
  readonly kind: ChildKind;
  readonly name: string;
  readonly uid?: string | undefined;
}

/**
 * Keeps a run's children, with the semantics of the Kubernetes API.
 *
 * A method that is given a child acts only on the object with that UID, is safe to repeat, and resolves to its new
 * state, or to undefined if that object is gone. Later changes are reported to the reconciler as they occur.
 */
export interface Platform {
  /** Resolves to the object of that name if it exists already, whoever owns it. */
  create(manifest: ChildManifest): Promise<Child>;
  /** Reads the child, never from a cache. */
  refresh(child: Child): Promise<Child | undefined>;
  /** Reads a child by its name, and puts back the labels that it has lost. Absent where none can be lost. */
  find?(ref: ChildRef): Promise<Child | undefined>;
  /** Lists all that carries the run's label, never from a cache. */
  listChildren(): Promise<Child[]>;
  /** The same piece by piece, and with `podNames` no other pods than these. Absent where a list is always quick. */
  listInPages?(podNames?: ReadonlySet<string>): AsyncIterable<Child[]>;
  /** Lifts our scheduling gate. Nothing of a pod runs before that. */
  ungate(pod: Pod): Promise<Child | undefined>;
  /**
   * Ends a running pod as its deadline would, keeps its record, and notes `why` in the `stopped` annotation.
   * Does nothing if the pod has changed since this version.
   */
  stop(pod: Pod, why: Stop): Promise<Child | undefined>;
  /** Removes our finalizer and labels the pod completed. */
  release(pod: Pod): Promise<Child | undefined>;
  /** Asks for graceful deletion. With `ifUnchanged` it does nothing if the child has changed since this version. */
  delete(child: Child, options: { ifUnchanged: boolean }): Promise<Child | undefined>;
  /** Lets a deleted claim go although finished pods name it. Throws, naming the pod, while a live one does. */
  unprotect(claim: Claim): Promise<Child | undefined>;
  /** Does nothing if the claim has changed since this version. Absent where no deletion cascades. */
  tie?(claim: Claim, tie: Tie): Promise<Child | undefined>;
  /** The outputs of a pod whose `main` has ended. Undefined means not yet: it is asked again when the pod changes. */
  collect(pod: Pod): Promise<Capture | undefined>;
  /** The last lines that `main` printed. */
  tailLog(pod: Pod, lines: number): Promise<string>;
  /** The Events about a pod that have this reason, unvalidated and never from a cache. Absent where there are none. */
  eventsOf?(pod: Pod, reason: string): Promise<unknown[]>;
  /** The end of what a running pod has written to its progress file. */
  progressOf?(pod: Pod): Promise<string | undefined>;
  /** Publishes an event, best effort. */
  emitEvent(event: RunEvent): void;
}

export interface Resolver {
  /** The whole object as it is now, unvalidated. Undefined if there is none. */
  read(ref: ObjectRef): Promise<unknown>;
  /** Sets one key, and makes the cache if need be. Throws `denied` if the ConfigMap is not labelled as a cache. */
  remember(entry: CacheEntry): Promise<void>;
}

/** One run's dealings with the locks. Each call is safe to repeat. */
export interface LockSession {
  /** Takes these whatever the limits say, because the stored run holds them. */
  hold(claim: LockClaim): void;
  /** Joins the queue. The answer comes later, never during this call, and again whenever it changes or is asked for. */
  request(request: LockRequest): void;
  /** Gives up what this holder holds or waits for. */
  release(holder: string): void;
  /** Every holder of this run that holds or waits, also from before this session. */
  holders(): readonly string[];
  /** No more answers come, and the run's requests are withdrawn. What it holds stays held. */
  close(): void;
}

export type OnAnswer = (holder: string, answer: LockAnswer) => void;
export type OpenLockSession = (onAnswer: OnAnswer) => LockSession;

export interface Plugins {
  /** Throws `denied` if there is no such plugin. After any other error the call is repeated. */
  call(call: PluginCall): Promise<PluginAnswer | undefined>;
}

export interface Archive {
  /** It is safe to repeat, and has read all that it needs of `run` before it returns its promise. */
  store(run: StoredRun): Promise<unknown>;
}

export function describeFailure(error: unknown): { kind: ActionErrorKind; message: string } {
  return { kind: error instanceof PortError ? error.kind : "transient", message: messageOf(error) };
}
