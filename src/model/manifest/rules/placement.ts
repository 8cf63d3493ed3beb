// Fields that mean something on only some types of template. None is ever passed over in silence.
import { isBlank } from "../data.ts";
import type { Template } from "../schema/template.ts";
import { GROUP_TYPES, LEAF_TYPES, POD_TYPES, type Site, TEMPLATE_TYPES, type TemplateType } from "./sites.ts";

interface Placement {
  fields: (keyof Template)[];
  types: readonly TemplateType[];
  named: string;
  /** A warning where Argo accepts the field and ignores it. */
  severity: "error" | "warning";
}

/** An HTTP template's request is made from a pod too, but that pod has nothing else in it. */
const POD_OWNERS = [...POD_TYPES, "http"] as const;

const PLACEMENTS: Placement[] = [
  {
    fields: ["timeout", "pendingTimeout", "activeDeadlineSeconds"],
    types: LEAF_TYPES,
    named: "leaf",
    severity: "error",
  },
  {
    fields: ["parallelism", "minSuccesses", "minSuccessRatio"],
    types: GROUP_TYPES,
    named: "steps and dag",
    severity: "error",
  },
  { fields: ["failFast"], types: GROUP_TYPES, named: "steps and dag", severity: "warning" },
  {
    fields: ["podFailurePolicy", "disruptionLimit", "startGracePeriod"],
    types: POD_OWNERS,
    named: "pod",
    severity: "error",
  },
  {
    // A steps or DAG template does pass on its nodeSelector, affinity and tolerations.
    fields: [
      "volumes",
      "podSpecPatch",
      "podResources",
      "resourceClaims",
      "serviceAccountName",
      "automountServiceAccountToken",
      "securityContext",
      "schedulerName",
      "priorityClassName",
      "hostAliases",
    ],
    types: POD_OWNERS,
    named: "pod",
    severity: "warning",
  },
  {
    fields: ["initContainers", "sidecars", "daemon", "archiveLocation"],
    types: POD_TYPES,
    named: "pod",
    severity: "warning",
  },
];

/** The fields that mean nothing on a template of this type, among them those that would give it another. */
export function fieldsForeignTo(type: TemplateType): string[] {
  const misplaced = PLACEMENTS.flatMap(({ fields, types }) => (types.includes(type) ? [] : fields));
  return [...misplaced, ...TEMPLATE_TYPES.filter((other) => other !== type)];
}

export function checkPlacement(site: Site<Template>, type: TemplateType): void {
  for (const { fields, types, named, severity } of PLACEMENTS) {
    for (const field of types.includes(type) ? [] : fields) {
      if (isBlank(site.value[field])) continue;
      const verdict = severity === "error" ? "is only valid for" : "has no effect here: it is only for";
      site.at(field).under("no-effect").report(severity, `${verdict} ${named} templates, not for ${type}`);
    }
  }
  const isPod = POD_OWNERS.some((podType) => podType === type);
  const labels = site.at("metadata").at("labels");
  if (!isPod && labels.entries().length > 0)
    labels.under("no-effect").warn("has no effect here: the template has no pod to label");
}
