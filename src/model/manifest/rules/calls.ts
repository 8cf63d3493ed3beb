// Whatever names a template to run: the entrypoint, a step, a task, an exit handler or a hook.
import { anyList, parseJsonAs } from "../../../util/json.ts";
import { memoizeWeakly } from "../../../util/memoize.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { Arguments, Parameter } from "../schema/parameters.ts";
import type { Hook, Step, Template } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { hasLocation } from "./artifacts.ts";
import { checkArguments, isOutsideEnum, outsideEnum } from "./parameters.ts";
import { type Site, sitesIn, type SpecContext } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkInteger, requireFields, warnOfIdleFields } from "./values.ts";

/** Undefined if there is no such template, or if which one it is shows only at run time. */
export function findTemplate(
  { findings, spec, templates }: SpecContext,
  name: string,
  path: Path,
): Template | undefined {
  const template = templates.get(name);
  if (!template && !spec.workflowTemplateRef && !hasTag(name)) {
    findings.error(path, () => `template name '${elide(name)}' undefined${didYouMean(name, templates.keys())}`, name);
  }
  return template;
}

interface Inputs {
  readonly parameters: ReadonlyMap<string, Parameter>;
  readonly required: readonly { list: "parameters" | "artifacts"; name: string }[];
}

/** Worked out once, so that a call costs no more than its own arguments. */
const inputsOf = memoizeWeakly((template: Template): Inputs => {
  const { parameters = [], artifacts = [] } = template.inputs ?? {};
  const lacksValue = ({ value, default: fallback, valueFrom }: Parameter): boolean =>
    !valueFrom?.configMapKeyRef && (value ?? fallback) === undefined;
  return {
    parameters: new Map(parameters.map((parameter) => [parameter.name, parameter])),
    required: [
      ...parameters.filter(lacksValue).map(({ name }) => ({ list: "parameters" as const, name })),
      ...artifacts
        .filter((artifact) => !artifact.optional && !hasLocation(artifact))
        .map(({ name = "" }) => ({ list: "artifacts" as const, name })),
    ],
  };
});

/** Reports, at `path`, the first input of `template` that `given` leaves without a value. */
export function checkInputsSupplied(
  { findings }: Pick<SpecContext, "findings">,
  template: Template | undefined,
  given: Arguments | undefined,
  path: Path,
  severity: "error" | "warning" = "error",
): void {
  const required = template ? inputsOf(template).required : [];
  if (required.length === 0) return;
  const supplied = {
    parameters: new Set(given?.parameters?.map(({ name }) => name)),
    artifacts: new Set(given?.artifacts?.map(({ name }) => name)),
  };
  const missing = required.find(({ list, name }) => !supplied[list].has(name));
  if (missing) findings.add(severity, path, `inputs.${missing.list}.${elide(missing.name)} was not supplied`);
}

/** Arguments that are meant for one template alone, unlike those of a `spec`. */
function checkOwnArguments(
  { findings }: SpecContext,
  template: Template | undefined,
  given: Site<Arguments | undefined>,
): void {
  checkArguments(findings, given);
  if (template) checkArgumentsFit(findings, template, given);
}

export function checkArgumentsFit(findings: Findings, template: Template, given: Site<Arguments | undefined>): void {
  const { parameters } = inputsOf(template);
  for (const { value: argument, path } of sitesIn(given.value?.parameters, [...given.path, "parameters"])) {
    const { name, value } = argument;
    const input = parameters.get(name);
    if (!input) {
      const message = (): string => `the template has no input "${elide(name)}"${didYouMean(name, parameters.keys())}`;
      findings.warn([...path, "name"], message, name);
    } else if (isOutsideEnum(value, input)) findings.warn([...path, "value"], () => outsideEnum(value, input), value);
  }
}

