// One caller on a cluster. The API server decides all that they may do.
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { ACCESS_REVIEWS, WORKFLOWS } from "../../../kube/resources.ts";
import type { AuditReport } from "../../../model/audit.ts";
import type { Feedback } from "../../../model/feedback.ts";
import { UnavailableError } from "../../../model/service-errors.ts";
import type { ClusterCaller } from "../../backend.ts";
import type { Access, Catalog, Principal } from "../../host.ts";
import { KubernetesBackend } from "../backend.ts";
import { type Cluster, withAdvice } from "../connect.ts";
import { ClusterCatalog } from "./catalog.ts";

/** For how long the API server's yes is relied on. A no is never remembered. */
export const REVIEW_LIFETIME_MS = 5000;
const MAX_REVIEWS_KEPT = 100;

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

export class ClusterPrincipal implements Principal {
  readonly name: string;
  readonly catalog: Catalog;
  readonly #cluster: Cluster;
  readonly #served: ClusterCaller;
  readonly #granted = new LRUCache<string, true, Access>({
    max: MAX_REVIEWS_KEPT,
    ttl: REVIEW_LIFETIME_MS,
    ignoreFetchAbort: true,
    fetchMethod: (_key, _stale, { context }) => this.#review(context),
  });

  /** `cluster` has this caller's credentials. */
  constructor(name: string, cluster: Cluster, served: ClusterCaller) {
    this.name = name;
    this.catalog = new ClusterCatalog(cluster);
    this.#cluster = cluster;
    this.#served = served;
  }

  async authorize(access: Access): Promise<void> {
    await this.#granted.forceFetch(JSON.stringify(access), { context: access });
  }

  open(wanted: string | undefined, feedback: Feedback): ReturnType<Principal["open"]> {
    const namespace = wanted ?? this.#served.namespace;
    const caller = { ...this.#served, namespace, allNamespaces: namespace === undefined };
    const cluster = { ...this.#cluster, namespace: namespace ?? this.#cluster.namespace };
    return { caller, backend: new KubernetesBackend(cluster, caller, feedback) };
  }

  readonly audit = async (): Promise<AuditReport> => {
    const { auditCluster } = await import("../audit/audit.ts");
    const { namespace, instanceId } = this.#served;
    return auditCluster(this.#cluster.client, { namespace, instanceId }).catch(this.#fail);
  };

  async #review({ verb, resource: path, namespace, name }: Access): Promise<true> {
    const [resource, subresource] = path.split("/");
    const group = resource === "pods" ? "" : WORKFLOWS.apiVersion.split("/")[0];
    const spec = { resourceAttributes: { verb, group, resource, subresource, namespace, name } };
    const review = await this.#cluster.client.create({ resource: ACCESS_REVIEWS }, { spec }).catch(this.#fail);
    if (reviewSchema.parse(review).status.allowed) return true;
    const where = namespace === undefined ? "across the cluster" : `in namespace ${namespace}`;
    throw new UnavailableError(`${this.name} may not ${verb} ${path} ${where}`, { reason: "Forbidden" });
  }

  readonly #fail = (error: unknown): never => {
    throw withAdvice(error, this.#cluster);
  };
}
