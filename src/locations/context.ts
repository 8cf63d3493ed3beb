import type { Socket } from "node:net";

/** The way into a network that this process is not part of. */
export interface Tunnel {
  dial(host: string, port: number, abort?: AbortSignal): Promise<Socket>;
  /** The start of a command line that runs the rest in that network. */
  readonly enter: readonly string[];
}

/** What a transfer needs from the place where it runs. */
export interface TransferContext {
  /** One key of a Secret, or undefined if there is no such Secret or key. */
  secret(name: string, key: string): string | Uint8Array | undefined | Promise<string | Uint8Array | undefined>;
  /** It runs in a pod, and may act as that pod. */
  readonly isInCluster?: boolean | undefined;
  /** Where an `s3` location with no bucket keeps its keys. Only a local run has one. */
  readonly folder?: string | undefined;
  /** The UID of the run, with which each object that is written is marked. */
  readonly owner?: string | undefined;
  /** For every temporary file, on the file system of `folder`. Its owner clears it after a crash. */
  readonly scratch?: string | undefined;
  /** A variable for a child process, by which it can be found and ended after a crash. */
  markProcess?(): { name: string; value: string };
  /** Resolves to undefined for a host that this process reaches by itself. */
  readonly tunnelTo?: ((host: string) => Promise<Tunnel | undefined>) | undefined;
  readonly signal?: AbortSignal | undefined;
  /** With a budget, an outage of minutes is waited out. Without one, only a few seconds are, for callers that retry. */
  readonly retryBudget?: RetryBudget | undefined;
}

/** Shared by the transfers of one step, so that it waits out one outage and not one for each file. */
export interface RetryBudget {
  /** Reports why a transfer waits. */
  log(line: string): void;
  isSpent?: boolean;
}
