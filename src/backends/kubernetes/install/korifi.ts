// What Korifi's tasks need on a cluster.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { SERVICE_ACCOUNTS, TASK_WORKLOADS } from "../../../kube/resources.ts";
import { TASK_WORKLOAD } from "../../../model/manifest/workloads/task-workload.ts";
import { TASK_SERVICE_ACCOUNT } from "../korifi/task-pod.ts";
import type { Definition } from "./definitions.ts";
import { OUR_LABELS } from "./identity.ts";
import { ownDefinition } from "./own-definition.ts";

/** Where Korifi keeps what it copies into each space, unless it was told otherwise. */
export const KORIFI_ROOT_NAMESPACE = "cf";

const TEXT = { type: "string" };
const INTEGER = { type: "integer", format: "int64" };
const OPEN_OBJECT = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

const SPEC = {
  type: "object",
  required: ["image", "command"],
  properties: {
    image: TEXT,
    command: { type: "array", items: TEXT },
    resources: OPEN_OBJECT,
    env: { type: "array", items: OPEN_OBJECT },
    imagePullSecrets: { type: "array", items: OPEN_OBJECT },
  },
};

/** Kubernetes' standard condition, which Korifi's definition holds a reconciler to. */
const CONDITION = {
  type: "object",
  required: ["type", "status", "lastTransitionTime", "reason", "message"],
  properties: {
    type: TEXT,
    status: { ...TEXT, enum: ["True", "False", "Unknown"] },
    lastTransitionTime: { ...TEXT, format: "date-time" },
    reason: { ...TEXT, maxLength: 1024, pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$" },
    message: { ...TEXT, maxLength: 32_768 },
    observedGeneration: INTEGER,
  },
};

/** For a cluster without Korifi. */
export function taskDefinition(): Definition {
  const status = {
    type: "object",
    properties: { conditions: { type: "array", items: CONDITION }, observedGeneration: INTEGER },
  };
  const properties = { apiVersion: TEXT, kind: TEXT, metadata: { type: "object" }, spec: SPEC, status };
  const columns = ["Started", "Succeeded", "Failed"].map((type) => ({
    name: type,
    type: "string",
    jsonPath: `.status.conditions[?(@.type=="${type}")].status`,
  }));
  return ownDefinition(TASK_WORKLOADS, TASK_WORKLOAD.kind, "Namespaced", {
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" }],
    schema: { openAPIV3Schema: { type: "object", properties } },
  });
}

/** Korifi stops shipping it when its own reconciler is switched off. The annotations make it copy ours into each space. */
export function taskServiceAccount(namespace: string | undefined): object {
  const annotations = {
    "cloudfoundry.org/propagate-service-account": "true",
    "cloudfoundry.org/propagate-deletion": "false",
  };
  return {
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: TASK_SERVICE_ACCOUNT, namespace, labels: OUR_LABELS, annotations },
    automountServiceAccountToken: false,
  };
}

/** One that exists is left as it is, since an operator may have given it pull secrets. */
export async function installServiceAccount(client: KubeClient, namespace: string): Promise<"created" | "unchanged"> {
  try {
    await client.create({ resource: SERVICE_ACCOUNTS, namespace }, taskServiceAccount(namespace));
    return "created";
  } catch (error) {
    if (hasStatus(error, 409) && error.reason === "AlreadyExists") return "unchanged";
    throw error;
  }
}
