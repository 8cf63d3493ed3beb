import * as z from "zod";
import { parseJsonAs } from "../util/json.ts";

const MAX_QUOTED_BODY_LENGTH = 300;

const statusSchema = z.object({
  kind: z.literal("Status"),
  code: z.number().optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
});

/** A request that the API server refused, or did not answer. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** The HTTP status. Undefined if no usable answer came, in which case the request may still have taken effect. */
  readonly status: number | undefined;
  /** Kubernetes' word for it, such as `AlreadyExists`. Undefined if the answer was not a `Status` object. */
  readonly reason: string | undefined;

  constructor(message: string, details: { status?: number; reason?: string; cause?: unknown } = {}) {
    super(message, { cause: details.cause });
    this.status = details.status;
    this.reason = details.reason;
  }

  static fromAnswer(status: number, body: string): ApiError {
    const fallback = `HTTP ${status}: ${body.trim().slice(0, MAX_QUOTED_BODY_LENGTH)}`;
    const { message = fallback, reason } = parseJsonAs(statusSchema, body) ?? {};
    return new ApiError(message, { status, reason });
  }

  /** For the `Status` that an ERROR event of a watch carries. */
  static fromStatus(object: unknown): ApiError {
    const status = statusSchema.safeParse(object).data;
    return new ApiError(status?.message ?? "the watch failed", { status: status?.code, reason: status?.reason });
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && error.status !== undefined && statuses.includes(error.status);
}

/** Whether the API server itself said that the object does not exist. A bare 404 from a proxy proves nothing. */
export function isNotFound(error: unknown): boolean {
  return hasStatus(error, 404) && error.reason === "NotFound";
}

export function unlessNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

/** Whether the cluster does not know the kind at all. */
export function isUnserved(error: unknown): boolean {
  if (!hasStatus(error, 404)) return false;
  return error.reason === undefined || error.message.includes("could not find the requested resource");
}

/** Whether a write came too late: its object has gone, or is no longer the one that was read. */
export function isOvertaken(error: unknown): boolean {
  return isNotFound(error) || hasStatus(error, 409);
}

export function unlessOvertaken(error: unknown): void {
  if (!isOvertaken(error)) throw error;
}

/** For a create. Whether its namespace is being deleted, or has gone. */
export function isNamespaceEnding(error: unknown): boolean {
  return hasStatus(error, 404) || (hasStatus(error, 403) && error.message.includes("is being terminated"));
}
