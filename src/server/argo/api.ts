// Argo's REST API.
import { Hono, type MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Site } from "../../service/team/session.ts";
import type { Logger } from "../../util/logger.ts";
import { once } from "../../util/memoize.ts";
import type { Env } from "../request.ts";
import { archiveRoutes } from "./archive.ts";
import { artifactRoutes } from "./artifacts.ts";
import { catalogRoutes } from "./catalog.ts";
import { changeRoutes } from "./changes.ts";
import { eventRoute } from "./events.ts";
import { infoRoutes } from "./info.ts";
import { logRoutes } from "./logs.ts";
import { openApiOf } from "./openapi.ts";
import { notImplemented } from "./replies.ts";
import { patternsOf } from "./route.ts";
import { workflowRoutes } from "./workflows.ts";

/** Argo's, for its own UI, for Argo Events, and for limits that `kubectl` can edit in their ConfigMap. */
const NOT_SERVED = /^\/(upload-artifacts|api\/v1\/(sync|sensors|event-sources|stream|tracking))(\/|$)/;

export function createArgoApi(site: Site, signedIn: MiddlewareHandler<Env>, log: Logger): Hono<Env> {
  const routes = [
    ...workflowRoutes,
    ...changeRoutes,
    ...logRoutes,
    ...catalogRoutes,
    ...archiveRoutes,
    ...artifactRoutes,
    eventRoute(site, log),
    ...infoRoutes(site),
  ];
  const api = new Hono<Env>();
  for (const route of routes) {
    for (const pattern of patternsOf(route.path)) {
      if (!route.takesSignatures) api.on(route.method, pattern, signedIn);
      api.on(route.method, pattern, async (call) => {
        const reply = await route.handle(call);
        return reply instanceof Response
          ? reply
          : call.body(JSON.stringify(reply), 200, { "Content-Type": "application/json" });
      });
    }
  }
  const document = once(() => openApiOf(routes));
  api.get("/openapi.json", (call) => call.json(document()));
  return api.on("ALL", ["/api/v1/*", "/upload-artifacts/*"], signedIn, ({ req: { method, path } }) => {
    if (NOT_SERVED.test(path)) throw notImplemented("Wakeless does not serve this part of Argo's API");
    throw new HTTPException(404, { message: `there is no route ${method} ${path}. /openapi.json lists them.` });
  });
}
