// Whatever names a template to run: the entrypoint, a step, a task, an exit handler, a hook or a teardown.
import { anyList, parseJsonAs } from "../../../util/json.ts";
import { memoizeWeakly } from "../../../util/memoize.ts";
import { elide } from "../problem.ts";
import type { Arguments, Parameter } from "../schema/parameters.ts";
import type { Hook, Step, Template } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { hasLocation } from "./artifacts.ts";
import { checkArguments, isOutsideEnum, outsideEnum } from "./parameters.ts";
import { isUnread, type Site, type SpecContext } from "./sites.ts";
import { checkBareExpression, hasTag, mayBecome } from "./tags.ts";
import { checkInteger, requireFields, warnOfIdleFields } from "./values.ts";

/** Undefined if there is no such template, or if which one it is shows only at run time. */
export function findTemplate({ spec, templates }: SpecContext, site: Site<string | undefined>): Template | undefined {
  const name = site.value;
  if (name === undefined) return undefined;
  const template = templates.get(name);
  if (!template && !spec.workflowTemplateRef && !hasTag(name)) {
    site
      .under("unknown-template")
      .error(() => `template name '${elide(name)}' undefined${didYouMean(name, templates.keys())}`, name);
  }
  return template && isUnread(template) ? undefined : template;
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

/** Reports, at `call`, the first input of `template` that `given` leaves without a value. */
export function checkInputsSupplied(
  call: Site<unknown>,
  template: Template | undefined,
  given: Arguments | undefined,
  severity: "error" | "warning" = "error",
): void {
  const required = template ? inputsOf(template).required : [];
  if (required.length === 0) return;
  const supplied = {
    parameters: new Set(given?.parameters?.map(({ name }) => name)),
    artifacts: new Set(given?.artifacts?.map(({ name }) => name)),
  };
  const tagged = [...supplied.parameters, ...supplied.artifacts].flatMap((name) => (name && hasTag(name) ? name : []));
  const missing = required.find(
    ({ list, name }) => !supplied[list].has(name) && !tagged.some((each) => mayBecome(each, name)),
  );
  if (missing)
    call.under("missing-input").report(severity, `inputs.${missing.list}.${elide(missing.name)} was not supplied`);
}

export function checkArgumentsFit(template: Template, given: Site<Arguments | undefined>): void {
  const { parameters } = inputsOf(template);
  for (const argument of given.at("parameters").items()) {
    const { name, value } = argument.value;
    const input = parameters.get(name);
    if (hasTag(name)) continue;
    if (!input) {
      const message = (): string => `the template has no input "${elide(name)}"${didYouMean(name, parameters.keys())}`;
      argument.at("name").under("unknown-argument").warn(message, name);
    } else if (isOutsideEnum(value, input)) argument.at("value").warn(() => outsideEnum(value, input), value);
  }
}

/** A `spec` may have arguments that its entry template does not take. */
export function checkEntryChoices(template: Template, given: Site<Arguments | undefined>): void {
  if (template.suspend) return;
  for (const argument of given.at("parameters").items()) {
    const { name, value } = argument.value;
    const input = inputsOf(template).parameters.get(name);
    if (!input?.enum?.length || value === (input.value ?? input.default) || !isOutsideEnum(value, input)) continue;
    argument.at("value").error(outsideEnum(value, input), value);
  }
}

/** Checks what a call names, and the arguments that are meant for that template alone. Returns the template. */
export function checkTarget(context: SpecContext, call: Site<Hook & Pick<Step, "inline">>): Template | undefined {
  const named = (["template", "templateRef", "inline"] as const).filter((field) => call.value[field] !== undefined);
  if (named.length === 0) call.error("template name is required");
  if (named.length > 1) call.error(`only one of ${named.join(", ")} can be specified`);
  requireFields(call.at("templateRef"), ["name", "template"]);
  const template = call.value.template === undefined ? call.value.inline : findTemplate(context, call.at("template"));
  checkArguments(call.at("arguments"));
  if (template) checkArgumentsFit(template, call.at("arguments"));
  return template;
}

/** Everything about a step or task except its name, its dependencies and its tags. */
export function checkCall(context: SpecContext, site: Site<Step>): void {
  checkInputsSupplied(site, checkTarget(context, site), site.value.arguments);
  checkLoop(site);
  checkHandlers(context, site, undefined, "warning");
}

function checkLoop(site: Site<Step>): void {
  const { withItems, withParam, withSequence } = site.value;
  if ([withItems?.length, withParam, withSequence].filter(Boolean).length > 1) {
    site.error("only one of withItems, withParam, withSequence can be specified");
  } else if (withItems?.length === 0 && withParam === undefined && !withSequence) {
    site.at("withItems").warn("an empty list is no loop, so the step runs once");
  }
  if (withParam !== undefined && !hasTag(withParam) && !parseJsonAs(anyList, withParam)) {
    site.at("withParam").warn("withParam value could not be parsed as a JSON list");
  }
  if (!withSequence) return;
  const sequence = site.at("withSequence");
  const { count, end } = withSequence;
  if (count !== undefined && end !== undefined)
    sequence.error("only one of count or end can be defined in withSequence");
  if (count === undefined && end === undefined) sequence.warn("neither end nor count was specified in withSequence");
  checkInteger(sequence.at("count"), 0);
  checkInteger(sequence.at("start"));
  checkInteger(sequence.at("end"));
}

/**
 * The `onExit` and `hooks` of a step, a task or a spec. A handler with no arguments of its own gets `inherited`, and
 * `unsupplied` is what an input with no value then amounts to.
 */
export function checkHandlers(
  context: SpecContext,
  site: Site<Pick<Step, "onExit" | "hooks">>,
  inherited: Arguments | undefined,
  unsupplied: "error" | "warning",
): void {
  const onExit = site.at("onExit");
  checkInputsSupplied(onExit, findTemplate(context, onExit), inherited, unsupplied);
  if (onExit.value !== undefined) warnOfIdleFields(site.at("hooks"), ["exit"], "beside onExit");
  for (const [name, hook] of site.at("hooks").entries()) {
    const given = hasArguments(hook.value) ? hook.value.arguments : inherited;
    checkInputsSupplied(hook, checkTarget(context, hook), given, unsupplied);
    if (name !== "exit") requireFields(hook, ["expression"]);
    checkBareExpression(hook.at("expression"));
  }
}

export function hasArguments({ arguments: given }: Hook): boolean {
  return (given?.parameters?.length ?? 0) + (given?.artifacts?.length ?? 0) > 0;
}
