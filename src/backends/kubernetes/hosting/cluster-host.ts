// A cluster as a server sees it. Its own rights serve to watch runs and to tell who a caller is, and are lent to nobody.
import { createHash, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { PostgresArchive } from "../../../archive/postgres-archive.ts";
import type { TokenSource } from "../../../kube/access/credentials.ts";
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import { SECRETS, SELF_REVIEWS, SERVICE_ACCOUNTS } from "../../../kube/resources.ts";
import type { CatalogObject } from "../../../model/catalog.ts";
import { hasReason, UnavailableError } from "../../../model/service-errors.ts";
import type { Logger } from "../../../util/logger.ts";
import { systemClock } from "../../../util/system-clock.ts";
import type { ClusterCaller } from "../../backend.ts";
import type { Host, Principal, RunFeed, ServiceAccount } from "../../host.ts";
import { EventRecorder } from "../adapters/event-recorder.ts";
import { readSecret } from "../adapters/secrets.ts";
import { type Cluster, type Connection, withAdvice } from "../connect.ts";
import { openArchive } from "../controller/archive.ts";
import type { ControllerConfig } from "../controller/config.ts";
import { ClusterFeed } from "./feed.ts";
import { ClusterPrincipal, REVIEW_LIFETIME_MS } from "./principal.ts";

const MAX_CALLERS_KEPT = 1000;
/** The shortest that Kubernetes issues. */
const TOKEN_SECONDS = 600;
const BINDING_TYPE = { apiVersion: "argoproj.io/v1alpha1", kind: "WorkflowEventBinding" };

const selfSchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });
const tokenSchema = z.object({ status: z.object({ token: z.string().min(1) }) });
const accountSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
});
const versionSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

export interface ClusterHostOptions {
  /** With no namespace it serves all. */
  readonly served: ClusterCaller;
  /** Where its own Secrets and the accounts for signing in are. */
  readonly home: string;
  readonly config: ControllerConfig;
  /** Whether whoever uses the process's own rights is the person who started it. */
  readonly isPersonal: boolean;
  readonly log: Logger;
}

