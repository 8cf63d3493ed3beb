// Signing in with OIDC's code flow. All state is in encrypted tokens, so any replica can take the next request.
import { createHash } from "node:crypto";
import { Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { HTTPException } from "hono/http-exception";
import { EncryptJWT, jwtDecrypt } from "jose";
import { LRUCache } from "lru-cache";
import * as oidc from "openid-client";
import * as z from "zod";
import { UnavailableError } from "../../model/service-errors.ts";
import { accountFor, filterGroups } from "../../service/team/accounts.ts";
import type { ClusterSite, SsoSettings } from "../../service/team/cluster-site.ts";
import { type Claims, Session } from "../../service/team/session.ts";
import { messageOf } from "../../util/errors.ts";
import { fetchFor } from "../../util/fetch.ts";
import type { Call, Env } from "../request.ts";
import { SESSION_COOKIE, SESSION_PREFIX, unauthorized } from "./sign-in.ts";

const ATTEMPT_COOKIE = "wakeless-sign-in";
const ATTEMPT_MS = 10 * 60_000;
/** For how long a changed client secret, or a changed rule, may go unnoticed. */
const PROVIDER_LIFETIME_MS = 60_000;
const ACCOUNTS_LIFETIME_MS = 5000;
/** A browser drops a larger cookie without a word. */
const MAX_COOKIE_LENGTH = 3900;

const text = z.string().optional().catch(undefined);
const groupsSchema = z.union([z.array(z.string()), z.string().transform((group) => [group])]).catch([]);
const claimsSchema = z.object({
  iss: text,
  sub: z.string().min(1),
  groups: groupsSchema,
  name: text,
  email: text,
  email_verified: z.boolean().optional().catch(undefined),
  preferred_username: text,
});
const attemptSchema = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), destination: z.string() });

type Settings = SsoSettings & { readonly redirectUrl: string };
type Purpose = "attempt" | "session";

/** Only a page of this server, whatever a browser would make of the text. */
function ownPath(wanted = "/"): string {
  const base = "https://server.invalid";
  const url = URL.canParse(wanted, base) ? new URL(wanted, base) : undefined;
  return url?.origin === base ? `/${url.pathname.replace(/^\/+/, "")}${url.search}` : "/";
}

function describeFailure(error: unknown): string {
  const detail = z.object({ error: z.string(), error_description: text }).safeParse(error).data;
  if (detail) return detail.error_description ?? detail.error;
  return error instanceof Error && error.cause instanceof Error
    ? `${error.message}: ${error.cause.message}`
    : messageOf(error);
}

