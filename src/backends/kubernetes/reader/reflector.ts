// A watch as a stream of snapshots.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient, Selectors } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import type { Collection } from "../../../kube/resources.ts";
import { DEFAULT_BACKOFF } from "../../../util/backoff.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { Bell, sleep } from "../../../util/waiting.ts";
import { runHeaderSchema } from "../adapters/cluster-store.ts";

const MIN_INTERVAL_MS = 100;

export interface ReflectorOptions<T> {
  readonly client: KubeClient;
  readonly collection: Collection;
  readonly selectors: Selectors;
  readonly read: (object: unknown) => T;
  /** Hears the last state of an object that has gone, which no snapshot may have shown. */
  readonly onGone?: (object: unknown) => void;
  /** Hears of the first failure of each outage. */
  readonly onTrouble: (error: unknown) => void;
}

/** What matches, by UID: at once, and after each change. Throws if the first list fails, and outlasts any later outage. */
export async function* reflect<T>(
  { read, onTrouble, onGone, ...where }: ReflectorOptions<T>,
  signal: AbortSignal,
): AsyncGenerator<ReadonlyMap<string, T>> {
  const objects = new Map<string, T>();
  const uidOf = (object: unknown): string => runHeaderSchema.parse(object).metadata.uid;
  const bell = new Bell();
  const state: { hasListed: boolean; isInTrouble: boolean; failure?: { error: unknown } } = {
    hasListed: false,
    isInTrouble: false,
  };
  const announce = (): void => {
    state.isInTrouble = false;
    if (state.hasListed) bell.ring();
  };
  const watch = new Informer({
    ...where,
    clock: systemClock,
    backoff: DEFAULT_BACKOFF,
    onChanged(object) {
      objects.set(uidOf(object), read(object));
      announce();
    },
    onGone(object) {
      objects.delete(uidOf(object));
      onGone?.(object);
      announce();
    },
    onListed(uids) {
      for (const uid of objects.keys()) if (!uids.has(uid)) objects.delete(uid);
      state.hasListed = true;
      announce();
    },
    onError(error) {
      // An API server that is starting up refuses everyone for a moment.
      if (!state.hasListed || (!state.isInTrouble && hasStatus(error, 401, 403))) {
        state.failure = { error };
        bell.ring();
      } else if (!state.isInTrouble) onTrouble(error);
      state.isInTrouble = true;
    },
  });
  void watch.start();
  try {
    for (await bell.heard(signal); !signal.aborted; await bell.heard(signal)) {
      if (state.failure) throw state.failure.error;
      yield objects;
      await sleep(MIN_INTERVAL_MS, signal);
    }
  } finally {
    watch.stop();
  }
}
