// A template's `teardown`. Its arguments must have values even if the step dies before it has any outputs.
import { readsOf } from "../../../expression/expr/reads.ts";
import { findTags } from "../../../expression/tags.ts";
import { elide } from "../problem.ts";
import type { Artifact } from "../schema/artifacts.ts";
import type { Parameter } from "../schema/parameters.ts";
import type { Hook, Template } from "../schema/template.ts";
import { nearest } from "../suggest.ts";
import { checkInputsSupplied, checkTarget } from "./calls.ts";
import { ifSet, type Site, type SpecContext, teardownCallOf, typeOf } from "./sites.ts";
import { checkBareExpression, hasTag, resolveReferences, scanTags } from "./tags.ts";
import { warnOfIdleFields } from "./values.ts";
import { outputVariables, type Variables } from "./variables.ts";

/** An input or an output of the step, where an argument reads it. */
interface Use {
  readonly name: Site<string>;
  readonly hasFallback: boolean;
}

/** `own` is what the template itself can see. */
export function checkTeardown(context: SpecContext, site: Site<Template>, own: Variables): void {
  const template = site.value;
  if (template.teardown === undefined) return;
  if (template.memoize) {
    site.at("teardown").error("cannot be used together with memoize: a cache hit would name what has been torn down");
  }
  if (template.teardown === "Delete") site.at("teardown").error(deletionFault(template));
  for (const call of teardownCallOf(site)) {
    checkCallee(context, call);
    const given = call.at("arguments");
    // An input that an expression misses is an error here, which `knownOutputs` reports.
    resolveReferences(
      scanTags(given).filter(({ value }) => !value.startsWith("=inputs.")),
      own,
    );
    const outputs = outputVariables(template);
    for (const argument of given.at("parameters").items()) checkParameter(argument, template, own, outputs);
    for (const argument of given.at("artifacts").items()) knownOutputs(usesOfArtifact(argument), own, outputs);
  }
}

function deletionFault(template: Template): string | undefined {
  const action = template.resource?.action;
  if (action === undefined) return `Delete is only valid for resource templates, not for ${typeOf(template)}`;
  if (action === "create" || action === "apply") return undefined;
  return `Delete removes what the step made, so the action must be create or apply, but is "${elide(action)}"`;
}

function checkCallee(context: SpecContext, call: Site<Hook>): void {
  const ref = call.at("templateRef");
  for (const name of [call.at("template"), ref.at("name"), ref.at("template")]) {
    if (hasTag(name.value ?? ""))
      name.error("cannot hold a tag: a teardown is checked and stored before the run starts");
  }
  const given = { ...call.value.arguments, parameters: call.value.arguments?.parameters?.map(asOrdinaryArgument) };
  checkInputsSupplied(call, checkTarget(context, call.holding({ ...call.value, arguments: given })), given);
}

/** Without what only a teardown's argument may have. */
function asOrdinaryArgument(argument: Parameter): Parameter {
  const { parameter, expression } = argument.valueFrom ?? {};
  const computed = parameter ?? (expression && `{{=${expression}}}`);
  if (computed === undefined) return argument.value === undefined ? argument : { ...argument, default: undefined };
  return { ...argument, value: computed, default: undefined, valueFrom: undefined };
}

function checkParameter(argument: Site<Parameter>, template: Template, own: Variables, outputs: Variables): void {
  const { value, default: fallback, valueFrom: { default: fallbackOfSource, ...sources } = {} } = argument.value;
  const from = argument.at("valueFrom");
  const [parameter, expression] = [from.at("parameter"), from.at("expression")];
  if (parameter.value ?? expression.value) {
    if (value !== undefined) argument.error("has both valueFrom and value specified. Choose one.");
    if (Object.keys(sources).length > 1)
      from.error(`multiple valueFrom types specified: ${Object.keys(sources).join(", ")}`);
  }
  if (parameter.value && !hasTag(parameter.value)) parameter.error("must be a tag, such as {{outputs.parameters.id}}");
  if (fallback !== undefined) warnOfIdleFields(from, ["default"], "beside default");
  checkBareExpression(expression);

  for (const { name } of [argument.at("default"), from.at("default")].flatMap(usesOfText).filter(isOutput)) {
    name.error("a default cannot use the step's outputs, since it stands in for them", name.value);
  }
  const uses = [...usesOfText(argument.at("value")), ...usesOfText(parameter), ...usesOfExpression(expression)];
  for (const { name, hasFallback } of knownOutputs(uses, own, outputs)) {
    const output = template.outputs?.parameters?.find((each) => name.value === `outputs.parameters.${each.name}`);
    if (hasFallback || (fallback ?? fallbackOfSource ?? output?.valueFrom?.default) !== undefined) continue;
    const advice = "give this argument a default, or pass the name of what is made as an input";
    name.error(`the step may die before it has ${elide(name.value)}: ${advice}`, name.value);
  }
}

/** An output artifact has no default, so the teardown's template must be able to do without it. */
export function checkTeardownArtifacts(call: Site<Hook>, callee: Template): void {
  for (const argument of call.at("arguments").at("artifacts").items()) {
    const input = callee.inputs?.artifacts?.find(({ name }) => name === argument.value.name);
    const use = usesOfArtifact(argument).find((each) => isOutput(each) && !each.hasFallback);
    if (!use || !input || input.optional) continue;
    const advice = `make the input artifact '${elide(input.name ?? "")}' of '${elide(callee.name ?? "")}' optional`;
    use.name.error(`the step may die before it has ${elide(use.name.value)}: ${advice}`, use.name.value);
  }
}

/** Reports what the step does not have, which a default would hide, and returns the uses of outputs that it has. */
function knownOutputs(uses: readonly Use[], own: Variables, outputs: Variables): Use[] {
  return uses.filter((use) => {
    const name = use.name.value;
    const variables = isOutput(use) ? outputs : own;
    if (variables.has(name)) return isOutput(use);
    const fault = (): string => {
      const meant = nearest(name, variables.candidatesFor(name));
      return `the template has no ${elide(name)}${meant ? `; did you mean ${meant}?` : ""}`;
    };
    use.name.error(fault, name);
    return false;
  });
}

function isOutput({ name }: Use): boolean {
  return /^outputs\b/.test(name.value);
}

function usesOfArtifact(argument: Site<Artifact>): Use[] {
  return [...usesOfText(argument.at("from")), ...usesOfExpression(argument.at("fromExpression"))];
}

/** The inputs in simple tags are left to `resolveReferences`. */
function usesOfText(site: Site<string | undefined>): Use[] {
  return findTags(site.value ?? "").flatMap(({ kind, content }) =>
    kind === "expression"
      ? usesOfExpression(site.holding(content))
      : [{ name: site.holding(content), hasFallback: false }].filter(isOutput),
  );
}

function usesOfExpression(site: Site<string | undefined>): Use[] {
  return ifSet(site).flatMap(({ value: source }) =>
    readsOf(source).flatMap(({ path, hasFallback }) => {
      const length = path[1] === "parameters" || path[1] === "artifacts" ? 3 : 2;
      const isOfStep = path[0] === "outputs" || (path[0] === "inputs" && path.length >= length);
      return isOfStep ? { name: site.holding(path.slice(0, length).join(".")), hasFallback } : [];
    }),
  );
}
