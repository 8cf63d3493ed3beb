// The verbs of the Kubernetes API, on untyped objects. Every request has a deadline, and only one that the server
// has throttled is repeated here.
import * as z from "zod";
import { retryAfterMs } from "../util/backoff.ts";
import { type Clock, pause } from "../util/clock.ts";
import { messageOf } from "../util/errors.ts";
import { FairQueue } from "../util/fair-queue.ts";
import { ApiError, unlessNotFound } from "./api-error.ts";
import { type RateLimit, TokenBucket } from "./rate-limit.ts";
import {
  type Collection,
  collectionPath,
  objectPath,
  type Query,
  type Resource,
  type Target,
  withQuery,
} from "./resources.ts";
import type { ApiRequest, ApiResponse, OnLine, Transport } from "./transport.ts";

export const DEFAULT_REQUEST_TIMEOUT_MS = 30_000;
/** More than one reconciler asks for, so that a run whose requests all hang leaves room for the others. */
export const DEFAULT_CONCURRENCY = 64;
const PAGE_SIZE = 250;
/** So that one wrong header cannot stop a controller for good. */
const MAX_RETRY_AFTER_MS = 5 * 60_000;
const JSON_TYPE = "application/json";

export interface ClientOptions {
  /** Counted from when a request is sent, so that waiting for a turn never makes it fail. */
  readonly requestTimeoutMs: number;
  /** Requests in flight for each kind. Kinds do not share them, so stuck pod writes cannot hold up a status write. */
  readonly concurrency?: number;
  /** For all kinds together. Streams are not counted. */
  readonly rateLimit?: RateLimit;
  /** Called with how long each request waited for its turn and for the rate limit. */
  readonly onDequeued?: (waitedMs: number) => void;
  readonly onWarning?: (text: string) => void;
}

export interface Selectors {
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
}

export interface ListOptions extends Selectors {
  /** Lets the server answer from its cache. For a current list it may read every object from etcd, whatever is selected. */
  readonly mayBeStale?: boolean;
}

/** With the usual "0" for any version, the answer would not come in pages. */
const ANY_VERSION = { resourceVersion: "1", resourceVersionMatch: "NotOlderThan" };

export interface Page {
  readonly items: readonly unknown[];
  readonly resourceVersion: string;
}

export type PatchOperation =
  { op: "test" | "add" | "replace"; path: string; value: unknown } | { op: "remove"; path: string };

export interface DeleteOptions {
  /** The default differs by kind, so there is none here. */
  readonly propagationPolicy: "Background" | "Foreground" | "Orphan";
  /** A name can be reused. The answer is 409 if it has been. */
  readonly uid: string;
  readonly resourceVersion?: string | undefined;
}

export interface LogOptions {
  readonly container: string;
  readonly tailLines?: number;
  readonly limitBytes: number;
}

type Call = Omit<ApiRequest, "signal">;

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullish(),
});

function acceptOf({ metadataOnly }: Collection, shape: "" | "List" = ""): string | undefined {
  return metadataOnly ? `${JSON_TYPE};as=PartialObjectMetadata${shape};g=meta.k8s.io;v=v1, ${JSON_TYPE}` : undefined;
}

export class KubeClient {
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #options: ClientOptions;
  readonly #queues = new Map<Resource, FairQueue>();
  readonly #inFlight = new Set<AbortController>();
  readonly #bucket: TokenBucket | undefined;
  /** Until when `Retry-After` holds back the requests for a kind, or the stream at a path. */
  readonly #heldUntil = new Map<Resource | string, number>();

  constructor(transport: Transport, clock: Clock, options: ClientOptions) {
    this.#transport = transport;
    this.#clock = clock;
    this.#options = options;
    this.#bucket = options.rateLimit && new TokenBucket(options.rateLimit, clock);
  }

  /** Resolves to undefined if there is no such object. */
  async get(target: Target): Promise<unknown> {
    return this.send(target, { method: "GET", path: objectPath(target) }).catch(unlessNotFound);
  }

