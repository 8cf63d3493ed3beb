import type { Clock } from "../../../util/clock.ts";

export const DEFAULT_LEASE_DURATION_MS = 15_000;

export interface ElectionClock extends Clock {
  /** Milliseconds from an arbitrary start. Nobody can set it. */
  monotonic(): number;
}

export interface LeaseTiming {
  /** How long a standby must see the lease unchanged before it takes it. */
  readonly durationMs: number;
  /** How long the leader acts after it sent a renewal that went through. The rest is for its requests to drain. */
  readonly tenureMs: number;
  readonly requestTimeoutMs: number;
  /** Between renewals, and between a standby's looks. */
  readonly intervalMs: number;
}

export function timingOf(durationMs: number): LeaseTiming {
  return {
    durationMs,
    tenureMs: (durationMs * 2) / 3,
    requestTimeoutMs: durationMs / 3,
    intervalMs: (durationMs * 2) / 15,
  };
}
