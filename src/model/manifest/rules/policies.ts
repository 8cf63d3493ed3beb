// The settings that a template and a spec have in common.
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { PodFailurePolicy, RetryStrategy, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { didYouMean } from "../suggest.ts";
import { checkLocks } from "./locks.ts";
import { checkMetrics } from "./metrics.ts";
import { qualifiedNameFault } from "./names.ts";
import { type Site, sitesIn } from "./sites.ts";
import { checkBareExpression } from "./tags.ts";
import { checkDuration, checkInteger } from "./values.ts";

const NO_EXECUTOR = "has no effect: only resource templates use it, since outputs are reported without the API";

/** `governed` are the templates that the settings may apply to, if all of them are known. */
export function checkPolicies(
  findings: Findings,
  site: Site<Template | WorkflowSpec>,
  governed: readonly Template[] | undefined,
): void {
  const { value, path } = site;
  checkLocks(findings, site);
  checkMetrics(findings, site);
  if (value.executor?.serviceAccountName && governed?.every(({ resource }) => !resource)) {
    findings.warn([...path, "executor", "serviceAccountName"], NO_EXECUTOR);
  }
  if (value.retryStrategy) checkRetryStrategy(findings, value.retryStrategy, [...path, "retryStrategy"]);
  if (value.podFailurePolicy) {
    checkPodFailurePolicy(
      findings,
      value.podFailurePolicy,
      [...path, "podFailurePolicy"],
      governed && containerNames(governed),
    );
  }
  if (value.startGracePeriod !== "Never")
    checkDuration(findings, value.startGracePeriod, [...path, "startGracePeriod"]);
  if (value.minSuccesses !== undefined && value.minSuccessRatio !== undefined) {
    findings.error([...path, "minSuccessRatio"], "only one of minSuccesses and minSuccessRatio can be specified");
  }
}

function checkRetryStrategy(findings: Findings, { limit, backoff, expression }: RetryStrategy, path: Path): void {
  checkInteger(findings, limit, [...path, "limit"], 0);
  checkBareExpression(findings, expression, [...path, "expression"]);
  if (!backoff) return;
  if (backoff.duration === undefined) findings.warn([...path, "backoff"], "has no duration to wait for");
  checkInteger(findings, backoff.factor, [...path, "backoff", "factor"], 0);
  for (const field of ["duration", "maxDuration", "cap"] as const) {
    checkDuration(findings, backoff[field], [...path, "backoff", field]);
  }
}

function containerNames(templates: readonly Template[]): Set<string> {
  const others = templates.flatMap(({ initContainers = [], sidecars = [], containerSet }) => [
    ...initContainers,
    ...sidecars,
    ...(containerSet?.containers ?? []),
  ]);
  return new Set(["main", ...others.map(({ name }) => name)]);
}

// The limits and the messages are those of a Kubernetes Job.
const MAX_RULES = 20;
const MAX_PATTERNS = 20;
const MAX_EXIT_CODES = 255;

type Rule = PodFailurePolicy["rules"][number];

export function checkPodFailurePolicy(
  findings: Findings,
  policy: PodFailurePolicy,
  path: Path,
  containers: Set<string> | undefined,
): void {
  checkCount(findings, { value: policy.rules, path: [...path, "rules"] }, MAX_RULES);
  for (const rule of sitesIn(policy.rules, [...path, "rules"])) {
    const { onExitCodes, onPodConditions = [] } = rule.value;
    if (onExitCodes && onPodConditions.length > 0) {
      findings.error(rule.path, "specifying both OnExitCodes and OnPodConditions is not supported");
    } else if (!onExitCodes && onPodConditions.length === 0) {
      findings.error(rule.path, "specifying one of OnExitCodes and OnPodConditions is required");
    }
    if (onExitCodes) checkExitCodes(findings, onExitCodes, [...rule.path, "onExitCodes"], containers);
    checkCount(findings, { value: onPodConditions, path: [...rule.path, "onPodConditions"] }, MAX_PATTERNS);
    for (const pattern of sitesIn(onPodConditions, [...rule.path, "onPodConditions"])) {
      const fault = qualifiedNameFault(pattern.value.type);
      if (fault) findings.error([...pattern.path, "type"], fault);
    }
  }
}

function checkExitCodes(
  findings: Findings,
  { containerName, operator, values }: NonNullable<Rule["onExitCodes"]>,
  path: Path,
  containers: Set<string> | undefined,
): void {
  if (containerName !== undefined && containers && !containers.has(containerName)) {
    const rule = "must be one of the container or initContainer names in the pod template";
    const hint = didYouMean(containerName, containers) || `: ${elide([...containers].join(", "))}`;
    findings.error([...path, "containerName"], `"${elide(containerName)}" ${rule}${hint}`);
  }
  const valuesPath = [...path, "values"];
  if (values.length === 0) findings.error(valuesPath, "at least one value is required");
  checkCount(findings, { value: values, path: valuesPath }, MAX_EXIT_CODES);
  if (values.some((code, index) => code < (values[index - 1] ?? code))) findings.error(valuesPath, "must be ordered");
  const seen = new Set<number>();
  for (const { value: code, path: codePath } of sitesIn(values, valuesPath)) {
    if (code === 0 && operator === "In") findings.error(codePath, "must not be 0 for the In operator");
    if (code !== (code | 0)) findings.error(codePath, "must be a 32-bit integer");
    if (seen.has(code)) findings.error(codePath, `Duplicate value: ${code}`);
    seen.add(code);
  }
}

function checkCount(findings: Findings, { value, path }: Site<readonly unknown[]>, limit: number): void {
  if (value.length > limit) findings.error(path, `Too many: ${value.length}: must have at most ${limit} items`);
}
