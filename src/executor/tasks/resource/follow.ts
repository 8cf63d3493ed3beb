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

export interface FollowContext {
  readonly client: KubeClient;
  readonly signal: AbortSignal;
  log(line: string): void;
}

type Predicate = (object: LiveObject) => boolean;

/** Resolves to the state that `isDone` accepts, or to undefined once the object with this UID is gone. */
export async function follow(
  handled: Handled,
  isDone: Predicate,
  context: FollowContext,
): Promise<LiveObject | undefined> {
  try {
    return await watch(handled, isDone, context);
  } catch (error) {
    if (!cannotBeWatched(error)) throw error;
    // Roles that were written for Argo often allow only `get`.
    context.log(`cannot list and watch ${nameOf(handled)}, so it is read every ${POLL_MS / 1000}s`);
    return poll(handled, isDone, context);
  }
}

function cannotBeWatched(error: unknown): boolean {
  return hasStatus(error, 400, 403, 404, 405);
}

function watch(handled: Handled, isDone: Predicate, context: FollowContext): Promise<LiveObject | undefined> {
  const { client, signal } = context;
  const { name, uid } = handled.object.metadata;
  let stop: (() => void) | undefined;
  return new Promise<LiveObject | undefined>((resolve, reject) => {
    signal.throwIfAborted();
    const consider = (item: unknown, isGone: boolean): void => {
      const object = liveSchema.parse(item);
      if (object.metadata.uid !== uid) return;
      // The last state of a deleted object still counts: a Job with a short time to live goes as soon as it has
      // finished.
      if (isDone(object)) resolve(object);
      else if (isGone) resolve(undefined);
    };
    const informer = new Informer({
      client,
      clock: systemClock,
      backoff: DEFAULT_BACKOFF,
      collection: handled,
      selectors: { fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, "\\$&")}` },
      onChanged: (item) => consider(item, false),
      onGone: (item) => consider(item, true),
      onListed: (uids) => uids.has(uid ?? "") || resolve(undefined),
      onError(error) {
        if (!(error instanceof ApiError) || cannotBeWatched(error)) reject(error);
        else context.log(`the watch on ${nameOf(handled)} dropped, and is resumed: ${error.message}`);
      },
    });
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    stop = () => {
      informer.stop();
      signal.removeEventListener("abort", abort);
    };
    void informer.start();
  }).finally(() => stop?.());
}

async function poll(handled: Handled, isDone: Predicate, context: FollowContext): Promise<LiveObject | undefined> {
  const { name, uid } = handled.object.metadata;
  for (;;) {
    try {
      const object = liveSchema.optional().parse(await context.client.get({ ...handled, name }));
      if (!object || object.metadata.uid !== uid) return undefined;
      if (isDone(object)) return object;
    } catch (error) {
      if (!(error instanceof ApiError) || cannotBeWatched(error)) throw error;
      context.log(`cannot read ${nameOf(handled)} just now: ${messageOf(error)}`);
    }
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}
