import { STATUS_CODES } from "node:http";
import { hasCode } from "../util/errors.ts";
import { WITHHELD } from "./conceal.ts";

/** A store that sends nothing for this long is taken to be gone. */
export const STALL_TIMEOUT_MS = 120_000;

export const TRANSIENT_CODES = [
  "EADDRNOTAVAIL",
  "EAI_AGAIN",
  "EAI_FAIL",
  "ECONNABORTED",
  "ECONNREFUSED",
  "ECONNRESET",
  "EHOSTDOWN",
  "EHOSTUNREACH",
  "ENETDOWN",
  "ENETRESET",
  "ENETUNREACH",
  "ENOTFOUND",
  "EPIPE",
  "ERR_STREAM_PREMATURE_CLOSE",
  "ETIMEDOUT",
];

interface Details extends ErrorOptions {
  /** The message without the server's own words, if it has any. */
  readonly unquoted?: string | undefined;
  /** The answer's `Retry-After` header. */
  readonly retryAfter?: string | undefined;
}

export class StoreError extends Error {
  readonly unquoted: string | undefined;
  readonly retryAfter: string | undefined;

  constructor(message: string, details: Details = {}) {
    super(message, details);
    this.unquoted = details.unquoted;
    this.retryAfter = details.retryAfter;
  }
}

/** A failure that another try may not meet. */
export class TransientError extends StoreError {
  override readonly name = "TransientError";
}

/** A store stayed away for as long as it was waited for. */
export class OutageError extends Error {
  override readonly name = "OutageError";
}

/** What a store said in refusing a request. */
export interface Refusal {
  readonly status: number;
  /** The store's own name for it. */
  readonly code?: string | undefined;
  readonly words?: string | undefined;
  readonly retryAfter?: string | undefined;
  /** Whatever its status. */
  readonly isTemporary?: boolean | undefined;
}

export function errorFor(description: string, { status, code, words, retryAfter, isTemporary }: Refusal): StoreError {
  const Failure = isTemporary || isTransientStatus(status) ? TransientError : StoreError;
  const plainCode = /^([A-Z][a-z]+){2,}$/.test(code ?? "") ? `${code}, ` : "";
  return new Failure(`${description}: ${words || STATUS_CODES[status]} (${code ? `${code}, ` : ""}status ${status})`, {
    unquoted: `${description}: ${plainCode}status ${status} (the store's message is ${WITHHELD})`,
    retryAfter,
  });
}

export function faultOf(error: unknown): "System" | "User" {
  return error instanceof OutageError ? "System" : "User";
}

export function isTransient(error: unknown): boolean {
  return error instanceof TransientError || hasCode(error, ...TRANSIENT_CODES);
}

/** 501 and 505 say that the server will never take such a request. */
export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 505);
}
