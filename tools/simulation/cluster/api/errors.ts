const CODES = {
  BadRequest: 400,
  Forbidden: 403,
  NotFound: 404,
  MethodNotAllowed: 405,
  AlreadyExists: 409,
  Conflict: 409,
  Expired: 410,
  RequestEntityTooLarge: 413,
  UnsupportedMediaType: 415,
  Invalid: 422,
  TooManyRequests: 429,
  InternalError: 500,
  ServiceUnavailable: 503,
  Timeout: 504,
} as const;

export type StatusReason = keyof typeof CODES;

/** A refusal, which serializes as a Kubernetes `Status`. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly reason: StatusReason;
  readonly code: number;
  readonly #details: object | undefined;

  constructor(reason: StatusReason, message: string, details?: object) {
    super(message);
    this.reason = reason;
    this.code = CODES[reason];
    this.#details = details;
  }

  toJSON(): object {
    const { message, reason, code } = this;
    return { kind: "Status", apiVersion: "v1", status: "Failure", message, reason, details: this.#details, code };
  }
}
