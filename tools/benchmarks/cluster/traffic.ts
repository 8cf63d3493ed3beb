// Stands between the controller and the API server, and counts what passes.
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { request, type RequestOptions } from "node:https";
import { dirname, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { z } from "zod";
import { kubeconfig } from "./site.ts";

/** In place of a resource, for a call that opens a watch. */
export const WATCH = "watch";

export interface Call {
  readonly resource: string;
  readonly isWrite: boolean;
  readonly bytes: number;
}

export interface Traffic {
  /** For the controller. */
  readonly kubeconfig: string;
  /** The calls since it was last asked. The leader's lease belongs to no run, and is left out. */
  readonly take: () => Call[];
  readonly close: () => void;
}

export async function meterTraffic(): Promise<Traffic> {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const access: RequestOptions = {};
  await config.applyToHTTPSOptions(access);
  const calls: Call[] = [];

  const forward = (incoming: IncomingMessage, outgoing: ServerResponse): void => {
    const url = new URL(incoming.url ?? "", config.getCurrentCluster()?.server);
    const { method, headers } = incoming;
    const resource = /\/namespaces\/[^/]+\/([^/]+)/.exec(url.pathname)?.[1] ?? "other";
    if (resource !== "leases") {
      calls.push({
        resource: url.searchParams.has("watch") ? WATCH : resource,
        isWrite: method !== "GET",
        bytes: Number(headers["content-length"] ?? 0),
      });
    }
    const options = { ...access, agent: undefined, method, headers: Object.assign({}, headers, access.headers) };
    const upstream = request(url, options, (answer) => {
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    upstream.on("error", () => outgoing.destroy());
    // A watch would otherwise outlast its controller by minutes.
    outgoing.on("close", () => upstream.destroy());
    incoming.pipe(upstream);
  };
  const server = createServer({ keepAliveTimeout: 0 }, forward).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = z.object({ port: z.number() }).parse(server.address());

  const path = join(dirname(kubeconfig), "metered.kubeconfig");
  const cluster = { server: `http://127.0.0.1:${port}`, "insecure-skip-tls-verify": true };
  const metered = {
    clusters: [{ name: "metered", cluster }],
    users: [{ name: "metered", user: {} }],
    contexts: [{ name: "metered", context: { cluster: "metered", user: "metered" } }],
    "current-context": "metered",
  };
  await writeFile(path, JSON.stringify(metered));
  return { kubeconfig: path, take: () => calls.splice(0), close: () => server.close().closeAllConnections() };
}
