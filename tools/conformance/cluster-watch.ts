// Follows one run on the cluster. A watch cannot miss the end of a run that its `ttlStrategy` soon removes.
import { createInterface } from "node:readline";
import { z } from "zod";
import { type StoredRun, storedRunSchema } from "../../src/model/run/stored-run.ts";
import { type DirectApi, pathOf } from "../testcluster/direct-api.ts";

const eventSchema = z.object({ type: z.string(), object: z.unknown() });

/** The run once it has ended and, as `wakeless run` has it, is cleaned up. Undefined if `signal` comes first. */
export async function awaitEnd(
  api: DirectApi,
  { namespace, name }: { namespace: string; name: string },
  signal: AbortSignal,
): Promise<StoredRun | undefined> {
  const path = `${pathOf(namespace, "workflows")}?watch=true&fieldSelector=metadata.name=${name}`;
  try {
    // The server ends a watch when it likes, and the next one starts with the present state.
    for (;;) {
      const response = await api.open("GET", path, undefined, signal);
      try {
        for await (const line of createInterface({ input: response })) {
          const { type, object } = eventSchema.parse(JSON.parse(line));
          if (type === "ERROR") break;
          const run = storedRunSchema.parse(object);
          // A direct read also decompresses the nodes.
          if (isOver(run)) return storedRunSchema.parse((await api.find(pathOf(namespace, "workflows", name))) ?? run);
          if (type === "DELETED") throw new Error(`${name} was deleted before it had ended`);
        }
      } finally {
        response.on("error", () => {}).destroy();
      }
    }
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}

function isOver({ status }: StoredRun): boolean {
  const isCleanedUp = status?.conditions?.some(({ type, status }) => type === "CleanedUp" && status === "True");
  return Boolean(status?.finishedAt && isCleanedUp);
}
