import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { DagTask, Template } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { checkArtifacts, checkLocation } from "./artifacts.ts";
import { checkCall } from "./calls.ts";
import { checkDag, type SiblingReference } from "./dag.ts";
import { sortTopologically } from "./graph.ts";
import { checkMemoize } from "./locks.ts";
import { checkNames, DNS_LABEL, NODE_NAME } from "./names.ts";
import { checkInputs, checkOutputs } from "./parameters.ts";
import { checkPlacement } from "./placement.ts";
import { checkPod } from "./pods.ts";
import { checkPolicies } from "./policies.ts";
import { checkResource } from "./resource.ts";
import { callsOf, isLoop, type Site, sitesIn, type SpecContext, TEMPLATE_TYPES } from "./sites.ts";
import { checkBareExpression, hasTag, type Reference, resolveReferences, scanTags } from "./tags.ts";
import { checkDuration, checkInteger, requireFields } from "./values.ts";
import {
  itemVariables,
  joined,
  siblingNamedBy,
  siblingVariables,
  templateVariables,
  type Variables,
} from "./variables.ts";

const PROGRESS_FILE = "ARGO_PROGRESS_FILE";

/** `outer` holds the globals and, for an inline template, what the step that holds it can see. */
export function checkTemplate(context: SpecContext, site: Site<Template>, outer: Variables): void {
  const { findings } = context;
  const { value: template, path } = site;
  const [type, ...otherTypes] = TEMPLATE_TYPES.filter((candidate) => template[candidate] !== undefined);
  if (type === undefined)
    return findings.error(path, `template type unspecified. choose one of: ${TEMPLATE_TYPES.join(", ")}`);
  if (otherTypes.length > 0) {
    return findings.error(path, `multiple template types specified: ${[type, ...otherTypes].join(", ")}`);
  }

  checkPlacement(findings, site, type);
  checkInputs(findings, site);
  checkOutputs(findings, site, type);
  checkPolicies(findings, site, [template]);
  checkPod(context, site);
  checkArtifacts(findings, site, type);
  checkContainerSet(findings, site);
  checkLeaf(findings, site);
  checkMemoize(findings, site);
  warnOfOwnProgress(findings, site);
  checkInteger(findings, template.activeDeadlineSeconds, [...path, "activeDeadlineSeconds"], 0);
  checkDuration(findings, template.timeout, [...path, "timeout"], { needsUnit: true });
  checkDuration(findings, template.pendingTimeout, [...path, "pendingTimeout"], { needsUnit: true });

  const own = joined(templateVariables(template), outer);
  const { steps: _steps, dag, outputs, metrics, ...settings } = template;
  resolveReferences(findings, scanTags(findings, { ...settings, dag: { target: dag?.target } }, path), own);
  const afterwards = type === "steps" || type === "dag" ? checkCalls(context, site, own) : own;
  resolveReferences(findings, scanTags(findings, { outputs, metrics }, path), afterwards);
}

function warnOfOwnProgress(findings: Findings, { value: template, path }: Site<Template>): void {
  const reason = "has no effect: a run's progress is counted in finished steps";
  if (template.progress !== undefined) return findings.warn([...path, "progress"], reason);
  const type = template.script ? "script" : "container";
  const { command = [], args = [] } = template[type] ?? {};
  if ([...command, ...args, template.script?.source].some((text) => text?.includes(PROGRESS_FILE))) {
    findings.warn([...path, type], `writing to ${PROGRESS_FILE} ${reason}`, PROGRESS_FILE);
  }
}

/** Returns the variables that exist once every step or task has ended. */
function checkCalls(context: SpecContext, site: Site<Template>, own: Variables): Variables {
  const { findings } = context;
  const { value: template, path } = site;
  const root = template.dag ? "tasks" : "steps";
  const calls = callsOf(site);
  checkNames(findings, calls, NODE_NAME);
  for (const field of ["minSuccesses", "minSuccessRatio"] as const) {
    if (template[field] === undefined || calls.some(({ value }) => isLoop(value))) continue;
    findings.warn([...path, field], "has no effect: nothing in this template loops");
  }

  const siblings = new Map(calls.map(({ value }) => [value.name, value]));
  const indexes = new Map(calls.map(({ value }, index) => [value.name, index]));
  const variables = joined(own, siblingVariables(root, siblings, context.templates));
  const references = calls.flatMap((call, from) =>
    checkCallAndItsTags(context, call, variables).flatMap((reference): SiblingReference[] => {
      const to = indexes.get(siblingNamedBy(reference.name, root)?.sibling ?? "");
      // A hook runs after its step has started, and so may ask about it.
      const isOwnHook = to === from && reference.path[call.path.length] === "hooks";
      return to === undefined || isOwnHook ? [] : [{ ...reference, from, to }];
    }),
  );
  if (template.dag) checkDag(findings, { value: template.dag, path: [...path, "dag"] }, references);
  else checkStepOrder(findings, calls, references);
  return variables;
}

