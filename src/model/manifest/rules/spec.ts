import { elide, formatPath } from "../problem.ts";
import type { LabelSelector, ObjectMeta } from "../schema/kubernetes.ts";
import { byReference, isEventData } from "../schema/parameters.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { checkEntryChoices, checkHandlers, checkInputsSupplied, findTemplate } from "./calls.ts";
import { checkNames, DNS_LABEL, labelFault, NODE_NAME } from "./names.ts";
import { checkArguments } from "./parameters.ts";
import { checkPodSettings, checkPodSpecPatch } from "./pods.ts";
import { checkPolicies } from "./policies.ts";
import { allTemplates, importsTemplates, isUnread, type Site, type SpecContext } from "./sites.ts";
import { checkBareExpression, hasTag, resolveReferences, scanTags } from "./tags.ts";
import { checkTeardownReach } from "./teardown-reach.ts";
import { checkTemplate } from "./template.ts";
import { checkDuration, requireFields, warnOfIdleFields } from "./values.ts";
import { globalVariables } from "./variables.ts";

export type SpecUse =
  /** About to run; or being linted, when arguments may yet come from a command line. */
  | { purpose: "run" | "lint"; metadata?: ObjectMeta }
  /** A run under way; or a workflow template, which some other workflow completes. */
  | { purpose: "continue" | "reuse"; metadata?: undefined };

const MISSING_ARGUMENT = { run: "error", continue: "error", lint: "warning", reuse: "allowed" } as const;

export function checkSpec(site: Site<WorkflowSpec>, { purpose, metadata }: SpecUse): void {
  const spec = site.value;
  const named = site.at("templates").items();
  const everyTemplate = allTemplates(site).map(({ value }) => value);
  const volumeNames = [
    ...(spec.volumes ?? []).map(({ name }) => name),
    ...(spec.volumeClaimTemplates ?? []).map((claim) => claim.metadata?.name ?? ""),
  ];
  const context: SpecContext = {
    spec,
    templates: new Map(named.flatMap(({ value }) => (value.name === undefined ? [] : [[value.name, value]]))),
    volumeNames: purpose === "reuse" || volumeNames.some(hasTag) ? undefined : new Set(volumeNames),
    isReusable: purpose === "reuse",
  };

  checkNames(named, NODE_NAME);
  const missingArgument = spec.workflowTemplateRef ? "allowed" : MISSING_ARGUMENT[purpose];
  checkArguments(site.at("arguments"), missingArgument, { isRuns: true });
  checkEntrypoint(context, site, purpose);
  // Only a run that is about to start comes with its metadata. One that is under way has taken its inputs.
  const entry = metadata && context.templates.get(spec.entrypoint ?? "");
  if (entry) checkEntryChoices(entry, site.at("arguments"));
  checkHandlers(context, site, spec.arguments, purpose === "reuse" ? "warning" : "error");
  warnOfIdleFields(site.at("hooks").at("exit"), ["expression"], "on a workflow's exit hook");
  const governed =
    spec.workflowTemplateRef || importsTemplates(spec, everyTemplate) || everyTemplate.some(isUnread)
      ? undefined
      : everyTemplate;
  checkPolicies(site, governed);
  const isUnpatched = governed && [spec, ...governed].every(({ podSpecPatch }) => podSpecPatch === undefined);
  checkPodSettings(
    site,
    site.at("podMetadata"),
    isUnpatched ? governed.flatMap(({ sidecars = [] }) => sidecars) : undefined,
  );
  if (governed) checkPodSpecPatch(site.at("podSpecPatch"), governed);
  checkClaims(site.at("volumeClaimTemplates"));
  checkPodLifetimes(site);
  checkWorkflowMetadata(site.at("workflowMetadata"));

  const globals = globalVariables(spec, everyTemplate, spec.workflowTemplateRef ? undefined : metadata);
  // Outside the templates Argo checks no tags, and which other variables exist depends on the pod.
  const { templates: _templates, templateDefaults: _defaults, ...settings } = spec;
  const authored = { ...settings, arguments: byReference(spec.arguments, isEventData) };
  const references = scanTags(site.holding(authored)).filter(({ value }) => value.startsWith("workflow."));
  resolveReferences(references, globals, "warning");
  for (const template of named) if (!isUnread(template.value)) checkTemplate(context, template, globals);
  const shared = "cannot be a default, since the teardown's own template would have it too; put it on each template";
  if (spec.templateDefaults?.teardown) site.at("templateDefaults").at("teardown").under("teardown").error(shared);
  if (everyTemplate.some(({ teardown }) => teardown)) checkTeardownReach(site);
}

