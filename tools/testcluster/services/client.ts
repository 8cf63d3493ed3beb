// How the cluster's own services talk to its API server, which may be crashed under them at any time.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { ApiError, DirectApi } from "../direct-api.ts";

const RETRY_DELAY_MS = 200;

export const STATE_FOLDER = z.string().parse(process.env.WAKELESS_TESTCLUSTER_STATE);

const api = new DirectApi(`${STATE_FOLDER}/admin.kubeconfig`);
const eventSchema = z.object({ type: z.string(), object: z.unknown() });

/** Sends a write that is safe to repeat, again after a dropped connection, throttling or a server error. */
export async function insist(method: string, path: string, body?: object): Promise<void> {
  for (;;) {
    try {
      await api.text(method, path, body);
      return;
    } catch (error) {
      console.error(String(error));
      if (error instanceof ApiError && error.status < 500 && error.status !== 429) return;
      await sleep(RETRY_DELAY_MS);
    }
  }
}

/** Calls `handle` for each object that fits `schema`, now and whenever it changes. Starts over when the watch ends. */
export async function watch<T>(
  path: string,
  schema: z.ZodType<T>,
  handle: (object: T) => Promise<void>,
): Promise<never> {
  for (;;) {
    try {
      const response = await api.open("GET", `${path}${path.includes("?") ? "&" : "?"}watch=1`);
      for await (const line of createInterface({ input: response })) {
        const { type, object } = eventSchema.parse(JSON.parse(line));
        const parsed = schema.safeParse(object);
        if (type !== "DELETED" && parsed.success) handle(parsed.data).catch(console.error);
      }
    } catch (error) {
      console.error(String(error));
    }
    await sleep(RETRY_DELAY_MS);
  }
}