/** Returns the references that name an existing variable. */
function checkCallAndItsTags(context: SpecContext, call: Site<DagTask>, outer: Variables): Reference[] {
  checkCall(context, call);
  const { inline, ...fields } = call.value;
  const references = scanTags(context.findings, fields, call.path);
  if (references.length === 0 && !inline) return [];
  const variables = joined(itemVariables(call.value), outer);
  if (inline) checkTemplate(context, { value: inline, path: [...call.path, "inline"] }, variables);
  return resolveReferences(context.findings, references, variables);
}

function checkStepOrder(findings: Findings, steps: Site<DagTask>[], references: SiblingReference[]): void {
  const groupOf = (index: number): number => Number(steps[index]?.path.at(-2));
  for (const { name, path, from, to } of references) {
    if (groupOf(to) < groupOf(from)) continue;
    const reason = groupOf(to) === groupOf(from) ? 'in the same group; "- -" starts the next one' : "in a later group";
    findings.error(path, `failed to resolve {{${elide(name)}}}: that step runs ${reason}`, name);
  }
}

/** Templates that run no container of the user's: resource, HTTP, data, suspend and plugin. */
function checkLeaf(findings: Findings, site: Site<Template>): void {
  const { value: template, path } = site;
  checkResource(findings, site);
  if (template.http) checkHttp(findings, template.http, [...path, "http"]);
  if (template.data) checkData(findings, template.data, [...path, "data"]);
  checkDuration(findings, template.suspend?.duration, [...path, "suspend", "duration"]);
  if (template.plugin && Object.keys(template.plugin).length !== 1) {
    findings.error([...path, "plugin"], "must have exactly one key, which is the name of the plugin");
  }
}

function checkHttp(findings: Findings, http: NonNullable<Template["http"]>, path: Path): void {
  const { url, body, bodyFrom, timeoutSeconds = 0, successCondition } = http;
  if (!hasTag(url) && !/^https?:\/\//i.test(url)) {
    findings.error([...path, "url"], `"${elide(url)}" is not an http or https address`);
  }
  if (body && bodyFrom?.bytes) findings.warn([...path, "bodyFrom"], "has no effect beside body");
  if (timeoutSeconds < 0) findings.error([...path, "timeoutSeconds"], "must not be negative");
  for (const header of sitesIn(http.headers, [...path, "headers"])) {
    const { valueFrom } = header.value;
    const at = [...header.path, "valueFrom"];
    requireFields(findings, valueFrom, at, ["secretKeyRef"]);
    requireFields(findings, valueFrom?.secretKeyRef, [...at, "secretKeyRef"], ["name", "key"]);
  }
  checkBareExpression(findings, successCondition || undefined, [...path, "successCondition"]);
}

function checkData(findings: Findings, { source, transformation }: NonNullable<Template["data"]>, path: Path): void {
  const at = [...path, "source", "artifactPaths"];
  if (source?.artifactPaths) checkLocation(findings, { value: source.artifactPaths, path: at }, "read");
  else findings.error(at, "is required");
  for (const step of sitesIn(transformation, [...path, "transformation"])) {
    checkBareExpression(findings, step.value.expression, [...step.path, "expression"]);
  }
}

function checkContainerSet(findings: Findings, { value: template, path: templatePath }: Site<Template>): void {
  if (!template.containerSet) return;
  const { containers = [], retryStrategy } = template.containerSet;
  const path = [...templatePath, "containerSet"];
  const at = [...path, "containers"];
  const sites = sitesIn(containers, at);
  if (sites.length === 0) findings.error(at, "must have at least one container");
  checkNames(
    findings,
    sites.filter(({ value }) => !hasTag(value.name)),
    DNS_LABEL,
  );

  const indexes = new Map(containers.map(({ name }, index) => [name, index]));
  const { inputs, outputs } = template;
  const needsMain = [inputs?.artifacts, outputs?.artifacts, outputs?.parameters].some((list) => list?.length);
  if (needsMain && !indexes.has("main")) findings.error(at, 'must have a container named "main" for input or output');

  const graph = sites.map((container) =>
    sitesIn(container.value.dependencies, [...container.path, "dependencies"]).flatMap(
      ({ value: name, path: place }) => {
        if (!indexes.has(name) && !hasTag(name)) {
          findings.error(place, () => `dependency '${elide(name)}' not defined${didYouMean(name, indexes.keys())}`);
        }
        return indexes.get(name) ?? [];
      },
    ),
  );
  const sorted = sortTopologically(graph);
  if ("cycle" in sorted) {
    const cycle = elide(sorted.cycle.map((index) => containers[index]?.name).join("->"));
    findings.error([...at, sorted.cycle[0] ?? 0], `dependency cycle detected: ${cycle}`);
  }

  requireFields(findings, retryStrategy, [...path, "retryStrategy"], ["retries"]);
  checkInteger(findings, retryStrategy?.retries, [...path, "retryStrategy", "retries"], 0);
  checkDuration(findings, retryStrategy?.duration, [...path, "retryStrategy", "duration"], { needsUnit: true });
}
