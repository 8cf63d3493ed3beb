// What runs refer to outside themselves. Every read asks the API server, so nothing is watched and nothing is stale.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import {
  CLUSTER_WORKFLOW_TEMPLATES,
  CONFIG_MAPS,
  isObjectName,
  type Resource,
  WORKFLOW_TEMPLATES,
  WORKFLOWS,
} from "../../../kube/resources.ts";
import type { CacheEntry, ObjectRef } from "../../../model/effects.ts";
import { LABEL } from "../../../model/keys.ts";
import { PortError, type Resolver } from "../../../reconciler/ports.ts";
import { refuse } from "../refusals.ts";
import { MemoCaches } from "./memo-caches.ts";
import { SharedReads } from "./shared-reads.ts";

const RESOURCES: Readonly<Record<ObjectRef["kind"], Resource>> = {
  WorkflowTemplate: WORKFLOW_TEMPLATES,
  ClusterWorkflowTemplate: CLUSTER_WORKFLOW_TEMPLATES,
  ConfigMap: CONFIG_MAPS,
  Workflow: WORKFLOWS,
  WorkflowList: WORKFLOWS,
};

const CLUSTER_TEMPLATE_ADVICE =
  "A controller that is installed for one namespace has no right to ClusterWorkflowTemplates. Copy this one into a " +
  "WorkflowTemplate, or bind the controller's service account to a ClusterRole that may get clusterworkflowtemplates";

const labelledSchema = z.object({ metadata: z.object({ labels: z.record(z.string(), z.string()).optional() }) });

export class ClusterResolver implements Resolver {
  readonly #client: KubeClient;
  readonly #instanceId: string | undefined;
  readonly #caches: MemoCaches;
  readonly #reads = new SharedReads<unknown>();

  constructor(client: KubeClient, instanceId: string | undefined) {
    this.#client = client;
    this.#instanceId = instanceId;
    this.#caches = new MemoCaches(client);
  }

  async read(ref: ObjectRef): Promise<unknown> {
    if (ref.kind === "WorkflowList") {
      const collection = { resource: RESOURCES[ref.kind], namespace: ref.namespace, flow: ref.namespace };
      const labelSelector = `${ref.label},${LABEL.completed}!=true`;
      return this.#client.list(collection, { labelSelector }, (run) => run).catch(refuse);
    }
    const { kind, name } = ref;
    const namespace = "namespace" in ref ? ref.namespace : undefined;
    if (!isObjectName(name) || (namespace !== undefined && !isObjectName(namespace))) return undefined;
    const target = { resource: RESOURCES[kind], namespace, name, flow: namespace };
    const object = await this.#reads
      .read(`${kind}/${namespace}/${name}`, () => this.#client.get(target))
      .catch((error: unknown) => {
        if (kind === "ClusterWorkflowTemplate" && hasStatus(error, 403)) {
          throw new PortError("denied", `${error.message}. ${CLUSTER_TEMPLATE_ADVICE}`, { cause: error });
        }
        // A kind that is not defined has no path, and the answer is a bare 404.
        if (kind === "ConfigMap" || !hasStatus(error, 404)) refuse(error);
        throw new PortError("denied", `the cluster does not serve the kind ${kind}`, { cause: error });
      });
    const owner = labelledSchema.safeParse(object).data?.metadata.labels?.[LABEL.instanceId];
    // A template with no such label is everybody's.
    if (kind === "ConfigMap" || owner === undefined || owner === this.#instanceId) return object;
    throw new PortError("denied", `${kind} "${name}" belongs to the controller instance "${owner}"`);
  }

  remember(entry: CacheEntry): Promise<void> {
    return this.#caches.remember(entry);
  }
}
