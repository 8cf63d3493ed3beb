import type { Findings } from "../findings.ts";
import { shorten } from "../problem.ts";
import type { DagTask, Template } from "../schema/template.ts";
import { checkArtifacts } from "./artifacts.ts";
import { checkCall } from "./calls.ts";
import { checkContainerSet } from "./container-set.ts";
import { checkDag, type SiblingReference } from "./dag.ts";
import { checkLeaf } from "./leaves.ts";
import { checkMemoize } from "./locks.ts";
import { checkNames, NODE_NAME } from "./names.ts";
import { checkInputs, checkOutputs } from "./parameters.ts";
import { checkPlacement } from "./placement.ts";
import { checkPod } from "./pods.ts";
import { checkPolicies } from "./policies.ts";
import { callsOf, isLoop, type Site, type SpecContext, TEMPLATE_TYPES } from "./sites.ts";
import { type Reference, resolveReferences, scanTags } from "./tags.ts";
import { checkDuration, checkInteger } from "./values.ts";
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
    findings.error(path, `failed to resolve {{${shorten(name)}}}: that step runs ${reason}`, name);
  }
}