function checkEntrypoint(context: SpecContext, site: Site<WorkflowSpec>, purpose: SpecUse["purpose"]): void {
  const spec = site.value;
  if (spec.workflowTemplateRef && spec.templates?.length) {
    site.at("templates").error("cannot be used together with workflowTemplateRef");
  }
  requireFields(site.at("workflowTemplateRef"), ["name"]);
  if (purpose === "reuse") warnOfIdleFields(site, ["workflowTemplateRef"], "in a workflow template");
  const entrypoint = site.at("entrypoint");
  const template = findTemplate(context, entrypoint);
  if (purpose === "reuse") return;
  if (entrypoint.value !== undefined) checkInputsSupplied(entrypoint, template, spec.arguments);
  else if (!spec.workflowTemplateRef) entrypoint.error(`${formatPath(entrypoint.path)} is required`);
}

function checkWorkflowMetadata(site: Site<WorkflowSpec["workflowMetadata"]>): void {
  for (const [key, label] of site.at("labels").entries()) {
    if (!hasTag(key)) label.error(labelFault(key, hasTag(label.value) ? "" : label.value));
  }
  for (const [key, label] of site.at("labelsFrom").entries()) {
    if (!hasTag(key)) label.error(labelFault(key, ""));
    checkBareExpression(label.at("expression"));
  }
}

function checkClaims(claims: Site<WorkflowSpec["volumeClaimTemplates"]>): void {
  const sites = claims.items().map((claim) => claim.at("metadata").holding(claim.value.metadata ?? {}));
  for (const metadata of sites) {
    warnOfIdleFields(metadata, ["generateName", "namespace", "finalizers", "ownerReferences"], "on a run's claim");
  }
  const plainlyNamed = sites.filter(({ value }) => !hasTag(value.name ?? ""));
  checkNames(plainlyNamed, DNS_LABEL);
}

function checkPodLifetimes(site: Site<WorkflowSpec>): void {
  const [podGC, budget] = [site.at("podGC"), site.at("podDisruptionBudget")];
  checkDuration(podGC.at("deleteDelayDuration"));
  checkSelector(podGC.at("labelSelector"));
  if (!podGC.value?.strategy) warnOfIdleFields(podGC, ["labelSelector", "deleteDelayDuration"], "without a strategy");
  checkSelector(budget.at("selector"));
  if (budget.value?.minAvailable !== undefined && budget.value.maxUnavailable !== undefined) {
    budget.error("minAvailable and maxUnavailable cannot be both set");
  }
}

const OPERATOR_TAKES_VALUES = new Map(Object.entries({ In: true, NotIn: true, Exists: false, DoesNotExist: false }));

function checkSelector(selector: Site<LabelSelector | undefined>): void {
  for (const [key, label] of selector.at("matchLabels").entries()) {
    if (!hasTag(key + label.value)) label.error(labelFault(key, label.value));
  }
  for (const requirement of selector.at("matchExpressions").items()) {
    const { operator, values = [] } = requirement.value;
    if (hasTag(operator)) continue;
    const takesValues = OPERATOR_TAKES_VALUES.get(operator);
    if (takesValues === undefined) {
      const operators = [...OPERATOR_TAKES_VALUES.keys()].join(", ");
      requirement.at("operator").error(`must be one of ${operators}, but is "${elide(operator)}"`);
    } else if (takesValues !== values.length > 0) {
      requirement.error(`the operator ${operator} ${takesValues ? "needs" : "takes no"} values`);
    }
  }
}
