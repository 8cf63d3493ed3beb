import { SCHEDULING_GATE } from "../../../model/keys.ts";
import type { PodSpec } from "../../../model/manifest/schema/kubernetes.ts";

/** Holds the pod back until it is recorded. */
export function gated(spec: PodSpec, avoidedHosts: readonly string[]): PodSpec {
  return {
    ...placed(spec, avoidedHosts),
    schedulingGates: [...(spec.schedulingGates ?? []), { name: SCHEDULING_GATE }],
  };
}

/**
 * Keeps the pod off `avoidedHosts`, and turns `nodeName` into an affinity for that node: a pod that skips the scheduler
 * cannot be gated, and so could start twice.
 */
function placed({ nodeName, ...spec }: PodSpec, avoidedHosts: readonly string[]): PodSpec {
  if (!nodeName && avoidedHosts.length === 0) return spec;
  const offHosts = { key: "kubernetes.io/hostname", operator: "NotIn", values: [...avoidedHosts] };
  const nodeAffinity = spec.affinity?.nodeAffinity;
  const written = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  // Terms are alternatives, so each of them needs the requirement.
  const nodeSelectorTerms = (written?.length ? written : [{}]).map(({ matchExpressions, matchFields }) => ({
    matchExpressions: avoidedHosts.length > 0 ? [...(matchExpressions ?? []), offHosts] : matchExpressions,
    matchFields: nodeName
      ? [...(matchFields ?? []), { key: "metadata.name", operator: "In", values: [nodeName] }]
      : matchFields,
  }));
  const required = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity: { ...nodeAffinity, ...required } } };
}
