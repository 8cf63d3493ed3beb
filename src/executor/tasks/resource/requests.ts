// Requests to the API server, repeated where a failure may pass and repeating can do no harm.
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Resource } from "../../../kube/resources.ts";
import type { ApiRequest } from "../../../kube/transport.ts";
import { backoffMs, DEFAULT_BACKOFF } from "../../../util/backoff.ts";
import { hasCode } from "../../../util/errors.ts";

const MAX_TRIES = 8;
/** The client keeps one queue for each kind. An executor task needs only one. */
const ANY_KIND: Resource = { apiVersion: "", plural: "" };

export interface Request {
  readonly method: ApiRequest["method"];
  readonly path: string;
  readonly body?: unknown;
  readonly contentType?: string;
  /** A second one would make a second object, or a second change. */
  readonly isOnceOnly?: boolean;
}

export type Send = (request: Request) => Promise<unknown>;

/** The signal ends the pauses. A request that is under way is awaited, so that what it made is known. */
export function senderFor(client: KubeClient, signal: AbortSignal | undefined): Send {
  return async ({ method, path, body, contentType = "application/json", isOnceOnly }) => {
    const call = body === undefined ? { method, path } : { method, path, body: JSON.stringify(body), contentType };
    for (let tries = 1; ; tries++) {
      signal?.throwIfAborted();
      try {
        return await client.send({ resource: ANY_KIND }, call);
      } catch (error) {
        if (tries === MAX_TRIES || !(error instanceof ApiError)) throw error;
        if (!hadNoEffect(error) && (isOnceOnly || (error.status ?? 500) < 500)) throw error;
        await sleep(backoffMs(DEFAULT_BACKOFF, tries, Math.random()), undefined, { signal });
      }
    }
  };
}

function hadNoEffect({ status, cause }: ApiError): boolean {
  return status === 429 || hasCode(cause, "ECONNREFUSED");
}