  /** One consistent snapshot, a page at a time. */
  async *pages(
    collection: Collection,
    { mayBeStale, ...selectors }: ListOptions,
    limit = PAGE_SIZE,
  ): AsyncGenerator<Page> {
    let token: string | undefined;
    do {
      const start = mayBeStale && !token ? ANY_VERSION : { continue: token };
      const path = withQuery(collectionPath(collection), { ...selectors, limit, ...start });
      const page = pageSchema.safeParse(
        await this.send(collection, { method: "GET", path, accept: acceptOf(collection, "List") }),
      );
      if (!page.success) throw new ApiError(`the answer to GET ${collectionPath(collection)} is not a list`);
      yield { items: page.data.items ?? [], resourceVersion: page.data.metadata.resourceVersion };
      token = page.data.metadata.continue;
    } while (token);
  }

  /** Keeps only what `read` makes of each item, so that whole objects are held one page at a time. */
  async list<T>(collection: Collection, selectors: ListOptions, read: (item: unknown) => T): Promise<T[]> {
    const results: T[] = [];
    for await (const page of this.pages(collection, selectors)) results.push(...page.items.map((item) => read(item)));
    return results;
  }

  async create(collection: Collection, object: object): Promise<unknown> {
    return this.#write(collection, "POST", collectionPath(collection), object);
  }

  /** For a subresource that is a request, such as a service account's `token`. */
  async createAt(target: Target, object: object): Promise<unknown> {
    return this.#write(target, "POST", objectPath(target), object);
  }

  async update(target: Target, object: object): Promise<unknown> {
    return this.updateFromJson(target, JSON.stringify(object));
  }

  async updateFromJson(target: Target, body: string): Promise<unknown> {
    return this.send(target, { method: "PUT", path: objectPath(target), body, contentType: JSON_TYPE });
  }

  async jsonPatch(target: Target, operations: readonly PatchOperation[]): Promise<unknown> {
    return this.#write(target, "PATCH", objectPath(target), operations, "application/json-patch+json");
  }

  async mergePatch(target: Target, patch: object): Promise<unknown> {
    return this.#write(target, "PATCH", objectPath(target), patch, "application/merge-patch+json");
  }

  /** Server-side apply: creates or updates, and removes the fields that this manager set before and now leaves out. */
  async apply(target: Target, object: object, fieldManager: string): Promise<unknown> {
    const path = withQuery(objectPath(target), { fieldManager, force: true });
    return this.#write(target, "PATCH", path, object, "application/apply-patch+yaml");
  }

  /** Resolves to the object or to a `Status`, as the server chooses. */
  async delete(target: Target, { propagationPolicy, uid, resourceVersion }: DeleteOptions): Promise<unknown> {
    const preconditions = { uid, resourceVersion };
    const options = { apiVersion: "v1", kind: "DeleteOptions", propagationPolicy, preconditions };
    return this.#write(target, "DELETE", objectPath(target), options);
  }

  /** Any request that has no verb of its own here. */
  async send(collection: Collection, call: Call): Promise<unknown> {
    const body = await this.#text(collection, { accept: acceptOf(collection), ...call });
    try {
      return JSON.parse(body);
    } catch (cause) {
      throw new ApiError(`the answer to ${call.method} ${call.path} is not JSON`, { cause });
    }
  }

  async logs(pod: Target, options: LogOptions): Promise<string> {
    return this.#text(pod, { method: "GET", path: withQuery(`${objectPath(pod)}/log`, { ...options }) });
  }

