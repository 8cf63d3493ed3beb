// The headers and TLS settings that a kubeconfig's user stands for, kept until they expire or are refused.
import { readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { messageOf } from "../../util/errors.ts";
import { runExecPlugin } from "./exec-plugin.ts";
import { type ClusterEntry, KubeconfigError, readPem, type UserEntry } from "./kubeconfig-file.ts";

/** How soon a token or a certificate that was replaced on disk is noticed, if the old one is not refused before. */
const REREAD_MS = 30_000;

export type AuthOptions = Pick<
  RequestOptions,
  "ca" | "allowPartialTrustChain" | "cert" | "key" | "servername" | "rejectUnauthorized" | "auth"
> & {
  readonly headers: OutgoingHttpHeaders;
};

/** It is asked as often as a file would be read again. */
export type TokenSource = () => Promise<string>;

interface CachedAuth {
  readonly auth: AuthOptions;
  readonly expiresAt: number;
}

export class Credentials {
  readonly #context: string;
  readonly #cluster: ClusterEntry;
  readonly #user: UserEntry;
  readonly #token: TokenSource | undefined;
  #cached: CachedAuth | undefined;
  /** A burst of requests must not start a credential plugin once for each. */
  #pending: Promise<CachedAuth> | undefined;
  #provider: Promise<() => Promise<OutgoingHttpHeaders>> | undefined;

  constructor(context: string, cluster: ClusterEntry, user: UserEntry, token?: TokenSource) {
    this.#token = token;
    this.#context = context;
    this.#cluster = cluster;
    this.#user = user;
  }

  /** For the same cluster, with this token and nothing else of the user's. */
  bearing(token: TokenSource): Credentials {
    return new Credentials(this.#context, this.#cluster, {}, token);
  }

  async get(): Promise<AuthOptions> {
    if (this.#cached && Date.now() < this.#cached.expiresAt) return this.#cached.auth;
    try {
      this.#cached = await (this.#pending ??= this.#fetch().finally(() => (this.#pending = undefined)));
      return this.#cached.auth;
    } catch (cause) {
      const message = `cannot get credentials for context "${this.#context}": ${messageOf(cause).trim()}`;
      throw new KubeconfigError(message, { cause });
    }
  }

  /** Call it when the server has answered 401. Resolves to other credentials, if there are any. */
  async replace(refused: AuthOptions): Promise<AuthOptions | undefined> {
    if (this.#cached?.auth === refused) this.#cached = undefined;
    const auth = await this.get();
    const isSame = auth.headers["Authorization"] === refused.headers["Authorization"] && auth.cert === refused.cert;
    return isSame ? undefined : auth;
  }

  async #fetch(): Promise<CachedAuth> {
    const cluster = this.#cluster;
    const user = this.#user;
    const written = user.tokenFile === undefined ? user.token : readFileSync(user.tokenFile, "utf8").trim();
    const issued = user.exec && !written ? await runExecPlugin(user.exec, cluster) : undefined;
    const token = written || issued?.token || (await this.#token?.());
    const auth = {
      ca: readPem(cluster["certificate-authority-data"], cluster["certificate-authority"]),
      // kubectl takes an intermediate for an authority.
      allowPartialTrustChain: true,
      cert: issued?.clientCertificateData ?? readPem(user["client-certificate-data"], user["client-certificate"]),
      key: issued?.clientKeyData ?? readPem(user["client-key-data"], user["client-key"]),
      servername: cluster["tls-server-name"],
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      auth: user.username && `${user.username}:${user.password ?? ""}`,
      headers: {
        ...(token ? { Authorization: `Bearer ${token}` } : await this.#askProvider()),
        ...impersonating(user),
      },
    };
    if (!issued) return { auth, expiresAt: Date.now() + REREAD_MS };
    return { auth, expiresAt: issued.expirationTimestamp ? Date.parse(issued.expirationTimestamp) : Infinity };
  }

  async #askProvider(): Promise<OutgoingHttpHeaders> {
    const provider = this.#user["auth-provider"];
    return provider ? (await (this.#provider ??= loadProvider(provider)))() : {};
  }
}

/** The older `auth-provider`, such as `oidc`. Its library takes longer to load than most commands take to run. */
async function loadProvider(authProvider: { name: string }): Promise<() => Promise<OutgoingHttpHeaders>> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: "", server: "https://unused", skipTLSVerify: false },
    { name: "", authProvider },
  );
  return async () => {
    const headers: OutgoingHttpHeaders = {};
    await config.applyToHTTPSOptions({ headers });
    if (!headers["Authorization"]) throw new Error(`the auth-provider "${authProvider.name}" gave no token`);
    return headers;
  };
}

function impersonating(user: UserEntry): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  if (user.as) headers["Impersonate-User"] = user.as;
  if (user["as-uid"]) headers["Impersonate-Uid"] = user["as-uid"];
  if (user["as-groups"]?.length) headers["Impersonate-Group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}
