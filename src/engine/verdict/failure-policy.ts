// `podFailurePolicy`, matched as the Job controller matches it.
import type { Pod } from "../../model/children/child.ts";
import { isHelper } from "../../model/children/pod-facts.ts";
import type { PodFailurePolicy } from "../../model/manifest/schema/template.ts";
import type { Failure } from "../../model/run/verdict.ts";

type Rule = PodFailurePolicy["rules"][number];

/** Notes the first matching rule in the verdict. A rule that ends the step also says so in the evidence. */
export function applyFailurePolicy(policy: PodFailurePolicy | undefined, pod: Pod, failure: Failure): Failure {
  for (const [index, rule] of (policy?.rules ?? []).entries()) {
    const match = matchExitCodes(rule, pod) ?? matchConditions(rule, pod);
    if (match === undefined) continue;
    const ends = rule.action === "FailJob" || rule.action === "FailIndex";
    return {
      phase: failure.phase,
      evidence: ends ? `${match} matching ${rule.action} rule at index ${index}` : failure.evidence,
      reason: ends ? undefined : failure.reason,
      verdict: { ...failure.verdict, rule: rule.action },
    };
  }
  return failure;
}

function nameOf({ metadata }: Pod): string {
  return `${metadata.namespace}/${metadata.name}`;
}

function matchExitCodes({ onExitCodes }: Rule, pod: Pod): string | undefined {
  if (!onExitCodes) return undefined;
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status;
  for (const container of [...containerStatuses, ...initContainerStatuses]) {
    const exitCode = container.state?.terminated?.exitCode;
    if (!exitCode || isHelper(container)) continue;
    if (onExitCodes.containerName && onExitCodes.containerName !== container.name) continue;
    if (onExitCodes.values.includes(exitCode) === (onExitCodes.operator === "In")) {
      return `Container ${container.name} for pod ${nameOf(pod)} failed with exit code ${exitCode}`;
    }
  }
  return undefined;
}

function matchConditions({ onPodConditions = [] }: Rule, pod: Pod): string | undefined {
  const matching = pod.status.conditions?.find((condition) =>
    onPodConditions.some(({ type, status = "True" }) => type === condition.type && status === condition.status),
  );
  return matching && `Pod ${nameOf(pod)} has condition ${matching.type}`;
}
