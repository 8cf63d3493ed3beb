// Serves the page and its requests on loopback.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { type Handler, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { type Reason, ServiceError } from "../model/service-errors.ts";
import { messageOf } from "../util/errors.ts";
import { createApi, type Services } from "./api.ts";
import { ownOriginOnly, tokenRequired } from "./guards.ts";

const LOOPBACK = "127.0.0.1";
const MAX_REQUEST_BYTES = 64 * 1024;
/** No other file is served, so no request can name one. */
const ASSET_TYPES = { "main.js": "text/javascript", "main.css": "text/css", "icon.svg": "image/svg+xml" };

/** The page takes 401 to mean its own token, so what a cluster refuses is a failure upstream. */
const STATUSES = {
  Invalid: 409,
  Conflict: 409,
  NotFound: 404,
  Unauthorized: 502,
  Forbidden: 502,
  ServiceUnavailable: 502,
} as const satisfies Record<Reason, number>;

export interface Dashboard {
  /** With the token in its fragment, which a browser sends to no server. */
  readonly address: string;
  close(): Promise<void>;
}

async function fileHandler(path: string, type: string): Promise<Handler> {
  const text = await readFile(path, "utf8");
  return (context) => context.body(text, 200, { "Content-Type": `${type}; charset=utf-8` });
}

async function createApp(services: Services, assetFolder: string, token: string): Promise<Hono> {
  const app = new Hono()
    .use(ownOriginOnly)
    .use("/api/*", tokenRequired(token), bodyLimit({ maxSize: MAX_REQUEST_BYTES }))
    .route("/api", createApi(services))
    .onError((error, context) => {
      const status =
        error instanceof HTTPException ? error.status : error instanceof ServiceError ? STATUSES[error.reason] : 502;
      return context.json({ error: status === 413 ? "the request is too large" : messageOf(error) }, status);
    });
  for (const [name, type] of Object.entries(ASSET_TYPES)) {
    app.get(`/${name}`, await fileHandler(join(assetFolder, name), type));
  }
  // The page itself tells its views apart.
  return app.get("*", await fileHandler(join(assetFolder, "index.html"), "text/html"));
}

/** Port 0 means any that is free. */
export async function startDashboard(services: Services, assetFolder: string, port: number): Promise<Dashboard> {
  const token = randomBytes(24).toString("base64url");
  const app = await createApp(services, assetFolder, token);
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(port, LOOPBACK), "listening");
  return {
    address: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: async () => {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
