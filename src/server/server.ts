// Listens, with or without TLS.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import * as http from "node:http";
import * as https from "node:https";
import { type AddressInfo, isIPv6 } from "node:net";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { UsageError } from "../model/service-errors.ts";
import { type Address, serveEndpoints } from "../util/endpoints.ts";
import { messageOf } from "../util/errors.ts";
import { sleep } from "../util/waiting.ts";
import { type AppOptions, ASSET_TYPES, createApp } from "./app.ts";
import { Quota } from "./limits.ts";
import { endOf } from "./request.ts";

/** cert-manager replaces the files weeks before the old certificate ends. */
const CERTIFICATE_CHECK_MS = 60_000;
/** Longer than a load balancer keeps an idle connection, or it would send on one that is being closed. */
const KEEP_ALIVE_MS = 75_000;
const REQUEST_TIMEOUT_MS = 60_000;
const DRAIN_MS = 5000;
const DRAIN_CHECK_MS = 20;

export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export interface ServerOptions extends Omit<AppOptions, "quotas" | "assets" | "observer"> {
  readonly assetFolder: string;
  /** Port 0 means any that is free. */
  readonly address: Address;
  /** It is asked again now and then. Without it there is no TLS. */
  readonly certificate?: (() => Promise<Certificate>) | undefined;
  /** For probes and metrics, which need no credential. */
  readonly healthAddress?: Address | undefined;
}

export interface RunningServer {
  readonly origin: string;
  /** Requests under way get a few seconds. Streams are cut, and their clients connect again. */
  close(): Promise<void>;
}

async function secureServer({ log }: ServerOptions, certificate: () => Promise<Certificate>): Promise<https.Server> {
  const server = https.createServer();
  const renew = async (): Promise<void> => server.setSecureContext(await certificate());
  await renew().catch((cause: unknown) => {
    throw new UsageError(`cannot use the certificate and its key: ${messageOf(cause)}`, { cause });
  });
  const warn = (error: unknown): void => log.warn({ error: messageOf(error) }, "keeping the former certificate");
  setInterval(() => void renew().catch(warn), CERTIFICATE_CHECK_MS).unref();
  return server;
}

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { site, assetFolder, address, certificate, healthAddress } = options;
  const files = Object.keys(ASSET_TYPES).map(
    async (name) => [name, await readFile(join(assetFolder, name), "utf8")] as const,
  );
  const quotas = {
    streams: new Quota("streams"),
    downloads: new Quota("downloads"),
    deliveries: new Quota("deliveries"),
  };
  const observed = healthAddress && (await import("./metrics.ts")).observe(site, quotas);
  const app = createApp({
    ...options,
    quotas,
    assets: new Map(await Promise.all(files)),
    observer: observed?.middleware,
  });
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });

  const server = certificate ? await secureServer(options, certificate) : http.createServer();
  let underWay = 0;
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  server.requestTimeout = REQUEST_TIMEOUT_MS;
  server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
    underWay++;
    endOf({ env: { incoming: request, outgoing: response } }).addEventListener("abort", () => underWay--);
    void listener(request, response);
  });
  await once(server.listen(address), "listening");
  const endpoints = healthAddress && observed && (await serveEndpoints(healthAddress, observed.health));

  const bound = server.address() as AddressInfo;
  const host = ["0.0.0.0", "::"].includes(bound.address)
    ? "localhost"
    : isIPv6(bound.address)
      ? `[${bound.address}]`
      : bound.address;
  return {
    origin: `${certificate ? "https" : "http"}://${host}:${bound.port}`,
    async close() {
      server.close();
      endpoints?.close().closeAllConnections();
      const patience = AbortSignal.timeout(DRAIN_MS);
      while (underWay > quotas.streams.used && !patience.aborted) await sleep(DRAIN_CHECK_MS, patience);
      server.closeAllConnections();
    },
  };
}
