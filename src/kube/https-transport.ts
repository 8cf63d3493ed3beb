import * as http from "node:http";
import * as https from "node:https";
import { urlToHttpOptions } from "node:url";
import type { AuthOptions } from "./access/credentials.ts";
import type { ClusterAccess } from "./kubeconfig.ts";
import type { ApiRequest, ApiResponse, OnLine, Transport } from "./transport.ts";

/** The API server also takes this as the name of the field manager. */
export const USER_AGENT = "wakeless";

/** More than the client ever has in flight, so that a request's deadline is not spent waiting for a socket. */
const MAX_REQUEST_SOCKETS = 512;
const TCP_KEEP_ALIVE_MS = 15_000;

export class HttpsTransport implements Transport {
  readonly #access: ClusterAccess;
  readonly #protocol: typeof http | typeof https;
  readonly #address: Pick<http.RequestOptions, "protocol" | "hostname" | "port"> & { pathPrefix: string };
  readonly #requestAgent: http.Agent;
  /** Streams hold their sockets for minutes, so they have their own, and no limit: a watch that queues gets no events. */
  readonly #streamAgent: http.Agent;

  /** With `lender`, it uses that one's connections. Node keeps those with a client certificate apart. */
  constructor(access: ClusterAccess, lender?: HttpsTransport) {
    this.#access = access;
    this.#protocol = access.server.protocol === "http:" ? http : https;
    const { protocol, hostname, port } = urlToHttpOptions(access.server);
    this.#address = { protocol, hostname, port, pathPrefix: access.server.pathname.replace(/\/$/, "") };
    const keepAlive = { keepAlive: true, keepAliveMsecs: TCP_KEEP_ALIVE_MS };
    this.#requestAgent = lender
      ? lender.#requestAgent
      : access.createAgent({ ...keepAlive, maxSockets: MAX_REQUEST_SOCKETS });
    this.#streamAgent = lender ? lender.#streamAgent : access.createAgent(keepAlive);
  }

  authenticate(signal: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", resolve);
      this.#access.credentials.get().then(resolve, reject);
    });
  }

  async request(request: ApiRequest): Promise<ApiResponse> {
    return readWhole(await this.#send(request, this.#requestAgent));
  }

  async stream(request: ApiRequest, onLine: OnLine): Promise<ApiResponse> {
    const answer = await this.#send(request, this.#streamAgent);
    if (answer.statusCode !== 200) return readWhole(answer);
    let partial = "";
    for await (const chunk of chunksOf(answer)) {
      const lines = chunk.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) {
        const busy = request.signal.aborted ? undefined : onLine(line);
        if (busy) await busy;
      }
    }
    if (partial !== "") await onLine(partial);
    return responseOf(answer, "");
  }

  close(): void {
    this.#requestAgent.destroy();
    this.#streamAgent.destroy();
  }

  #send(request: ApiRequest, agent: http.Agent): Promise<http.IncomingMessage> {
    const { signal } = request;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      let sent: http.ClientRequest | undefined;
      // Neither a credential plugin nor a proxy's handshake would end with the request alone.
      signal.addEventListener("abort", () => {
        const error = new Error("the request was aborted");
        sent?.destroy(error);
        reject(error);
      });
      const sendWith = (auth: AuthOptions): Promise<http.IncomingMessage> =>
        new Promise((onAnswer, onError) => {
          signal.throwIfAborted();
          sent = this.#protocol.request(this.#optionsOf(request, agent, auth), onAnswer);
          sent.on("error", onError).end(request.body);
        });
      this.#withCredentials(sendWith).then(resolve, reject);
    });
  }

  /** A request that was answered 401 has had no effect, so it is safe to send again with newer credentials. */
  async #withCredentials(send: (auth: AuthOptions) => Promise<http.IncomingMessage>): Promise<http.IncomingMessage> {
    const { credentials } = this.#access;
    const auth = await credentials.get();
    const answer = await send(auth);
    if (answer.statusCode !== 401) return answer;
    const newer = await credentials.replace(auth).catch((error: unknown) => {
      answer.resume();
      throw error;
    });
    if (newer === undefined) return answer;
    answer.resume();
    return send(newer);
  }

  #optionsOf(request: ApiRequest, agent: http.Agent, auth: AuthOptions): https.RequestOptions {
    const { method, body, contentType, accept = "application/json, */*" } = request;
    const { protocol, hostname, port, pathPrefix } = this.#address;
    const headers: http.OutgoingHttpHeaders = { ...auth.headers, Accept: accept, "User-Agent": USER_AGENT };
    if (body !== undefined) {
      headers["Content-Type"] = contentType ?? "application/json";
      // Node would send the body of a DELETE with no framing.
      headers["Content-Length"] = Buffer.byteLength(body);
    }
    return { ...auth, protocol, hostname, port, method, path: pathPrefix + request.path, headers, agent };
  }
}

/** Throws if the connection ends before the answer does. */
function chunksOf(answer: http.IncomingMessage): AsyncIterable<string> {
  return answer.setEncoding("utf8");
}

async function readWhole(answer: http.IncomingMessage): Promise<ApiResponse> {
  let body = "";
  for await (const chunk of chunksOf(answer)) body += chunk;
  return responseOf(answer, body);
}

function responseOf(answer: http.IncomingMessage, body: string): ApiResponse {
  const quoted = (answer.headers.warning ?? "").matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g);
  const warnings = Array.from(quoted, ([, text = ""]) => text.replaceAll(/\\(.)/g, "$1"));
  return { status: answer.statusCode ?? 0, body, warnings, retryAfter: answer.headers["retry-after"] };
}