export class SingleSignOn {
  readonly #site: ClusterSite;
  readonly #settings: Settings;
  readonly #key: Uint8Array;
  readonly #provider = new LRUCache({ max: 1, ttl: PROVIDER_LIFETIME_MS, fetchMethod: () => this.#discover() });
  readonly #accounts = new LRUCache({
    max: 1,
    ttl: ACCOUNTS_LIFETIME_MS,
    fetchMethod: () => this.#site.host.serviceAccounts(),
  });

  constructor(site: ClusterSite, settings: Settings, key: Buffer) {
    this.#site = site;
    this.#settings = settings;
    this.#key = createHash("sha256").update(key).digest();
  }

  get routes(): Hono<Env> {
    return new Hono<Env>().get("/redirect", (call) => this.#begin(call)).get("/callback", (call) => this.#finish(call));
  }

  /** The account is chosen for each request, so a changed rule holds for those who are signed in too. */
  async sessionOf(token: string): Promise<Session> {
    const claims = claimsSchema.safeParse(await this.#open(token.slice(SESSION_PREFIX.length), "session")).data;
    if (!claims) throw unauthorized("your session has ended. Sign in again at /oauth2/redirect");
    const account = accountFor(await this.#accounts.forceFetch("all"), claims);
    return new Session(this.#site, await this.#site.host.actAs(account), claims);
  }

  async #discover(): Promise<oidc.Configuration> {
    const { issuer, issuerAlias = issuer, rootCA, insecureSkipVerify, clientId, clientSecret } = this.#settings;
    const url = new URL(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
    try {
      const [id, secret] = await Promise.all([this.#site.secretText(clientId), this.#site.secretText(clientSecret)]);
      const fetch = (await fetchFor(url, { authority: rootCA, trustsAnyone: insecureSkipVerify })) as oidc.CustomFetch;
      // The signature is checked too, since TLS may be off or unchecked.
      const execute = [
        oidc.enableNonRepudiationChecks,
        ...(url.protocol === "http:" ? [oidc.allowInsecureRequests] : []),
      ];
      // The standard's default is the header, which a provider need not name.
      const authenticate: oidc.ClientAuth = (server, ...rest) => {
        const takesHeader = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
        (takesHeader ? oidc.ClientSecretBasic : oidc.ClientSecretPost)(secret)(server, ...rest);
      };
      const provider = await oidc.discovery(url, id, undefined, authenticate, { [oidc.customFetch]: fetch, execute });
      const named = provider.serverMetadata().issuer;
      if (named !== issuerAlias) throw new Error(`it calls itself ${named}. If that is right, set sso.issuerAlias`);
      return provider;
    } catch (cause) {
      throw new UnavailableError(`cannot sign in at ${issuer}: ${describeFailure(cause)}`, { cause });
    }
  }

  async #begin(call: Call): Promise<Response> {
    const { redirectUrl, scopes = [] } = this.#settings;
    const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()];
    const url = oidc.buildAuthorizationUrl(await this.#provider.forceFetch("own"), {
      redirect_uri: redirectUrl,
      scope: [...new Set(["openid", ...scopes])].join(" "),
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
    });
    const attempt = { state, nonce, verifier, destination: ownPath(call.req.query("redirect")) };
    this.#setCookie(call, ATTEMPT_COOKIE, await this.#seal(attempt, "attempt", ATTEMPT_MS), ATTEMPT_MS);
    return call.redirect(url.href);
  }

  async #finish(call: Call): Promise<Response> {
    const { redirectUrl, sessionExpiry } = this.#settings;
    const attempt = attemptSchema.safeParse(await this.#open(getCookie(call, ATTEMPT_COOKIE) ?? "", "attempt")).data;
    if (!attempt)
      throw unauthorized("this browser has begun no sign-in in the last ten minutes. Start at /oauth2/redirect");
    deleteCookie(call, ATTEMPT_COOKIE, { path: "/" });
    const provider = await this.#provider.forceFetch("own");
    const claims = await this.#redeem(provider, new URL(new URL(call.req.url).search, redirectUrl), attempt).catch(
      (error: unknown) => {
        throw unauthorized(`the sign-in has failed: ${describeFailure(error)}`);
      },
    );
    const token = SESSION_PREFIX + (await this.#seal(claims, "session", sessionExpiry));
    if (token.length > MAX_COOKIE_LENGTH) {
      throw new HTTPException(500, {
        message: "you are in too many groups for a cookie. The operator can set sso.filterGroupsRegex",
      });
    }
    await this.sessionOf(token);
    this.#setCookie(call, SESSION_COOKIE, token, sessionExpiry);
    return call.redirect(attempt.destination);
  }

  async #redeem(provider: oidc.Configuration, callback: URL, attempt: z.infer<typeof attemptSchema>): Promise<Claims> {
    const { issuer, customGroupClaimName = "groups", userInfoPath, filterGroupsRegex } = this.#settings;
    const checks = { pkceCodeVerifier: attempt.verifier, expectedState: attempt.state, expectedNonce: attempt.nonce };
    const tokens = await oidc.authorizationCodeGrant(provider, callback, checks);
    const issued = tokens.claims();
    let groups: unknown = issued?.[customGroupClaimName];
    if (userInfoPath) {
      const url = new URL(issuer.replace(/\/$/, "") + userInfoPath);
      const response = await oidc.fetchProtectedResource(provider, tokens.access_token, url, "GET");
      if (!response.ok) throw new Error(`${url.href} answered ${response.status}`);
      groups = z.looseObject({}).parse(await response.json())[customGroupClaimName];
    }
    const claims = claimsSchema.parse({ ...issued, groups });
    return { ...claims, groups: filterGroups(claims.groups, filterGroupsRegex) };
  }

  #seal(content: object, purpose: Purpose, lifetimeMs: number): Promise<string> {
    return new EncryptJWT({ content })
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .setAudience(purpose)
      .setIssuer(this.#settings.issuer)
      .setExpirationTime(new Date(Date.now() + lifetimeMs))
      .encrypt(this.#key);
  }

  /** Undefined if it has expired, or is not ours. */
  async #open(token: string, purpose: Purpose): Promise<unknown> {
    const opened = await jwtDecrypt(token, this.#key, { audience: purpose, issuer: this.#settings.issuer }).catch(
      () => undefined,
    );
    return opened?.payload["content"];
  }

  #setCookie(call: Call, name: string, value: string, lifetimeMs: number): void {
    const secure = this.#settings.redirectUrl.startsWith("https:");
    setCookie(call, name, value, {
      path: "/",
      httpOnly: true,
      sameSite: "Lax",
      secure,
      maxAge: Math.min(Math.ceil(lifetimeMs / 1000), 400 * 86_400),
    });
  }
}