/** A `spec` may have arguments that its entry template does not take. */
export function checkEntryChoices(findings: Findings, template: Template, given: Site<Arguments | undefined>): void {
  if (template.suspend) return;
  for (const { value: argument, path } of sitesIn(given.value?.parameters, [...given.path, "parameters"])) {
    const { name, value } = argument;
    const input = inputsOf(template).parameters.get(name);
    if (!input?.enum?.length || value === (input.value ?? input.default) || !isOutsideEnum(value, input)) continue;
    findings.error([...path, "value"], outsideEnum(value, input), value);
  }
}

function targetOf(
  context: SpecContext,
  { value: call, path }: Site<Hook & Pick<Step, "inline">>,
): Template | undefined {
  const named = (["template", "templateRef", "inline"] as const).filter((field) => call[field] !== undefined);
  if (named.length === 0) context.findings.error(path, "template name is required");
  if (named.length > 1) context.findings.error(path, `only one of ${named.join(", ")} can be specified`);
  requireFields(context.findings, call.templateRef, [...path, "templateRef"], ["name", "template"]);
  return call.template === undefined ? call.inline : findTemplate(context, call.template, [...path, "template"]);
}

/** Everything about a step or task except its name, its dependencies and its tags. */
export function checkCall(context: SpecContext, site: Site<Step>): void {
  const { value: step, path } = site;
  const template = targetOf(context, site);
  checkOwnArguments(context, template, { value: step.arguments, path: [...path, "arguments"] });
  checkInputsSupplied(context, template, step.arguments, path);
  checkLoop(context, site);
  checkHandlers(context, site, undefined, "warning");
}

function checkLoop(
  { findings }: SpecContext,
  { value: { withItems, withParam, withSequence }, path }: Site<Step>,
): void {
  if ([withItems?.length, withParam, withSequence].filter(Boolean).length > 1) {
    findings.error(path, "only one of withItems, withParam, withSequence can be specified");
  } else if (withItems?.length === 0 && withParam === undefined && !withSequence) {
    findings.warn([...path, "withItems"], "an empty list is no loop, so the step runs once");
  }
  if (withParam !== undefined && !hasTag(withParam) && !parseJsonAs(anyList, withParam)) {
    findings.warn([...path, "withParam"], "withParam value could not be parsed as a JSON list");
  }
  if (!withSequence) return;
  const at = [...path, "withSequence"];
  const { count, start, end } = withSequence;
  if (count !== undefined && end !== undefined)
    findings.error(at, "only one of count or end can be defined in withSequence");
  if (count === undefined && end === undefined)
    findings.warn(at, "neither end nor count was specified in withSequence");
  checkInteger(findings, count, [...at, "count"], 0);
  checkInteger(findings, start, [...at, "start"]);
  checkInteger(findings, end, [...at, "end"]);
}

/**
 * The `onExit` and `hooks` of a step, a task or a spec. A handler with no arguments of its own gets `inherited`, and
 * `unsupplied` is what an input with no value then amounts to.
 */
export function checkHandlers(
  context: SpecContext,
  { value: { onExit, hooks = {} }, path }: Site<Pick<Step, "onExit" | "hooks">>,
  inherited: Arguments | undefined,
  unsupplied: "error" | "warning",
): void {
  if (onExit !== undefined) {
    const at = [...path, "onExit"];
    checkInputsSupplied(context, findTemplate(context, onExit, at), inherited, at, unsupplied);
    warnOfIdleFields(context.findings, hooks, [...path, "hooks"], ["exit"], "beside onExit");
  }
  for (const [name, hook] of Object.entries(hooks)) {
    const at = [...path, "hooks", name];
    const template = targetOf(context, { value: hook, path: at });
    checkOwnArguments(context, template, { value: hook.arguments, path: [...at, "arguments"] });
    checkInputsSupplied(context, template, hasArguments(hook) ? hook.arguments : inherited, at, unsupplied);
    if (name !== "exit" && hook.expression === undefined) context.findings.error([...at, "expression"], "is required");
    checkBareExpression(context.findings, hook.expression, [...at, "expression"]);
  }
}

export function hasArguments({ arguments: given }: Hook): boolean {
  return (given?.parameters?.length ?? 0) + (given?.artifacts?.length ?? 0) > 0;
}