export class ClusterHost implements Host {
  readonly namespace: string | undefined;
  readonly instanceId: string | undefined;
  readonly home: string;
  readonly own: Principal;
  readonly feed: RunFeed;
  readonly archive: PostgresArchive | undefined;
  readonly #connection: Connection;
  readonly #guest: ClusterCaller;
  readonly #events: EventRecorder;
  /** By a digest of the token, or by the account. */
  readonly #callers = new LRUCache<string, Principal, TokenSource>({
    max: MAX_CALLERS_KEPT,
    ttl: REVIEW_LIFETIME_MS,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => this.#identify(context),
  });
  readonly #tokens = new LRUCache<string, string, ServiceAccount>({
    max: MAX_CALLERS_KEPT,
    ttl: (TOKEN_SECONDS * 1000) / 10,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => this.#requestToken(context),
  });

  constructor(connection: Connection, { served, home, config, isPersonal, log }: ClusterHostOptions) {
    const { client } = connection;
    this.namespace = served.namespace;
    this.instanceId = served.instanceId;
    this.home = home;
    this.archive = config.archive && openArchive(config.archive, client, { home, instanceId: served.instanceId });
    this.feed = new ClusterFeed(client, served);
    const caller = { ...served, archive: this.archive ?? served.archive };
    this.#connection = connection;
    this.#guest = { ...caller, guest: { repository: config.engine.artifactRepository } };
    this.#events = new EventRecorder(client, systemClock, log);
    this.own = new ClusterPrincipal("the server", connection, isPersonal ? caller : this.#guest);
  }

  /** Rejects unless the API server knows the token. */
  signIn(token: string): Promise<Principal> {
    return this.#callers.forceFetch(createHash("sha256").update(token).digest("hex"), { context: async () => token });
  }

  /** Its token is renewed, since a watch may outlast one. */
  async actAs(account: ServiceAccount): Promise<Principal> {
    const key = `${account.namespace}/${account.name}`;
    const token: TokenSource = () => this.#tokens.forceFetch(key, { context: account });
    await token();
    return this.#callers.forceFetch(key, { context: token });
  }

  /** A proxy on the way to the API server may add credentials of its own, which every caller would then have. */
  async checkThatTokensCount(): Promise<void> {
    const refusal = await this.#identify(async () => randomBytes(24).toString("hex")).catch((error: unknown) => error);
    if (hasReason(refusal, "Unauthorized")) return;
    if (refusal instanceof Error) throw refusal;
    const { server } = this.#connection;
    throw new UnavailableError(`${server} accepts a made-up token, so it cannot tell callers apart. Is it a proxy?`);
  }

  /** Those of its own namespace. */
  serviceAccounts(): Promise<ServiceAccount[]> {
    const collection = { resource: SERVICE_ACCOUNTS, namespace: this.home, metadataOnly: true };
    return this.#connection.client.list(collection, {}, (item) => accountSchema.parse(item).metadata).catch(this.#fail);
  }

  secret(namespace: string, name: string): Promise<Map<string, Buffer>> {
    return readSecret(this.#connection.client, namespace, name).catch(this.#fail);
  }

  /** Lets replicas agree on keys: `complete` gives what the Secret lacks, and the first to write that wins. */
  async shareKeys(
    name: string,
    complete: (known: ReadonlyMap<string, Buffer>) => Promise<Record<string, string>>,
  ): Promise<ReadonlyMap<string, Buffer>> {
    const { client } = this.#connection;
    const target = { resource: SECRETS, namespace: this.home, name };
    for (;;) {
      const { metadata } = versionSchema.optional().parse(await client.get(target).catch(this.#fail)) ?? {};
      if (!metadata) throw new UnavailableError(`there is no Secret ${this.home}/${name}. Create an empty one.`);
      const known = await this.secret(this.home, name);
      const stringData = await complete(known);
      if (Object.keys(stringData).length === 0) return known;
      await client
        .mergePatch(target, { metadata, stringData })
        .catch((error: unknown) => hasStatus(error, 409) || this.#fail(error));
    }
  }

  reportFault({ metadata: { name, namespace = "", uid } }: CatalogObject, message: string): void {
    this.#events.record(
      { name, namespace, uid },
      { type: "Warning", reason: "WorkflowEventBindingError", message },
      BINDING_TYPE,
    );
  }

  async close(): Promise<void> {
    this.feed.stop();
    this.#events.stop();
    this.#connection.transport.close();
    await this.archive?.close();
  }

  async #identify(token: TokenSource): Promise<Principal> {
    const cluster: Cluster = this.#connection.bearing(token);
    const review = await cluster.client.create({ resource: SELF_REVIEWS }, {}).catch((error: unknown) => {
      // An API server that lets strangers in takes a token that it cannot parse for none, and refuses this request.
      if (!hasStatus(error, 401, 403)) this.#fail(error);
      throw new UnavailableError("the cluster does not accept this token", { reason: "Unauthorized" });
    });
    return new ClusterPrincipal(selfSchema.parse(review).status.userInfo.username, cluster, this.#guest);
  }

  async #requestToken({ namespace, name }: ServiceAccount): Promise<string> {
    const target = { resource: SERVICE_ACCOUNTS, namespace, name, subresource: "token" } as const;
    try {
      const request = { spec: { expirationSeconds: TOKEN_SECONDS } };
      return tokenSchema.parse(await this.#connection.client.createAt(target, request)).status.token;
    } catch (error) {
      if (!hasStatus(error, 403) && !isNotFound(error)) this.#fail(error);
      const advice = "It must exist, and the server needs the right to create its serviceaccounts/token";
      throw new UnavailableError(`cannot act as service account ${namespace}/${name}. ${advice}`, {
        reason: "Forbidden",
      });
    }
  }

  readonly #fail = (error: unknown): never => {
    throw withAdvice(error, this.#connection);
  };
}
