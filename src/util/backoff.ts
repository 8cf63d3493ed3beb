export interface BackoffPolicy {
  readonly initialDelayMs: number;
  readonly maxDelayMs: number;
}

export const DEFAULT_BACKOFF: BackoffPolicy = { initialDelayMs: 250, maxDelayMs: 30_000 };

/** The wait after `failures` failures in a row: doubling up to the cap, and then cut by up to half at random. */
export function backoffMs(policy: BackoffPolicy, failures: number, random: number): number {
  const ceiling = Math.min(policy.maxDelayMs, policy.initialDelayMs * 2 ** Math.min(failures - 1, 30));
  return Math.ceil(ceiling * (1 - random / 2));
}

/** The wait that a `Retry-After` header asks for, in seconds or with a date. Anything else asks for none. */
export function retryAfterMs(header: string | undefined, now: number): number {
  const text = header?.trim() ?? "";
  return Math.max(0, (/^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - now) || 0);
}
