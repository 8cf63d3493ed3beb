// One HTTP exchange, with its redirects.
import http, { type IncomingMessage, STATUS_CODES } from "node:http";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { isTransientStatus, STALL_TIMEOUT_MS, StoreError, TransientError } from "./errors.ts";

const MAX_REDIRECTS = 10;

/** What only the origin that the manifest names may see. */
export interface Identity {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly cert?: Buffer | undefined;
  readonly key?: Buffer | undefined;
}

export interface Exchange {
  readonly method: string;
  readonly url: URL;
  readonly identity: Identity;
  readonly body?: { open(): Readable; readonly size: number };
  /** The body holds credentials, so it goes to no other origin. */
  readonly isConfidential?: boolean;
  readonly signal: AbortSignal | undefined;
}

export function parseUrl(text: string, field: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") throw new Error(`${field} is not an http or https URL`);
  return url;
}

/** A password or a signed query stays out of messages. */
export function describeUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

/** Resolves to a successful answer, or to undefined for status 404. */
export async function exchange(request: Exchange): Promise<IncomingMessage | undefined> {
  let { url } = request;
  for (let redirects = 0; ; redirects++) {
    const identity = url.origin === request.url.origin ? request.identity : { headers: {} };
    const response = await send({ ...request, url, identity });
    const { statusCode: status = 0, headers } = response;
    if (status >= 200 && status < 300) return response;
    response.destroy();
    if (status === 404) return undefined;
    const keepsMethod = request.method === "GET" ? [301, 302, 303, 307, 308] : [307, 308];
    if (!keepsMethod.includes(status) || !headers.location || redirects === MAX_REDIRECTS) {
      const Failure = isTransientStatus(status) ? TransientError : StoreError;
      // Not the server's own phrase, which may quote a password or a token.
      const answer = `${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
      const details = { retryAfter: headers["retry-after"] };
      throw new Failure(`${request.method} ${describeUrl(request.url)} answered ${answer}`, details);
    }
    url = parseUrl(new URL(headers.location, url).href, "the target of a redirect");
    if (request.isConfidential && url.origin !== request.url.origin) {
      throw new Error(`${request.method} ${describeUrl(request.url)} redirects to another origin`);
    }
  }
}

function send({ method, url, identity, body, signal }: Exchange): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const headers = { ...identity.headers, ...(body && { "content-length": body.size }) };
    const options = { ...identity, headers, method, signal, timeout: STALL_TIMEOUT_MS, agent: false };
    const request = (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject);
    request.on("timeout", () => request.destroy(new TransientError(`${describeUrl(url)} stopped answering`)));
    if (body) pipeline(body.open(), request, (error) => error && reject(error));
    else request.end();
  });
}
