// The kinds that Wakeless reads and writes, and where the API serves them.

export interface Resource {
  readonly apiVersion: string;
  readonly plural: string;
}

export const PODS: Resource = { apiVersion: "v1", plural: "pods" };
export const CLAIMS: Resource = { apiVersion: "v1", plural: "persistentvolumeclaims" };
export const EVENTS: Resource = { apiVersion: "v1", plural: "events" };
export const SERVICE_ACCOUNTS: Resource = { apiVersion: "v1", plural: "serviceaccounts" };
export const CONFIG_MAPS: Resource = { apiVersion: "v1", plural: "configmaps" };
export const SECRETS: Resource = { apiVersion: "v1", plural: "secrets" };
export const NAMESPACES: Resource = { apiVersion: "v1", plural: "namespaces" };
export const LIMIT_RANGES: Resource = { apiVersion: "v1", plural: "limitranges" };
export const LEASES: Resource = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
export const DEPLOYMENTS: Resource = { apiVersion: "apps/v1", plural: "deployments" };
export const JOBS: Resource = { apiVersion: "batch/v1", plural: "jobs" };
export const BUDGETS: Resource = { apiVersion: "policy/v1", plural: "poddisruptionbudgets" };
export const WORKFLOWS: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "workflows" };
export const WORKFLOW_TEMPLATES: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "workflowtemplates" };
export const CLUSTER_WORKFLOW_TEMPLATES: Resource = {
  apiVersion: "argoproj.io/v1alpha1",
  plural: "clusterworkflowtemplates",
};
export const CRON_WORKFLOWS: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "cronworkflows" };
export const EVENT_BINDINGS: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "workfloweventbindings" };
export const RECORDS: Resource = { apiVersion: "wakeless.dev/v1alpha1", plural: "runrecords" };
export const RECORD_PAGES: Resource = { apiVersion: "wakeless.dev/v1alpha1", plural: "runrecordpages" };
export const DEBTS: Resource = { apiVersion: "wakeless.dev/v1alpha1", plural: "debts" };
export const TASK_WORKLOADS: Resource = { apiVersion: "korifi.cloudfoundry.org/v1alpha1", plural: "taskworkloads" };
export const SELF_REVIEWS: Resource = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };
export const ACCESS_REVIEWS: Resource = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };
export const SERVICES: Resource = { apiVersion: "v1", plural: "services" };
export const CRDS: Resource = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };

export interface Collection {
  readonly resource: Resource;
  /** Unset for a cluster-scoped kind, or for every namespace. */
  readonly namespace?: string | undefined;
  /** On whose behalf the request is made. When requests have to wait, flows take turns. */
  readonly flow?: string;
  /** Whether the answers may leave out all but each object's metadata. */
  readonly metadataOnly?: boolean;
}

export interface Target extends Collection {
  readonly name: string;
  readonly subresource?: "status" | "token";
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export function collectionPath({ resource, namespace }: Collection): string {
  const root = resource.apiVersion === "v1" ? "/api" : "/apis";
  const scope = namespace === undefined ? "" : `/namespaces/${segment(namespace)}`;
  return `${root}/${resource.apiVersion}${scope}/${resource.plural}`;
}

export function objectPath(target: Target): string {
  const path = `${collectionPath(target)}/${segment(target.name)}`;
  return target.subresource ? `${path}/${target.subresource}` : path;
}

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : [`${key}=${encodeURIComponent(value)}`],
  );
  return pairs.length === 0 ? path : `${path}?${pairs.join("&")}`;
}

function segment(name: string): string {
  // These would address the collection or its parent, and a DELETE there takes everything.
  if (name === "" || name === "." || name === "..") throw new Error(`"${name}" is not the name of an object`);
  return encodeURIComponent(name);
}

/**
 * Whether an object could have this name. One that could not is best never sent, as it may not fit a path or a
 * selector.
 */
export function isObjectName(name: string): boolean {
  return /^[a-z\d][a-z\d.-]{0,252}$/.test(name);
}
