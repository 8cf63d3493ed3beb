// A loopback proxy between one controller and the API server, which mistreats the requests that a test picks.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { TestContext } from "vitest";
import { temporaryFile, waitFor } from "../../../support/cli.ts";
import { testKubeconfig } from "../../../support/cluster/environment.ts";
import { PATIENCE } from "./history.ts";
import { ownScene } from "./scene.ts";

export interface Call {
  readonly method: string;
  readonly resource: string | undefined;
  readonly name: string | undefined;
  readonly isWatch: boolean;
  readonly body: string;
  /** Sends it to the API server, and gives the answer to the test alone. */
  readonly deliver: () => Promise<IncomingMessage>;
}

/** Undefined passes the call on. A promise holds it until then. */
type Treatment = undefined | "never answer" | { status: number; body: unknown };
type Rule = (call: Call) => Treatment | Promise<Treatment>;

export const SERVER_ERROR = { status: 500, body: { kind: "Status", code: 500, message: "etcdserver: leader changed" } };

class ApiProxy {
  readonly calls: Call[] = [];
  /** The API server's `Warning` headers. */
  readonly warnings: string[] = [];
  rule: Rule | undefined;
  readonly #token = randomUUID();
  readonly #upstream = new KubeConfig();
  readonly #server = createServer((incoming, response) => {
    this.#serve(incoming, response).catch(() => response.destroy());
  });

  /** Returns the path of a kubeconfig that leads here. */
  async listen() {
    this.#upstream.loadFromFile(testKubeconfig());
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const server = `http://127.0.0.1:${this.#server.address().port}`;
    const kubeconfig = {
      clusters: [{ name: "proxy", cluster: { server, "insecure-skip-tls-verify": true } }],
      users: [{ name: "proxy", user: { token: this.#token } }],
      contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy" } }],
      "current-context": "proxy",
    };
    return temporaryFile(kubeconfig, "kubeconfig");
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  cutConnections() {
    this.#server.closeAllConnections();
  }

  /** Waits for this many more calls of a kind. */
  async waitForCalls(count: number, isOfKind: (call: Call) => boolean) {
    const from = this.calls.length;
    const hasEnough = () => this.calls.slice(from).filter(isOfKind).length >= count;
    await waitFor(`${count} calls that meet ${String(isOfKind)}`, hasEnough, PATIENCE);
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse) {
    // It lends the tests' credentials, so only their controller may use it.
    if (incoming.headers.authorization !== `Bearer ${this.#token}`) return void response.writeHead(401).end();
    const { pathname, searchParams } = new URL(incoming.url, "http://proxy");
    const [, resource, name] = /\/namespaces\/[^/]+\/([^/]+)(?:\/([^/]+))?/.exec(pathname) ?? [];
    const body = await text(incoming);
    const deliver = () => this.#deliver(incoming, body);
    const call = { method: incoming.method, resource, name, isWatch: searchParams.has("watch"), body, deliver };
    this.calls.push(call);

    const treatment = await this.rule?.(call);
    if (treatment === "never answer") return;
    if (treatment) {
      response.writeHead(treatment.status, { "Content-Type": "application/json" }).end(JSON.stringify(treatment.body));
      return;
    }
    const answer = await deliver();
    this.warnings.push(...(answer.headersDistinct.warning ?? []));
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    await pipeline(answer, response);
  }

  async #deliver({ method, url, headers: { authorization: _ours, host: _host, ...headers } }: IncomingMessage, body) {
    const options = { method, headers };
    await this.#upstream.applyToHTTPSOptions(options);
    const target = `${this.#upstream.getCurrentCluster().server}${url}`;
    return new Promise<IncomingMessage>((resolve, reject) => {
      request(target, { ...options, agent: undefined }, resolve)
        .on("error", reject)
        .end(body);
    });
  }
}

/** A scene whose controller reaches the cluster through a proxy, and does not wait long for an answer. */
export async function proxiedScene(context: TestContext) {
  const proxy = new ApiProxy();
  context.onTestFinished(() => proxy.close());
  const config = { api: { requestTimeout: "5s", retryMaxDelay: "1s" } };
  return { proxy, scene: await ownScene(context, { kubeconfig: await proxy.listen(), config }) };
}
