// The server acts with the user's credentials, and any page in the user's browser can send it requests.
import { createHash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";

/** Any port, because a tunnel may change it. Another name could be one that a stranger has pointed at loopback. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  "Content-Security-Policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; "),
  "Cache-Control": "no-store",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
};

export const ownOriginOnly: MiddlewareHandler = async (context, next) => {
  for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
  const host = context.req.header("Host") ?? "";
  const origin = context.req.header("Origin");
  if (!LOOPBACK_HOST.test(host)) {
    return context.json({ error: "the dashboard answers only as 127.0.0.1 or localhost" }, 403);
  }
  if (origin !== undefined && origin !== `http://${host}`) {
    return context.json({ error: "the dashboard answers only its own pages" }, 403);
  }
  return next();
};

/** The token is no cookie, because a browser would send that to every other port on loopback too. */
export function tokenRequired(token: string): MiddlewareHandler {
  const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digestOf(`Bearer ${token}`);
  return async (context, next) =>
    timingSafeEqual(digestOf(context.req.header("Authorization") ?? ""), expected)
      ? next()
      : context.json({ error: "this needs the token that `wakeless ui` printed" }, 401);
}
