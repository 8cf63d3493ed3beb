// All that a server answers: Argo's API, signing in, and the dashboard.
import { type Handler, Hono, type MiddlewareHandler } from "hono";
import type { Site } from "../service/team/session.ts";
import type { Logger } from "../util/logger.ts";
import { createArgoApi } from "./argo/api.ts";
import { failureOf } from "./argo/replies.ts";
import { createDashboardApi, type DashboardOptions } from "./dashboard/api.ts";
import { type OriginRules, ownOriginOnly } from "./guards.ts";
import type { Env } from "./request.ts";
import type { SingleSignOn } from "./sign-in/oidc.ts";
import { type SignIn, tokenOf } from "./sign-in/sign-in.ts";

/** No other file is served, so no request can name one. */
export const ASSET_TYPES = {
  "index.html": "text/html",
  "main.js": "text/javascript",
  "main.css": "text/css",
  "icon.svg": "image/svg+xml",
};

export interface AppOptions extends OriginRules, Pick<DashboardOptions, "scopeFlags" | "ways"> {
  readonly site: Site;
  readonly signIn: SignIn;
  readonly sso: SingleSignOn | undefined;
  readonly quotas: Env["Variables"]["quotas"];
  /** The dashboard's files, by name. */
  readonly assets: ReadonlyMap<string, string>;
  /** Sees every request first. */
  readonly observer?: MiddlewareHandler | undefined;
  readonly log: Logger;
}

export function createApp(options: AppOptions): Hono<Env> {
  const { site, signIn, sso, quotas, assets, observer, log } = options;
  const signedIn: MiddlewareHandler<Env> = async (call, next) => {
    call.set("session", await call.var.signIn());
    await next();
  };
  const file =
    (name: keyof typeof ASSET_TYPES): Handler =>
    (call) =>
      call.body(assets.get(name) ?? "", 200, { "Content-Type": `${ASSET_TYPES[name]}; charset=utf-8` });

  const app = new Hono<Env>().onError((error, call) => {
    const { status, code, message, isOurBug } = failureOf(error);
    const { method, path } = call.req;
    if (isOurBug) log.error({ err: error, method, path }, "internal error");
    if (status === 401) call.header("WWW-Authenticate", "Bearer");
    if (status === 429) call.header("Retry-After", "5");
    if (path.startsWith("/api/v1/")) return call.json({ code, message }, status);
    return path.startsWith("/api/") ? call.json({ error: message }, status) : call.text(`${message}\n`, status);
  });
  if (observer) app.use(observer);
  app.use(ownOriginOnly(options), (call, next) => {
    call.set("signIn", () => signIn(tokenOf(call)));
    call.set("quotas", quotas);
    return next();
  });
  if (sso) app.route("/oauth2", sso.routes);
  app.route("/", createArgoApi(site, signedIn, log)).route("/api", createDashboardApi({ ...options, signedIn }));
  for (const name of ["main.js", "main.css", "icon.svg"] as const) app.get(`/${name}`, file(name));
  // The page itself tells its views apart.
  return app.get("*", file("index.html"));
}
