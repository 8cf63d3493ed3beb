// The wire to an API server. The simulation replaces this and nothing above it.

export interface ApiRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With its query string. */
  readonly path: string;
  readonly body?: string;
  readonly contentType?: string;
  readonly accept?: string;
  /** Aborting rejects the request, or ends its stream, at once. */
  readonly signal: AbortSignal;
}

export interface ApiResponse {
  readonly status: number;
  readonly body: string;
  /** The texts of its `Warning` headers. */
  readonly warnings: readonly string[];
  /** Its `Retry-After` header. */
  readonly retryAfter?: string | undefined;
}

/** No more is read until a promise that it returns has resolved. */
export type OnLine = (line: string) => Promise<void> | void;

/** Any answer resolves, whatever its status. Only the lack of one rejects. */
export interface Transport {
  /** Resolves once there are credentials to send, which may take a person's login. */
  authenticate?(signal: AbortSignal): Promise<unknown>;
  request(request: ApiRequest): Promise<ApiResponse>;
  /** Hands each line of a 200 answer to `onLine` as it arrives, and resolves, with an empty body, at its end. */
  stream(request: ApiRequest, onLine: OnLine): Promise<ApiResponse>;
  /** Closes idle connections. */
  close(): void;
}
