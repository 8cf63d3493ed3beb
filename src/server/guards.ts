// Any page in a user's browser can send the server requests.
import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";

/** Any port, because a tunnel may change it. Another name could be one that a stranger has pointed at loopback. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

export const SAFETY_HEADERS = {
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

export interface OriginRules {
  readonly loopbackOnly: boolean;
  /** The one that browsers use, where a proxy in between may change `Host`. */
  readonly publicOrigin: string | undefined;
}

export function ownOriginOnly({ loopbackOnly, publicOrigin }: OriginRules): MiddlewareHandler {
  return async (context, next) => {
    for (const [name, value] of Object.entries(SAFETY_HEADERS)) context.header(name, value);
    const host = context.req.header("Host") ?? "";
    const origin = context.req.header("Origin");
    if (loopbackOnly && !LOOPBACK_HOST.test(host)) {
      throw new HTTPException(403, { message: "this server answers only as 127.0.0.1 or localhost" });
    }
    // A proxy may have ended TLS, so the scheme cannot be told.
    if (origin !== undefined && ![`http://${host}`, `https://${host}`, publicOrigin].includes(origin)) {
      throw new HTTPException(403, { message: "this server answers only its own pages" });
    }
    return next();
  };
}
