// A watch as a stream of snapshots.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient, Selectors } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import type { Collection } from "../../../kube/resources.ts";
import { Bell, sleep } from "../../../util/waiting.ts";
import { runHeaderSchema } from "../record/cluster-store.ts";

const MIN_INTERVAL_MS = 100;

export interface ReflectorOptions<T> {
  readonly client: KubeClient;
  readonly collection: Collection;
  readonly selectors: Selectors;
  readonly read: (object: unknown) => T;
  /** Hears the last state of an object that has gone, which no snapshot may have shown. */
  readonly onGone?: (object: unknown) => void;
  /** Hears of the first failure of each outage. */
  readonly onTrouble?: (error: unknown) => void;
  /** Outlasts an outage at the start too. */
  readonly isPatient?: boolean;
  /** Whoever rings it gets another snapshot. */
  readonly bell?: Bell;
}

/** What matches, by UID: at once, and after each change. Throws if the first list fails, and outlasts any later outage. */
export async function* reflect<T>(
  { read, onTrouble, onGone, isPatient, bell = new Bell(), ...where }: ReflectorOptions<T>,
  signal: AbortSignal,
): AsyncGenerator<ReadonlyMap<string, T>> {
  const objects = new Map<string, T>();
  let hasListed = false;
  let isInTrouble = false;
  let failure: { error: unknown } | undefined;
  const announce = (): void => {
    isInTrouble = false;
    if (hasListed) bell.ring();
  };
  const watch = new Informer({
    ...where,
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
      hasListed = true;
      announce();
    },
    onError(error) {
      // An API server that is starting up refuses everyone for a moment.
      if ((!hasListed && !isPatient) || (!isInTrouble && hasStatus(error, 401, 403))) {
        failure = { error };
        bell.ring();
      } else if (!isInTrouble) onTrouble?.(error);
      isInTrouble = true;
    },
  });
  void watch.start();
  try {
    for (await bell.heard(signal); !signal.aborted; await bell.heard(signal)) {
      if (failure) throw failure.error;
      yield objects;
      await sleep(MIN_INTERVAL_MS, signal);
    }
  } finally {
    watch.stop();
  }
}

function uidOf(object: unknown): string {
  return runHeaderSchema.parse(object).metadata.uid;
}

/** The states of one object, until it is gone. With no UID, that is the one which has the name at first. */
export async function* watchObject(
  options: Omit<ReflectorOptions<unknown>, "selectors" | "read" | "onGone">,
  { name, uid: wanted }: { readonly name: string; readonly uid: string | undefined },
  signal: AbortSignal,
): AsyncGenerator<unknown, void, void> {
  const deleted: unknown[] = [];
  const selectors = { fieldSelector: `metadata.name=${name}` };
  const onGone = (object: unknown): void => void deleted.push(object);
  let uid = wanted;
  for await (const objects of reflect({ ...options, selectors, read: (object) => object, onGone }, signal)) {
    uid ??= [...objects.keys()][0] ?? "";
    // With a short ttlStrategy, a run's end and its deletion arrive together.
    const isPresent = objects.has(uid);
    const object = objects.get(uid) ?? deleted.findLast((each) => uidOf(each) === uid);
    if (object !== undefined) yield object;
    if (!isPresent) return;
  }
}
