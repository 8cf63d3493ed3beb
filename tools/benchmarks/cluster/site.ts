// The cluster that a trial runs in. It is thrown away afterwards, so nothing here tidies up.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { DirectApi, pathOf } from "../../testcluster/direct-api.ts";

const WRITERS = 32;
const DEADLINE_MS = 3_600_000;
const SETTLING_MS = 1500;

const eventSchema = z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]), object: z.unknown() });
const versionedSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

export const kubeconfig = z.string().parse(process.env.WAKELESS_TEST_KUBECONFIG);
export const api = new DirectApi(kubeconfig);

export interface Selection {
  readonly namespace: string;
  readonly resource: string;
  readonly selector?: Record<string, string>;
}

export interface Watched extends Selection {
  /** Says whether an object is in the state that is waited for, and throws if it never will be. */
  readonly isDone: (object: unknown) => boolean;
}

export interface Arrivals {
  /** Resolves once this many objects, in all, have been seen done. */
  readonly reach: (count: number) => Promise<void>;
  readonly close: () => void;
}

/** The watch is open when this resolves, so that opening it is not timed. */
export async function watchArrivals({ isDone, ...selection }: Watched): Promise<Arrivals> {
  const connection = new AbortController();
  const versions = await watchVersions(selection, connection.signal);
  const deadline = setTimeout(() => connection.abort(), DEADLINE_MS);
  let arrived = 0;
  return {
    reach: async (count) => {
      while (arrived < count) {
        const version = await versions.next();
        if (version.done) throw new Error(`only ${arrived} of ${count} ${selection.resource} were seen done`);
        if (isDone(version.value)) arrived++;
      }
    },
    close: () => {
      clearTimeout(deadline);
      connection.abort();
    },
  };
}

/** Notes what `read` makes of each version that is stored from now on. The function that it gives ends that. */
export async function collect<T>(selection: Selection, read: (object: unknown) => T): Promise<() => Promise<T[]>> {
  const connection = new AbortController();
  const versions = await watchVersions(selection, connection.signal);
  const notes: T[] = [];
  const reading = (async () => {
    for await (const object of versions) notes.push(read(object));
  })();
  return async () => {
    connection.abort();
    await reading;
    return notes;
  };
}

async function watchVersions(selection: Selection, signal: AbortSignal): Promise<AsyncGenerator> {
  const path = pathOf(selection.namespace, selection.resource);
  // Any version will do, and the newest may be one that the server's cache of this kind has yet to reach.
  const nothing = await api.text("GET", `${path}?resourceVersion=0&fieldSelector=metadata.name%3Dnothing`);
  let { resourceVersion } = versionedSchema.parse(JSON.parse(nothing)).metadata;
  const open = async (): Promise<AsyncIterable<string>> => {
    const query = new URLSearchParams({ ...selection.selector, watch: "1", allowWatchBookmarks: "1", resourceVersion });
    const input = await api.open("GET", `${path}?${query.toString()}`, undefined, signal);
    const reader = createInterface({ input, signal }).on("error", () => undefined);
    // Lines that come before there is an iterator would be lost.
    const lines = reader[Symbol.asyncIterator]();
    return { [Symbol.asyncIterator]: () => lines };
  };
  const first = await open();
  return (async function* () {
    // A busy server ends a watch that falls behind.
    for (let lines = first; ; lines = await open()) {
      for await (const line of lines) {
        const { type, object } = eventSchema.parse(JSON.parse(line));
        resourceVersion = versionedSchema.parse(object).metadata.resourceVersion;
        if (type === "ADDED" || type === "MODIFIED") yield object;
      }
      if (signal.aborted) return;
    }
  })();
}

/** Shows each step's pod once: when it has succeeded, and before the controller releases it. */
export function stepEndsIn(namespace: string): Selection {
  const selector = { fieldSelector: "status.phase=Succeeded", labelSelector: "workflows.argoproj.io/completed=false" };
  return { namespace, resource: "pods", selector };
}

export async function createAll(namespace: string, resource: string, objects: readonly object[]): Promise<void> {
  const waiting = objects.values();
  const write = async (): Promise<void> => {
    for (const object of waiting) await api.text("POST", pathOf(namespace, resource), object);
  };
  await Promise.all(Array.from({ length: WRITERS }, write));
}

/** Lets the Events of what went before be written, so that the next contender does not pay for them. */
export async function settle(): Promise<void> {
  const latestVersion = async (): Promise<string> =>
    versionedSchema.parse(JSON.parse(await api.text("GET", "/api/v1/namespaces/default/configmaps?limit=1"))).metadata
      .resourceVersion;
  for (let before = Number(await latestVersion()); ;) {
    await sleep(SETTLING_MS);
    const after = Number(await latestVersion());
    // Leases are renewed all the while.
    if (after - before < 10) return;
    before = after;
  }
}
