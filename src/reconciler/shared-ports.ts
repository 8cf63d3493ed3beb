// What a run shares with other runs: objects that it refers to, locks, and plugins.
import type { CacheEntry, ObjectRef } from "../model/lookups.ts";
import type { PluginAnswer, PluginCall } from "../model/plugin-calls.ts";
import type { LockAnswer, LockClaim, LockRequest } from "../model/run/locks.ts";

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

export type OpenLockSession = (onAnswer: (holder: string, answer: LockAnswer) => void) => LockSession;

export interface Plugins {
  /** Throws `denied` if there is no such plugin. After any other error the call is repeated. */
  call(call: PluginCall): Promise<PluginAnswer | undefined>;
}
