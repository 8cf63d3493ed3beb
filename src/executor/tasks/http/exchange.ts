// One HTTP request and its answer, with redirects followed as Go's client follows them.
import { type IncomingMessage, request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";
import { agentFor } from "../../../locations/agents.ts";
import type { TransferContext } from "../../../locations/context.ts";
import { followRedirects, isRedirect, MAX_REDIRECTS } from "../../../locations/http-request.ts";

/** This much of a body is held, since `successCondition` can read it. */
export const MAX_BODY_BYTES = 16 * 1024 * 1024;
const CREDENTIAL_HEADERS = /^(?:authorization|proxy-authorization|cookie|host)$/i;
const BODY_HEADERS = /^content-(?:length|type|encoding)$/i;

export interface Header {
  readonly name: string;
  readonly value: string;
  readonly isSecret: boolean;
}

export interface HttpRequest {
  readonly url: URL;
  readonly method: string;
  readonly headers: readonly Header[];
  readonly body: Buffer | undefined;
  readonly insecureSkipVerify: boolean;
}

export interface HttpResponse {
  readonly statusCode: number;
  readonly headers: IncomingMessage["headersDistinct"];
  /** One that is longer than `MAX_BODY_BYTES` may lack its end. */
  readonly body: Buffer;
}

export async function exchange(first: HttpRequest, context: TransferContext): Promise<HttpResponse> {
  const response = await followRedirects(first, (request) => send(request, context), redirected);
  if (isRedirect(response)) throw new Error(`stopped after ${MAX_REDIRECTS} redirects`);
  return { statusCode: response.statusCode ?? 0, headers: response.headersDistinct, body: await readBody(response) };
}

function redirected(request: HttpRequest, statusCode: number, location: string): HttpRequest {
  const url = new URL(location, request.url);
  // Credentials were meant for the server that the manifest names.
  const isElsewhere = url.origin !== request.url.origin;
  const headers = request.headers.filter(
    ({ name, isSecret }) => !(isElsewhere && (isSecret || CREDENTIAL_HEADERS.test(name))),
  );
  if (statusCode >= 307) return { ...request, url, headers };
  const method = request.method === "HEAD" ? "HEAD" : "GET";
  return { ...request, url, method, body: undefined, headers: headers.filter(({ name }) => !BODY_HEADERS.test(name)) };
}

async function send(
  { url, method, headers, body, insecureSkipVerify }: HttpRequest,
  context: TransferContext,
): Promise<IncomingMessage> {
  if (url.protocol !== "http:" && url.protocol !== "https:") throw new Error(`${url.protocol} is not http: or https:`);
  const agent = await agentFor(url, context);
  return new Promise((resolve, reject) => {
    const open = url.protocol === "https:" ? requestHttps : requestHttp;
    const outgoing = open(
      url,
      { method, signal: context.signal, agent, rejectUnauthorized: !insecureSkipVerify },
      resolve,
    );
    outgoing.on("error", reject);
    try {
      outgoing.setHeader("User-Agent", "wakeless");
      if (body) outgoing.setHeader("Content-Length", body.length);
      for (const { name } of headers) outgoing.removeHeader(name);
      for (const { name, value } of headers) outgoing.appendHeader(name, value);
      outgoing.end(body);
    } catch (error) {
      outgoing.destroy();
      throw error;
    }
  });
}

async function readBody(response: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    size += chunk.length;
  }
  return Buffer.concat(chunks);
}
