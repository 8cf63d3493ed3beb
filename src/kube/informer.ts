// An informer without a store: it lists, then watches, and lists again whenever it cannot resume. Each object goes to a
// handler and is not kept.
import * as z from "zod";
import { backoffMs, type BackoffPolicy, DEFAULT_BACKOFF } from "../util/backoff.ts";
import { type Clock, pause } from "../util/clock.ts";
import { parseJsonAs } from "../util/json.ts";
import { systemClock } from "../util/system-clock.ts";
import { ApiError, hasStatus } from "./api-error.ts";
import type { KubeClient, ListOptions, Selectors } from "./client.ts";
import { type Collection, collectionPath } from "./resources.ts";

/** The server is asked to end a watch after one to two times this, so that watches do not all reconnect together. */
const MIN_WATCH_SECONDS = 120;
/** A watch that outlives its `timeoutSeconds` by this much is on a dead connection. */
const DEADLINE_MARGIN_MS = 10_000;
/** A watch that ends sooner than this is not reopened at once. */
const MIN_HEALTHY_WATCH_MS = 1000;

export interface InformerOptions {
  readonly client: KubeClient;
  readonly clock?: Clock;
  readonly backoff?: BackoffPolicy;
  readonly collection: Collection;
  readonly selectors: Selectors;
  /** For the lists, if they need not show all that is watched. */
  readonly listOptions?: ListOptions;
  readonly onChanged: (object: unknown) => void;
  /** The object was deleted, or no longer matches the selectors. */
  readonly onGone?: (object: unknown) => void;
  /** All objects that exist, with these UIDs, have gone to `onChanged`. Deletions before now may have been missed. */
  readonly onListed?: (uids: ReadonlySet<string>) => void;
  /** A request failed and will be repeated, or a handler threw. The informer goes on. */
  readonly onError?: (error: unknown) => void;
}

const eventSchema = z.object({
  type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
  object: z.unknown(),
});
const versionedSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const identifiedSchema = z.object({ metadata: z.object({ uid: z.string() }) });

export class Informer {
  readonly #options: Required<InformerOptions>;
  #stopped = false;
  /** Ends the current connection or pause. */
  #interrupt: (() => void) | undefined;
  /** Where to resume. Undefined calls for a list. */
  #resourceVersion: string | undefined;
  #failures = 0;

  constructor(options: InformerOptions) {
    const unheard = { onGone: () => {}, onListed: () => {}, onError: () => {} };
    this.#options = {
      clock: systemClock,
      backoff: DEFAULT_BACKOFF,
      listOptions: options.selectors,
      ...unheard,
      ...options,
    };
  }

  /** Up to which the handlers have heard of every change. Undefined until it has listed, or listed again. */
  get resourceVersion(): string | undefined {
    return this.#resourceVersion;
  }

  /** Resolves after the first list, or when the informer is stopped. */
  start(): Promise<void> {
    return new Promise((resolve) => void this.#run(resolve).then(resolve));
  }

  /** No handler is called after this. */
  stop(): void {
    this.#stopped = true;
    this.#interrupt?.();
  }

  async #run(onListed: () => void): Promise<void> {
    while (!this.#stopped) {
      try {
        if (this.#resourceVersion === undefined) await this.#list();
        onListed();
        if (this.#resourceVersion !== undefined && !this.#stopped) await this.#watch(this.#resourceVersion);
      } catch (error) {
        if (this.#stopped) return;
        if (cannotResume(error)) this.#resourceVersion = undefined;
        // History expires in the ordinary course of things.
        if (!hasStatus(error, 410)) this.#options.onError(error);
        await this.#pause();
      }
    }
  }

  async #list(): Promise<void> {
    const { client, collection, listOptions, onChanged, onListed } = this.#options;
    const uids = new Set<string>();
    let resourceVersion: string | undefined;
    for await (const page of client.pages(collection, listOptions)) {
      if (this.#stopped) return;
      resourceVersion = page.resourceVersion;
      for (const item of page.items) {
        const uid = identifiedSchema.safeParse(item).data?.metadata.uid;
        if (uid !== undefined) uids.add(uid);
        this.#notify(onChanged, item);
      }
    }
    this.#resourceVersion = resourceVersion;
    this.#notify(onListed, uids);
  }

  async #watch(resourceVersion: string): Promise<void> {
    const { client, clock, collection, selectors } = this.#options;
    const timeoutSeconds = Math.floor(MIN_WATCH_SECONDS * (1 + clock.random()));
    const query = { ...selectors, watch: true, resourceVersion, allowWatchBookmarks: true, timeoutSeconds };
    const connection = new AbortController();
    const limits = { signal: connection.signal, timeoutMs: timeoutSeconds * 1000 + DEADLINE_MARGIN_MS, of: collection };
    const openedAt = clock.now();
    let failure: { error: unknown } | undefined;
    this.#interrupt = () => connection.abort();
    await client
      .stream(collectionPath(collection), query, limits, (line) => {
        if (failure || line === "") return;
        try {
          this.#read(line);
        } catch (error) {
          failure = { error };
          connection.abort();
        }
      })
      .catch((error: unknown) => (failure ??= { error }));
    const lasted = clock.now() - openedAt >= MIN_HEALTHY_WATCH_MS;
    if (failure) throw failure.error;
    if (lasted) this.#failures = 0;
    else await this.#pause();
  }

  #read(line: string): void {
    const event = parseJsonAs(eventSchema, line);
    if (event?.type === "ERROR") throw ApiError.fromStatus(event.object);
    const resourceVersion = versionedSchema.safeParse(event?.object).data?.metadata.resourceVersion;
    if (event === undefined || resourceVersion === undefined) {
      // Resuming could meet the same line again, and skipping it could lose a change.
      this.#resourceVersion = undefined;
      throw new ApiError("the watch sent a line that is not an event");
    }
    this.#resourceVersion = resourceVersion;
    this.#failures = 0;
    if (event.type === "BOOKMARK") return;
    this.#notify(event.type === "DELETED" ? this.#options.onGone : this.#options.onChanged, event.object);
  }

  #notify<T>(handler: (value: T) => void, value: T): void {
    if (this.#stopped) return;
    try {
      handler(value);
    } catch (error) {
      this.#options.onError(error);
    }
  }

  async #pause(): Promise<void> {
    if (this.#stopped) return;
    const { clock, backoff } = this.#options;
    const waiting = new AbortController();
    this.#interrupt = () => waiting.abort();
    await pause(clock, backoffMs(backoff, ++this.#failures, clock.random()), waiting.signal);
  }
}

/** The version is older than the server's history, or newer than anything it has seen. */
function cannotResume(error: unknown): boolean {
  return hasStatus(error, 410) || (hasStatus(error, 504) && /too large resource version/i.test(error.message));
}
