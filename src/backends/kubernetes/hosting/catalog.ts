// Templates, schedules and bindings on a cluster, through one caller's client.
import { hasStatus, isNotFound } from "../../../kube/api-error.ts";
import {
  CLUSTER_WORKFLOW_TEMPLATES,
  type Collection,
  CRON_WORKFLOWS,
  EVENT_BINDINGS,
  isObjectName,
  type Resource,
  type Target,
  WORKFLOW_TEMPLATES,
} from "../../../kube/resources.ts";
import {
  type CatalogKind,
  type CatalogName,
  type CatalogObject,
  catalogObjectSchema,
  namespaceFor,
} from "../../../model/catalog.ts";
import type { DataMap } from "../../../model/manifest/data.ts";
import { UsageError } from "../../../model/service-errors.ts";
import type { Catalog } from "../../host.ts";
import { listIfServed } from "../install/survey.ts";
import { type Cluster, withAdvice } from "../connect.ts";

const RESOURCES: Record<CatalogKind, Resource> = {
  WorkflowTemplate: WORKFLOW_TEMPLATES,
  ClusterWorkflowTemplate: CLUSTER_WORKFLOW_TEMPLATES,
  CronWorkflow: CRON_WORKFLOWS,
  WorkflowEventBinding: EVENT_BINDINGS,
};

function collectionOf(name: Omit<CatalogName, "name">): Collection {
  return { resource: RESOURCES[name.kind], namespace: namespaceFor(name) };
}

function targetOf(name: CatalogName): Target {
  return { ...collectionOf(name), name: name.name };
}

function read(object: unknown): CatalogObject {
  return catalogObjectSchema.parse(object);
}

export class ClusterCatalog implements Catalog {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  list(kind: CatalogKind, namespace: string | undefined): Promise<CatalogObject[]> {
    return listIfServed(this.#cluster.client, collectionOf({ kind, namespace }), {}, read).catch(this.#fail);
  }

  async get(name: CatalogName): Promise<CatalogObject | undefined> {
    if (!isObjectName(name.name)) return undefined;
    return catalogObjectSchema.optional().parse(await this.#cluster.client.get(targetOf(name)).catch(this.#fail));
  }

  create(name: Omit<CatalogName, "name">, object: DataMap): Promise<CatalogObject> {
    return this.#cluster.client.create(collectionOf(name), object).then(read, this.#fail);
  }

  update(name: CatalogName, object: CatalogObject): Promise<CatalogObject> {
    return this.#cluster.client.update(targetOf(name), object).then(read, this.#fail);
  }

  async delete(name: CatalogName, uid: string): Promise<void> {
    await this.#cluster.client.delete(targetOf(name), { propagationPolicy: "Background", uid }).catch(this.#fail);
  }

  readonly #fail = (error: unknown): never => {
    if (!hasStatus(error, 400, 409, 413, 422) && !(hasStatus(error, 404) && isNotFound(error))) {
      throw withAdvice(error, this.#cluster);
    }
    const reason = error.status === 404 ? "NotFound" : error.status === 409 ? "Conflict" : "Invalid";
    throw new UsageError(error.message, { reason });
  };
}
