// Follows one object until something is true of it. A watch that drops is resumed, for as long as it takes.
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { DEFAULT_BACKOFF } from "../../../util/backoff.ts";
import { messageOf } from "../../../util/errors.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { type Handled, type LiveObject, liveSchema, nameOf } from "./objects.ts";

const POLL_MS = 5000;

export interface Following {
  readonly client: KubeClient;
  readonly signal: AbortSignal;
  log(line: string): void;
}

type IsEnough = (object: LiveObject) => boolean;

/** Resolves to the state that was enough, or to undefined once the object is gone. A namesake is another object. */
export async function follow(handled: Handled, isEnough: IsEnough, how: Following): Promise<LiveObject | undefined> {
  try {
    return await watch(handled, isEnough, how);
  } catch (error) {
    if (!cannotBeWatched(error)) throw error;
    // Roles that were written for Argo often allow only `get`.
    how.log(`cannot list and watch ${nameOf(handled)}, so it is read every ${POLL_MS / 1000}s`);
    return poll(handled, isEnough, how);
  }
}

function cannotBeWatched(error: unknown): boolean {
  return hasStatus(error, 400, 403, 404, 405);
}

function watch(handled: Handled, isEnough: IsEnough, how: Following): Promise<LiveObject | undefined> {
  const { name, uid } = handled.object.metadata;
  const { promise, resolve, reject } = deferred<LiveObject | undefined>();
  const consider = (item: unknown, isGone: boolean): void => {
    const object = liveSchema.parse(item);
    if (object.metadata.uid !== uid) return;
    // The last state of a deleted object still counts: a Job with a short time to live goes as soon as it has finished.
    if (isEnough(object)) resolve(object);
    else if (isGone) resolve(undefined);
  };
  const watcher = new Informer({
    client: how.client,
    clock: systemClock,
    backoff: DEFAULT_BACKOFF,
    collection: handled,
    selectors: { fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, "\\$&")}` },
    onChanged: (item) => consider(item, false),
    onGone: (item) => consider(item, true),
    onListed: (uids) => uids.has(uid ?? "") || resolve(undefined),
    onError(error) {
      if (!(error instanceof ApiError) || cannotBeWatched(error)) reject(error);
      else how.log(`the watch on ${nameOf(handled)} dropped, and is resumed: ${error.message}`);
    },
  });
  const abort = (): void => reject(how.signal.reason);
  how.signal.throwIfAborted();
  how.signal.addEventListener("abort", abort);
  void watcher.start();
  return promise.finally(() => {
    watcher.stop();
    how.signal.removeEventListener("abort", abort);
  });
}

async function poll(handled: Handled, isEnough: IsEnough, how: Following): Promise<LiveObject | undefined> {
  const { name, uid } = handled.object.metadata;
  for (;;) {
    try {
      const object = liveSchema.optional().parse(await how.client.get({ ...handled, name }));
      if (!object || object.metadata.uid !== uid) return undefined;
      if (isEnough(object)) return object;
    } catch (error) {
      if (!(error instanceof ApiError) || cannotBeWatched(error)) throw error;
      how.log(`cannot read ${nameOf(handled)} just now: ${messageOf(error)}`);
    }
    await sleep(POLL_MS, undefined, { signal: how.signal });
  }
}

function deferred<T>(): { promise: Promise<T>; resolve: (value: T) => void; reject: (error: unknown) => void } {
  let settle!: { resolve: (value: T) => void; reject: (error: unknown) => void };
  const promise = new Promise<T>((resolve, reject) => (settle = { resolve, reject }));
  return { promise, ...settle };
}
