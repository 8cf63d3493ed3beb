// From a request's credential to its caller. No request gets past this without one, unless the operator has said so.
import { createHash, timingSafeEqual } from "node:crypto";
import { getCookie } from "hono/cookie";
import { UnavailableError } from "../../model/service-errors.ts";
import type { ClusterSite } from "../../service/team/cluster-site.ts";
import { Session, type Site } from "../../service/team/session.ts";
import type { Call } from "../request.ts";
import type { SingleSignOn } from "./oidc.ts";

export const SESSION_COOKIE = "authorization";
/** As in Argo, whose users copy it to their terminal. */
export const SESSION_PREFIX = "v2:";

/** Rejects as `Unauthorized` if the token is nobody's. */
export type SignIn = (token: string | undefined) => Promise<Session>;

export function unauthorized(message: string): UnavailableError {
  return new UnavailableError(message, { reason: "Unauthorized" });
}

export function isSameSecret(one: string, other: string): boolean {
  const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digestOf(one), digestOf(other));
}

/**
 * Undefined if there is no credential at all. Only a session is taken from a cookie: a browser sends that to every port
 * of a host.
 */
export function tokenOf(call: Call): string | undefined {
  const header = call.req.header("Authorization")?.trim();
  // Some of Argo's clients send a token bare. Whatever else is here is then refused as a token.
  if (header) return header.replace(/^Bearer\s+/i, "");
  const cookie = getCookie(call, SESSION_COOKIE);
  return cookie?.startsWith(SESSION_PREFIX) ? cookie : undefined;
}

/** Whoever has it acts as the process. `hint` says where to get it. */
export function bySharedToken(site: Site, expected: string, hint: string): SignIn {
  const session = new Session(site, site.host.own);
  return async (token = "") => {
    if (!isSameSecret(token, expected)) throw unauthorized(`this needs ${hint}`);
    return session;
  };
}

export function asTheServer(site: Site): SignIn {
  const session = new Session(site, site.host.own);
  return async () => session;
}

export interface ClusterModes {
  readonly takesTokens: boolean;
  readonly sso: SingleSignOn | undefined;
  /** For a caller whom neither of those takes. */
  readonly otherwise: SignIn | undefined;
}

export function byCluster(site: ClusterSite, { takesTokens, sso, otherwise }: ClusterModes): SignIn {
  const ways = [
    takesTokens && "send a Kubernetes token as `Authorization: Bearer TOKEN`",
    sso && "sign in at /oauth2/redirect",
  ];
  return async (token) => {
    const isSession = token?.startsWith(SESSION_PREFIX);
    if (token && isSession && sso) return sso.sessionOf(token);
    if (token && !isSession && takesTokens && /^[\x21-\x7e]+$/.test(token))
      return new Session(site, await site.host.signIn(token));
    if (otherwise) return otherwise(token);
    throw unauthorized(`this needs a credential: ${ways.filter(Boolean).join(", or ")}`);
  };
}
