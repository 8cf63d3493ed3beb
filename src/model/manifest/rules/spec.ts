import type { Findings } from "../findings.ts";
import { elide, formatPath, type Path } from "../problem.ts";
import type { LabelSelector, ObjectMeta } from "../schema/kubernetes.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { checkEntryChoices, checkHandlers, checkInputsSupplied, findTemplate } from "./calls.ts";
import { checkNames, DNS_LABEL, labelFault, NODE_NAME } from "./names.ts";
import { checkArguments } from "./parameters.ts";
import { checkPodSettings, checkPodSpecPatch } from "./pods.ts";
import { checkPolicies } from "./policies.ts";
import { allTemplates, importsTemplates, type Site, sitesIn, type SpecContext } from "./sites.ts";
import { checkBareExpression, hasTag, resolveReferences, scanTags } from "./tags.ts";
import { checkTemplate } from "./template.ts";
import { checkDuration, requireFields, warnOfIdleFields } from "./values.ts";
import { globalVariables } from "./variables.ts";

export type SpecUse =
  /** About to run; or being linted, when arguments may yet come from a command line. */
  | { purpose: "run" | "lint"; metadata?: ObjectMeta }
  /** A workflow template, which some other workflow completes. */
  | { purpose: "reuse"; metadata?: undefined };

const MISSING_ARGUMENT = { run: "error", lint: "warning", reuse: "allowed" } as const;

export function checkSpec(findings: Findings, site: Site<WorkflowSpec>, { purpose, metadata }: SpecUse): void {
  const { value: spec, path } = site;
  const named = sitesIn(spec.templates, [...path, "templates"]);
  const everyTemplate = allTemplates(spec, path).map(({ value }) => value);
  const volumeNames = [
    ...(spec.volumes ?? []).map(({ name }) => name),
    ...(spec.volumeClaimTemplates ?? []).map((claim) => claim.metadata?.name ?? ""),
  ];
  const context: SpecContext = {
    findings,
    spec,
    templates: new Map(named.flatMap(({ value }) => (value.name === undefined ? [] : [[value.name, value]]))),
    volumeNames: purpose === "reuse" || volumeNames.some(hasTag) ? undefined : new Set(volumeNames),
    isReusable: purpose === "reuse",
  };

  checkNames(findings, named, NODE_NAME);
  const missingArgument = spec.workflowTemplateRef ? "allowed" : MISSING_ARGUMENT[purpose];
  checkArguments(findings, { value: spec.arguments, path: [...path, "arguments"] }, missingArgument);
  checkEntrypoint(context, path, purpose);
  // Only a run that is about to start comes with its metadata. One that is under way has taken its inputs.
  const entry = metadata && context.templates.get(spec.entrypoint ?? "");
  if (entry) checkEntryChoices(findings, entry, { value: spec.arguments, path: [...path, "arguments"] });
  checkHandlers(context, site, spec.arguments, purpose === "reuse" ? "warning" : "error");
  warnOfIdleFields(findings, spec.hooks?.exit, [...path, "hooks", "exit"], ["expression"], "on a workflow's exit hook");
  const governed = spec.workflowTemplateRef || importsTemplates(spec, everyTemplate) ? undefined : everyTemplate;
  checkPolicies(findings, site, governed);
  checkPodSettings(findings, site, spec.podMetadata?.labels, [...path, "podMetadata", "labels"]);
  if (governed) checkPodSpecPatch(findings, site, governed);
  checkClaims(findings, site);
  checkPodLifetimes(findings, site);
  checkWorkflowMetadata(findings, site);

  const globals = globalVariables(spec, everyTemplate, spec.workflowTemplateRef ? undefined : metadata);
  // Outside the templates Argo checks no tags, and which other variables exist depends on the pod.
  const { templates: _templates, templateDefaults: _defaults, ...settings } = spec;
  const references = scanTags(findings, settings, path).filter(({ name }) => name.startsWith("workflow."));
  resolveReferences(findings, references, globals, "warning");
  for (const template of named) checkTemplate(context, template, globals);
}

