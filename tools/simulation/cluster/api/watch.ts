import { MINUTE_MS, SECOND_MS, type VirtualTime } from "../../virtual-time.ts";
import { type ApiObject, jsonOf, withMetadata } from "../objects.ts";
import { ApiError } from "./errors.ts";
import { type Call, servedFor } from "./route.ts";
import { filterOf } from "./selectors.ts";
import type { Change, Store } from "./store.ts";

const BOOKMARK_INTERVAL_MS = MINUTE_MS;
const DEFAULT_TIMEOUT_SECONDS = 1800;

export interface WatchSink {
  line(text: string): void;
  end(): void;
}

/** Serves one watch until it times out. Returns a function that closes it sooner. */
export function serveWatch(store: Store, time: VirtualTime, call: Call, sink: WatchSink): () => void {
  const { kind = "", namespace, query } = call;
  const send = (type: string, object: object): void => sink.line(`{"type":"${type}","object":${jsonOf(object)}}`);
  const selects = filterOf(query);
  const matches = (object: ApiObject | undefined): object is ApiObject =>
    object?.kind === kind && (namespace ?? object.metadata.namespace) === object.metadata.namespace && selects(object);
  // An object that enters or leaves the selection looks as if it were created, or deleted as it was before.
  const relay = ({ type, object, previous }: Change): void => {
    const matched = matches(previous);
    if (type !== "DELETED" && matches(object)) send(matched ? "MODIFIED" : "ADDED", servedFor(call, object));
    else if (matched) {
      const last =
        type === "DELETED" ? object : withMetadata(previous, { resourceVersion: object.metadata.resourceVersion });
      send("DELETED", servedFor(call, last));
    }
  };

  const since = Number(query.get("resourceVersion"));
  const missed = since === 0 ? [] : store.changesAfter(since);
  if (missed === undefined) {
    send("ERROR", new ApiError("Expired", `too old resource version: ${since} (${store.revision})`));
    sink.end();
    return () => undefined;
  }
  if (since === 0) for (const object of store.all().filter(matches)) send("ADDED", servedFor(call, object));
  missed.forEach(relay);

  const unsubscribe = store.subscribe(relay);
  let cancelBookmark: (() => void) | undefined;
  const scheduleBookmark = (): void => {
    cancelBookmark = time.after(BOOKMARK_INTERVAL_MS, () => {
      send("BOOKMARK", { kind, metadata: { resourceVersion: String(store.revision) } });
      scheduleBookmark();
    });
  };
  if (query.get("allowWatchBookmarks") === "true") scheduleBookmark();
  const cancelTimeout = time.after(Number(query.get("timeoutSeconds") ?? DEFAULT_TIMEOUT_SECONDS) * SECOND_MS, () => {
    close();
    sink.end();
  });
  const close = (): void => {
    unsubscribe();
    cancelBookmark?.();
    cancelTimeout();
  };
  return close;
}