  /** Reads a long answer line by line, outside the concurrency limit. Without `timeoutMs` it has no deadline. */
  async stream(
    path: string,
    query: Query,
    { signal, timeoutMs, of }: { signal: AbortSignal; timeoutMs?: number; of?: Collection },
    onLine: OnLine,
  ): Promise<void> {
    const request = new AbortController();
    const abort = (): void => request.abort(new ApiError("the request was cancelled"));
    if (signal.aborted) return;
    signal.addEventListener("abort", abort);
    try {
      await this.#exchange(path, request, timeoutMs, () =>
        this.#transport.stream(
          { method: "GET", path: withQuery(path, query), accept: of && acceptOf(of), signal: request.signal },
          onLine,
        ),
      );
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  /** Rejects every request that is waiting or under way. */
  abortAll(): void {
    const error = new ApiError("the request was cancelled");
    for (const queue of this.#queues.values()) queue.clear(error);
    for (const request of this.#inFlight) request.abort(error);
  }

  #write(to: Collection, method: Call["method"], path: string, body: object, contentType?: string): Promise<unknown> {
    return this.send(to, { method, path, body: JSON.stringify(body), contentType: contentType ?? JSON_TYPE });
  }

  #text({ resource, flow = "" }: Collection, call: Call): Promise<string> {
    const queue = this.#queues.get(resource) ?? new FairQueue(this.#options.concurrency ?? DEFAULT_CONCURRENCY);
    this.#queues.set(resource, queue);
    const queuedAt = this.#clock.now();
    return queue.run(flow, async () => {
      const request = new AbortController();
      const delayMs = this.#bucket?.take() ?? 0;
      if (delayMs > 0) await this.#holdBack(request, delayMs);
      this.#options.onDequeued?.(Math.max(0, this.#clock.now() - queuedAt));
      return this.#exchange(resource, request, this.#options.requestTimeoutMs, () =>
        this.#transport.request({ ...call, signal: request.signal }),
      );
    });
  }

  async #holdBack(request: AbortController, delayMs: number): Promise<void> {
    this.#inFlight.add(request);
    await pause(this.#clock, delayMs, request.signal);
    this.#inFlight.delete(request);
    request.signal.throwIfAborted();
  }

  /** A throttled request has had no effect. It is repeated for as long as an answer would be waited for. */
  async #exchange(
    subject: Resource | string,
    request: AbortController,
    timeoutMs: number | undefined,
    send: () => Promise<ApiResponse>,
  ): Promise<string> {
    const givesUpAt = this.#clock.now() + this.#options.requestTimeoutMs;
    for (;;) {
      for (let heldMs; (heldMs = this.#heldMs(subject)) > 0;) await this.#holdBack(request, heldMs);
      const { status, body, warnings, retryAfter } = await this.#answer(request, timeoutMs, send);
      for (const warning of warnings) this.#options.onWarning?.(warning);
      if (status >= 200 && status <= 299) return body;
      const now = this.#clock.now();
      const waitMs = Math.min(retryAfterMs(retryAfter, now), MAX_RETRY_AFTER_MS);
      if (waitMs > this.#heldMs(subject)) this.#heldUntil.set(subject, now + waitMs);
      if (status !== 429 || waitMs === 0 || now + waitMs > givesUpAt) throw ApiError.fromAnswer(status, body);
    }
  }

  #heldMs(subject: Resource | string): number {
    const heldMs = Math.max(0, (this.#heldUntil.get(subject) ?? 0) - this.#clock.now());
    if (heldMs === 0) this.#heldUntil.delete(subject);
    return heldMs;
  }

  async #answer(
    request: AbortController,
    timeoutMs: number | undefined,
    send: () => Promise<ApiResponse>,
  ): Promise<ApiResponse> {
    let cancelDeadline: (() => void) | undefined;
    this.#inFlight.add(request);
    try {
      // The server cannot be late before it has been asked.
      if (this.#transport.authenticate) await this.#transport.authenticate(request.signal);
      if (timeoutMs !== undefined) {
        const late = `the API server did not answer within ${timeoutMs / 1000}s`;
        cancelDeadline = this.#clock.after(timeoutMs, () => request.abort(new ApiError(late)));
      }
      return await send();
    } catch (cause) {
      const reason: unknown = request.signal.reason;
      throw reason instanceof ApiError ? reason : new ApiError(messageOf(cause), { cause });
    } finally {
      cancelDeadline?.();
      this.#inFlight.delete(request);
    }
  }
}
