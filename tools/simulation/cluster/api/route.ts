import type { ApiRequest } from "../../../../src/kube/transport.ts";
import type { ApiObject } from "../objects.ts";

const KINDS = new Map([
  ["/api/v1/namespaces", "Namespace"],
  ["/api/v1/pods", "Pod"],
  ["/api/v1/persistentvolumeclaims", "PersistentVolumeClaim"],
  ["/api/v1/events", "Event"],
  ["/api/v1/configmaps", "ConfigMap"],
  ["/apis/coordination.k8s.io/v1/leases", "Lease"],
  ["/apis/policy/v1/poddisruptionbudgets", "PodDisruptionBudget"],
  ["/apis/argoproj.io/v1alpha1/workflows", "Workflow"],
  ["/apis/argoproj.io/v1alpha1/workflowtemplates", "WorkflowTemplate"],
  ["/apis/argoproj.io/v1alpha1/cronworkflows", "CronWorkflow"],
  ["/apis/wakeless.dev/v1alpha1/runrecords", "RunRecord"],
  ["/apis/wakeless.dev/v1alpha1/runrecordpages", "RunRecordPage"],
  ["/apis/wakeless.dev/v1alpha1/debts", "Debt"],
]);

const PATH = /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;

export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

/** A request, taken apart. */
export interface Call {
  readonly verb: Verb;
  /** Undefined for a path that the server does not know. */
  readonly kind: string | undefined;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly subresource: string | undefined;
  readonly query: URLSearchParams;
  readonly body: string | undefined;
  readonly contentType: string | undefined;
  /** Whether it asks for `PartialObjectMetadata`. */
  readonly metadataOnly: boolean;
}

export function route({ method, path, body, contentType, accept }: ApiRequest): Call {
  const [location = "", search] = path.split("?");
  const [, group, namespace, plural, name, subresource] = PATH.exec(location) ?? [];
  const query = new URLSearchParams(search);
  const read = name !== undefined ? "get" : ["true", "1"].includes(query.get("watch") ?? "") ? "watch" : "list";
  const verb = ({ GET: read, POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" } as const)[method];
  const [kind, metadataOnly] = [KINDS.get(`${group}/${plural}`), accept?.includes("as=PartialObjectMetadata") ?? false];
  return { verb, kind, namespace, name, subresource, query, body, contentType, metadataOnly };
}

export function describeCall({ verb, kind, name, subresource }: Call): string {
  return [verb, kind, name, subresource].filter(Boolean).join(" ");
}

export function isWrite({ verb }: Call): boolean {
  return verb !== "get" && verb !== "list" && verb !== "watch";
}

/** An object in the form that the request asks for. */
export function servedFor({ metadataOnly }: Call, object: ApiObject): ApiObject {
  return metadataOnly
    ? { apiVersion: "meta.k8s.io/v1", kind: "PartialObjectMetadata", metadata: object.metadata }
    : object;
}
