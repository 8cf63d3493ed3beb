// Errors and streams, as Argo's clients read them.
import { STATUS_CODES } from "node:http";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { ActionRefusal } from "../../model/errors.ts";
import { type Reason, ServiceError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import type { Call } from "../request.ts";
import { streamed } from "../streaming.ts";

const STATUSES = {
  Invalid: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  Conflict: 409,
  ServiceUnavailable: 503,
} as const satisfies Record<Reason, number>;

/** gRPC's, by status. */
const CODES: Partial<Record<number, number>> = {
  400: 3,
  401: 16,
  403: 7,
  404: 5,
  409: 6,
  413: 8,
  429: 8,
  501: 12,
  503: 14,
};
const [UNKNOWN, INTERNAL] = [2, 13];

/** Argo answers so where a Workflow does not lint, and Hera's users catch that. */
export class LintFailure extends Error {}

export interface Failure {
  readonly status: ContentfulStatusCode;
  readonly code: number;
  readonly message: string;
  readonly isOurBug: boolean;
}

export function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  if (error instanceof LintFailure) return { status: 500, code: UNKNOWN, message, isOurBug: false };
  const status =
    error instanceof HTTPException
      ? error.status
      : error instanceof ServiceError
        ? STATUSES[error.reason]
        : error instanceof ActionRefusal
          ? 409
          : undefined;
  return { status: status ?? 500, code: CODES[status ?? 500] ?? INTERNAL, message, isOurBug: status === undefined };
}

export function notImplemented(message: string): HTTPException {
  return new HTTPException(501, { message });
}

/** `send` takes any number of results. Argo's command reads only `data:` lines, and short comments. */
export function streamResults(
  call: Call,
  end: AbortSignal,
  produce: (send: (results: readonly object[]) => Promise<void>, signal: AbortSignal) => Promise<void>,
): Response {
  const isEvents = call.req.header("Accept") === "text/event-stream";
  const line = (message: object): string =>
    isEvents ? `data: ${JSON.stringify(message)}\n\n` : `${JSON.stringify(message)}\n`;
  const framing = {
    contentType: isEvents ? "text/event-stream" : "application/json",
    heartbeat: isEvents ? ":\n\n" : undefined,
    failure(error: unknown): string {
      const { status, code, message } = failureOf(error);
      return line({ error: { grpc_code: code, http_code: status, http_status: STATUS_CODES[status], message } });
    },
  };
  return streamed(call, end, framing, (write, signal) =>
    produce((results) => write(results.map((result) => line({ result })).join("")), signal),
  );
}
