// HTTP requests for artifacts, and the redirect loop that HTTP templates share with them.
import http, { type IncomingMessage, STATUS_CODES } from "node:http";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { agentFor } from "./agents.ts";
import type { TransferContext } from "./context.ts";
import { isTransientStatus, STALL_TIMEOUT_MS, StoreError, TransientError } from "./errors.ts";

export const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

/** What only the origin that the manifest names may see. */
export interface Identity {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly cert?: Buffer | undefined;
  readonly key?: Buffer | undefined;
  /** Keeps its connections for later requests. */
  readonly agent?: http.Agent;
}

export interface Exchange {
  readonly method: string;
  readonly url: URL;
  readonly identity: Identity;
  readonly body?: { open(): Readable; readonly size: number };
  /** The body holds credentials, so it goes to no other origin. */
  readonly isConfidential?: boolean;
  readonly context: TransferContext;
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

export function isRedirect({ statusCode = 0, headers }: IncomingMessage): boolean {
  return REDIRECT_STATUSES.includes(statusCode) && headers.location !== undefined;
}

/**
 * Resolves to the last answer. That is still a redirect if there were too many, or if `redirect` made no request of it.
 */
export async function followRedirects<Request>(
  request: Request,
  send: (request: Request) => Promise<IncomingMessage>,
  redirect: (request: Request, status: number, location: string) => Request | undefined,
): Promise<IncomingMessage> {
  for (let redirects = 0; ; redirects++) {
    const response = await send(request);
    if (!isRedirect(response)) return response;
    response.destroy();
    const { statusCode = 0, headers } = response;
    const next = redirects < MAX_REDIRECTS ? redirect(request, statusCode, headers.location ?? "") : undefined;
    if (next === undefined) return response;
    request = next;
  }
}

/** Resolves to a successful answer, or to undefined for status 404. */
export async function exchange(request: Exchange): Promise<IncomingMessage | undefined> {
  const subject = `${request.method} ${describeUrl(request.url)}`;
  const response = await followRedirects(request, send, (previous, status, location) => {
    // The other redirects would turn an upload into a GET.
    if (location === "" || (request.method !== "GET" && status < 307)) return undefined;
    const url = parseUrl(new URL(location, previous.url).href, "the target of a redirect");
    if (url.origin === request.url.origin) return { ...request, url };
    if (request.isConfidential) throw new Error(`${subject} redirects to another origin`);
    return { ...request, url, identity: { headers: {} } };
  });
  const { statusCode: status = 0, headers } = response;
  if (status >= 200 && status < 300) return response;
  response.destroy();
  if (status === 404) return undefined;
  const Failure = isTransientStatus(status) ? TransientError : StoreError;
  // The server's own phrase is left out, since it may quote a password or a token.
  const answer = `${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  throw new Failure(`${subject} answered ${answer}`, { retryAfter: headers["retry-after"] });
}

/** One request, whatever its answer. */
export async function send({ method, url, identity, body, context }: Exchange): Promise<IncomingMessage> {
  const agent = identity.agent ?? (await agentFor(url, context, identity));
  return new Promise((resolve, reject) => {
    const headers = { "user-agent": "wakeless", ...identity.headers, ...(body && { "content-length": body.size }) };
    const options = { headers, method, signal: context.signal, timeout: STALL_TIMEOUT_MS, agent };
    const request = (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject);
    request.on("timeout", () => request.destroy(new TransientError(`${describeUrl(url)} stopped answering`)));
    if (body) pipeline(body.open(), request, (error) => error && reject(error));
    else request.end();
  });
}
