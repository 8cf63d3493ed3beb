// The cluster that a trial runs in. It is thrown away afterwards, so nothing here tidies up.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { DirectApi, pathOf } from "../../testcluster/direct-api.ts";

const WRITERS = 32;
const DEADLINE_MS = 900_000;
const SETTLING_MS = 1500;

const eventSchema = z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: z.unknown() });
const versionedSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

export const kubeconfig = z.string().parse(process.env.WAKELESS_TEST_KUBECONFIG);
export const api = new DirectApi(kubeconfig);

export interface Watched {
  readonly namespace: string;
  readonly resource: string;
  readonly selector: Record<string, string>;
  /** Says whether an object is in the state that is waited for, and throws if it never will be. */
  readonly isDone: (object: unknown) => boolean;
}

export interface Arrivals {
  /** Resolves once this many objects, in all, have been seen done. */
  readonly reach: (count: number) => Promise<void>;
  readonly close: () => void;
}

/** The watch is open when this resolves, so that opening it is not timed. */
export async function watchArrivals({ namespace, resource, selector, isDone }: Watched): Promise<Arrivals> {
  const path = pathOf(namespace, resource);
  // Any version will do, and the newest may be one that the server's cache of this kind has yet to reach.
  const { metadata } = versionedSchema.parse(JSON.parse(await api.text("GET", `${path}?resourceVersion=0&limit=1`)));
  const connection = new AbortController();
  const deadline = setTimeout(() => connection.abort(), DEADLINE_MS);
  let { resourceVersion } = metadata;
  const open = async (): Promise<AsyncIterator<string>> => {
    const query = new URLSearchParams({ ...selector, watch: "1", resourceVersion });
    const response = await api.open("GET", `${path}?${query.toString()}`, undefined, connection.signal);
    return createInterface({ input: response })
      .on("error", () => undefined)
      [Symbol.asyncIterator]();
  };
  let lines = await open();
  let arrived = 0;
  return {
    reach: async (count) => {
      while (arrived < count) {
        const line = await lines.next();
        // A busy server ends a watch that falls behind.
        if (line.done) lines = await open();
        else {
          const { type, object } = eventSchema.parse(JSON.parse(line.value));
          resourceVersion = versionedSchema.parse(object).metadata.resourceVersion;
          if (type !== "DELETED" && isDone(object)) arrived++;
        }
      }
    },
    close: () => {
      clearTimeout(deadline);
      connection.abort();
    },
  };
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
