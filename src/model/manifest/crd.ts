// The CustomResourceDefinitions, generated from the schemas.
//
// They never prune or reject: an invalid workflow must reach the controller whole, so that it ends as Failed with our
// reason. So fields are named, for `kubectl explain`, but have no type and are never required.
import * as z from "zod";
import { eventBindingSchema } from "./schema/event-binding.ts";
import { podNetworkAndPullFields, podSettingFields } from "./schema/kubernetes/pod.ts";
import { type Layout, layoutOf, type Schema } from "./schema/layout.ts";
import { API_GROUP, API_VERSION, cronWorkflowSchema, workflowSpecSchema } from "./schema/workflow.ts";

interface KindDefinition {
  kind: string;
  shortNames: string[];
  scope: "Namespaced" | "Cluster";
  spec: Schema;
  printerColumns?: { name: string; type: "string" | "boolean" | "date"; jsonPath: string; description: string }[];
}

const KINDS: KindDefinition[] = [
  {
    kind: "Workflow",
    shortNames: ["wf"],
    scope: "Namespaced",
    spec: workflowSpecSchema,
    printerColumns: [
      { name: "Status", type: "string", jsonPath: ".status.phase", description: "The phase of the run" },
      { name: "Age", type: "date", jsonPath: ".status.startedAt", description: "When the run started" },
      { name: "Message", type: "string", jsonPath: ".status.message", description: "Why the run is in that phase" },
    ],
  },
  { kind: "WorkflowTemplate", shortNames: ["wftmpl"], scope: "Namespaced", spec: workflowSpecSchema },
  {
    kind: "ClusterWorkflowTemplate",
    shortNames: ["clusterwftmpl", "cwft"],
    scope: "Cluster",
    spec: workflowSpecSchema,
  },
  {
    kind: "CronWorkflow",
    shortNames: ["cwf", "cronwf"],
    scope: "Namespaced",
    spec: cronWorkflowSchema.shape.spec,
    printerColumns: [
      { name: "Schedules", type: "string", jsonPath: ".spec.schedules", description: "When runs start" },
      { name: "Suspended", type: "boolean", jsonPath: ".spec.suspend", description: "Whether scheduling is paused" },
      { name: "Last", type: "date", jsonPath: ".status.lastScheduledTime", description: "When a run was last due" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp", description: "When it was created" },
    ],
  },
  { kind: "WorkflowEventBinding", shortNames: ["wfeb"], scope: "Namespaced", spec: eventBindingSchema.shape.spec },
];

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };

export function customResourceDefinitions(): object[] {
  return KINDS.map(({ kind, shortNames, scope, spec, printerColumns }) => {
    const singular = kind.toLowerCase();
    const plural = `${singular}s`;
    const properties = {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: { ...describe(spec, []), type: "object" },
      // Atomic, or the API server would track an owner for every field of every node on each write.
      status: { type: "object", ...OPEN, "x-kubernetes-map-type": "atomic" },
    };
    const version = {
      name: API_VERSION,
      served: true,
      storage: true,
      ...(printerColumns && { additionalPrinterColumns: printerColumns }),
      // No status subresource: Argo's clients write the status by updating the whole object.
      schema: { openAPIV3Schema: { type: "object", ...OPEN, properties } },
    };
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${API_GROUP}`, labels: { "app.kubernetes.io/managed-by": "wakeless" } },
      spec: {
        group: API_GROUP,
        scope,
        names: { kind, listKind: `${kind}List`, singular, plural, shortNames },
        versions: [version],
      },
    };
  });
}

/** Fields whose insides Kubernetes defines, or that are too large to be worth spelling out. */
const OPAQUE_FIELDS = new Set([
  ...Object.keys({ ...podSettingFields, ...podNetworkAndPullFields }),
  "container",
  "script",
  "containerSet",
  "initContainers",
  "sidecars",
  "podResources",
  "labelSelector",
  "volumeClaimTemplates",
  "podDisruptionBudget",
  "templateDefaults",
  "artifacts",
  "artifact",
  "artifactPaths",
  "archiveLocation",
]);

function describe(schema: Schema, enclosing: Layout[]): object {
  const layout = layoutOf(schema);
  if (layout.kind === "list") return { ...OPEN, items: describe(layout.entry, enclosing) };
  if (layout.kind === "leaf") return { ...OPEN, description: describeLeaf(layout.schema) };
  if (layout.kind !== "object" || enclosing.includes(layout)) return OPEN;
  const fields = Array.from(layout.fields, ([name, field]): [string, object] => [
    name,
    OPAQUE_FIELDS.has(name) ? OPEN : describe(field, [...enclosing, layout]),
  ]);
  return { ...OPEN, properties: Object.fromEntries(fields) };
}

/** `kubectl explain` shows a field with no type as an object, so the type is given in words. */
function describeLeaf(schema: Schema): string {
  const { type, enum: values, anyOf } = z.toJSONSchema(schema, { io: "input" });
  const types = anyOf?.map((option) => option.type) ?? type ?? "any value";
  return [values ?? types].flat().join(" or ");
}
