// The settings that a template and a spec have in common.
import { elide } from "../problem.ts";
import type { PodFailurePolicy, RetryStrategy, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { didYouMean } from "../suggest.ts";
import { checkLocks } from "./locks.ts";
import { checkMetrics } from "./metrics.ts";
import { qualifiedNameFault } from "./names.ts";
import type { Site } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkDuration, checkInteger } from "./values.ts";

const NO_EXECUTOR = "has no effect: only resource templates use it, since outputs are reported without the API";

/** `governed` are the templates that the settings may apply to, if all of them are known. */
export function checkPolicies(site: Site<Template | WorkflowSpec>, governed: readonly Template[] | undefined): void {
  const { value } = site;
  checkLocks(site.at("synchronization"));
  checkMetrics(site.at("metrics"));
  const account = site.at("executor").at("serviceAccountName");
  if (account.value && governed?.every(({ resource }) => !resource)) account.under("no-effect").warn(NO_EXECUTOR);
  if (value.retryStrategy) checkRetryStrategy(site.at("retryStrategy"));
  if (value.podFailurePolicy) checkPodFailurePolicy(site.at("podFailurePolicy"), governed && containerNames(governed));
  if (value.startGracePeriod !== "Never") checkDuration(site.at("startGracePeriod"));
  if (value.minSuccesses !== undefined && value.minSuccessRatio !== undefined) {
    site.at("minSuccessRatio").error("only one of minSuccesses and minSuccessRatio can be specified");
  }
}

function checkRetryStrategy(site: Site<RetryStrategy | undefined>): void {
  checkInteger(site.at("limit"), 0);
  checkBareExpression(site.at("expression"));
  const backoff = site.at("backoff");
  if (backoff.value && backoff.value.duration === undefined) backoff.warn("has no duration to wait for");
  checkInteger(backoff.at("factor"), 0);
  for (const field of ["duration", "maxDuration", "cap"] as const) checkDuration(backoff.at(field));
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
  site: Site<PodFailurePolicy | undefined>,
  containers: Set<string> | undefined,
): void {
  checkCount(site.at("rules"), MAX_RULES);
  for (const rule of site.at("rules").items()) {
    const { onExitCodes, onPodConditions = [] } = rule.value;
    if (onExitCodes && onPodConditions.length > 0) {
      rule.error("specifying both OnExitCodes and OnPodConditions is not supported");
    } else if (!onExitCodes && onPodConditions.length === 0) {
      rule.error("specifying one of OnExitCodes and OnPodConditions is required");
    }
    checkExitCodes(rule.at("onExitCodes"), containers);
    const patterns = rule.at("onPodConditions");
    checkCount(patterns, MAX_PATTERNS);
    for (const pattern of patterns.items())
      if (!hasTag(pattern.value.type)) pattern.at("type").error(qualifiedNameFault(pattern.value.type));
  }
}

function checkExitCodes(site: Site<Rule["onExitCodes"]>, containers: Set<string> | undefined): void {
  if (!site.value) return;
  const { containerName, operator, values } = site.value;
  if (
    containerName !== undefined &&
    containers &&
    !containers.has(containerName) &&
    ![containerName, ...containers].some(hasTag)
  ) {
    const rule = "must be one of the container or initContainer names in the pod template";
    const hint = didYouMean(containerName, containers) || `: ${elide([...containers].join(", "))}`;
    site.at("containerName").error(`"${elide(containerName)}" ${rule}${hint}`);
  }
  const codes = site.at("values");
  if (values.length === 0) codes.error("at least one value is required");
  checkCount(codes, MAX_EXIT_CODES);
  if (values.some((code, index) => code < (values[index - 1] ?? code))) codes.error("must be ordered");
  const seen = new Set<number>();
  for (const code of codes.items()) {
    if (code.value === 0 && operator === "In") code.error("must not be 0 for the In operator");
    if (code.value !== (code.value | 0)) code.error("must be a 32-bit integer");
    if (seen.has(code.value)) code.error(`Duplicate value: ${code.value}`);
    seen.add(code.value);
  }
}

function checkCount(site: Site<readonly unknown[] | undefined>, limit: number): void {
  const count = site.value?.length ?? 0;
  if (count > limit) site.error(`Too many: ${count}: must have at most ${limit} items`);
}