function checkEntrypoint(context: SpecContext, specPath: Path, purpose: SpecUse["purpose"]): void {
  const { findings, spec } = context;
  const path = [...specPath, "entrypoint"];
  if (spec.workflowTemplateRef && spec.templates?.length) {
    findings.error([...specPath, "templates"], "cannot be used together with workflowTemplateRef");
  }
  requireFields(findings, spec.workflowTemplateRef, [...specPath, "workflowTemplateRef"], ["name"]);
  if (purpose === "reuse")
    warnOfIdleFields(findings, spec, specPath, ["workflowTemplateRef"], "in a workflow template");
  if (spec.entrypoint !== undefined) {
    const template = findTemplate(context, spec.entrypoint, path);
    if (purpose !== "reuse") checkInputsSupplied(context, template, spec.arguments, path);
  } else if (purpose !== "reuse" && !spec.workflowTemplateRef) findings.error(path, `${formatPath(path)} is required`);
}

function checkWorkflowMetadata(findings: Findings, { value: { workflowMetadata }, path }: Site<WorkflowSpec>): void {
  const { labels = {}, labelsFrom = {} } = workflowMetadata ?? {};
  const at = [...path, "workflowMetadata"];
  for (const [key, value] of Object.entries(labels)) {
    const fault = labelFault(key, hasTag(value) ? "" : value);
    if (fault) findings.error([...at, "labels", key], fault);
  }
  for (const [key, { expression }] of Object.entries(labelsFrom)) {
    const fault = labelFault(key, "");
    if (fault) findings.error([...at, "labelsFrom", key], fault);
    checkBareExpression(findings, expression, [...at, "labelsFrom", key, "expression"]);
  }
}

function checkClaims(findings: Findings, { value: spec, path }: Site<WorkflowSpec>): void {
  const claims = sitesIn(spec.volumeClaimTemplates, [...path, "volumeClaimTemplates"]);
  const names = claims.map((claim) => ({ value: claim.value.metadata ?? {}, path: [...claim.path, "metadata"] }));
  for (const { value, path: at } of names) {
    warnOfIdleFields(
      findings,
      value,
      at,
      ["generateName", "namespace", "finalizers", "ownerReferences"],
      "on a run's claim",
    );
  }
  checkNames(
    findings,
    names.filter(({ value }) => !hasTag(value.name ?? "")),
    DNS_LABEL,
  );
}

function checkPodLifetimes(
  findings: Findings,
  { value: { podGC, podDisruptionBudget }, path }: Site<WorkflowSpec>,
): void {
  checkDuration(findings, podGC?.deleteDelayDuration, [...path, "podGC", "deleteDelayDuration"]);
  checkSelector(findings, podGC?.labelSelector, [...path, "podGC", "labelSelector"]);
  if (podGC?.strategy === undefined) {
    warnOfIdleFields(
      findings,
      podGC,
      [...path, "podGC"],
      ["labelSelector", "deleteDelayDuration"],
      "without a strategy",
    );
  }
  checkSelector(findings, podDisruptionBudget?.selector, [...path, "podDisruptionBudget", "selector"]);
  if (podDisruptionBudget?.minAvailable !== undefined && podDisruptionBudget.maxUnavailable !== undefined) {
    findings.error([...path, "podDisruptionBudget"], "minAvailable and maxUnavailable cannot be both set");
  }
}

const OPERATOR_TAKES_VALUES = new Map(Object.entries({ In: true, NotIn: true, Exists: false, DoesNotExist: false }));

function checkSelector(findings: Findings, selector: LabelSelector | undefined, path: Path): void {
  for (const [key, value] of Object.entries(selector?.matchLabels ?? {})) {
    const fault = hasTag(key + value) ? undefined : labelFault(key, value);
    if (fault) findings.error([...path, "matchLabels", key], fault);
  }
  for (const requirement of sitesIn(selector?.matchExpressions, [...path, "matchExpressions"])) {
    const { operator, values = [] } = requirement.value;
    const takesValues = OPERATOR_TAKES_VALUES.get(operator);
    if (takesValues === undefined) {
      const operators = [...OPERATOR_TAKES_VALUES.keys()].join(", ");
      findings.error([...requirement.path, "operator"], `must be one of ${operators}, but is "${elide(operator)}"`);
    } else if (takesValues !== values.length > 0) {
      findings.error(requirement.path, `the operator ${operator} ${takesValues ? "needs" : "takes no"} values`);
    }
  }
}
