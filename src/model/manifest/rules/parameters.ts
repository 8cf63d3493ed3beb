// Arguments, inputs and outputs.
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { Arguments, Parameter } from "../schema/parameters.ts";
import type { Template } from "../schema/template.ts";
import { checkArtifactArguments } from "./artifacts.ts";
import { checkNames, nameFault, VALUE_NAME } from "./names.ts";
import { type Site, sitesIn, type TemplateType } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { requireFields, warnOfIdleFields } from "./values.ts";

type Source = Exclude<keyof NonNullable<Parameter["valueFrom"]>, "default">;

const INPUT_SOURCES: readonly Source[] = ["configMapKeyRef", "supplied", "event"];
const OUTPUT_SOURCES: Partial<Record<TemplateType, readonly Source[]>> = {
  container: ["path"],
  script: ["path"],
  containerSet: ["path"],
  steps: ["parameter", "expression"],
  dag: ["parameter", "expression"],
  resource: ["jqFilter", "jsonPath"],
  suspend: ["supplied"],
};

function sourcesOf({ valueFrom }: Parameter): string[] {
  return Object.keys(valueFrom ?? {}).filter((key) => key !== "default");
}

/** Checks the names of the parameters and artifacts, and returns the parameters. */
function namedParameters(findings: Findings, values: Arguments | undefined, path: Path): Site<Parameter>[] {
  if (!values) return [];
  const parameters = sitesIn(values.parameters, [...path, "parameters"]);
  checkNames(findings, parameters, VALUE_NAME);
  checkNames(findings, sitesIn(values.artifacts, [...path, "artifacts"]), VALUE_NAME);
  return parameters;
}

/** `missingValue` is what a parameter with no value amounts to: one in a `spec` may be left for `-p` to set. */
export function checkArguments(
  findings: Findings,
  { value: values, path: valuesPath }: Site<Arguments | undefined>,
  missingValue: "error" | "warning" | "allowed" = "error",
): void {
  checkArtifactArguments(findings, { value: values, path: valuesPath });
  for (const site of namedParameters(findings, values, valuesPath)) {
    const { value: parameter, path } = site;
    const { name, value, enum: choices } = parameter;
    checkInputSource(findings, site);
    if (value === undefined && !isFetched(parameter) && missingValue !== "allowed") {
      const hint = parameter.default === undefined ? "" : "; default applies only to a template's inputs";
      findings.add(missingValue, path, `${elide(name)}.value is required${hint}`);
    } else if (value !== undefined) warnOfIdleFields(findings, parameter, path, ["default"], "on an argument");
    warnOfIdleFields(findings, parameter, path, ["globalName"], "on an argument");
    if (choices?.length === 0) findings.error([...path, "enum"], "should contain at least one value");
    else if (isOutsideEnum(value, parameter)) findings.error([...path, "value"], outsideEnum(value, parameter), value);
  }
}

/** `supplied` and `event` only say that someone else is to give the value. */
function isFetched(parameter: Parameter): boolean {
  return sourcesOf(parameter).some((source) => source !== "supplied" && source !== "event");
}

export function isOutsideEnum(value: string | undefined, { enum: choices }: Parameter): value is string {
  return value !== undefined && choices !== undefined && ![value, ...choices].some(hasTag) && !choices.includes(value);
}

export function outsideEnum(value: string, { name, enum: choices = [] }: Parameter): string {
  const details = `"${elide(value)}" is not one of ${elide(choices.join(", "))}`;
  return `${elide(name)}.value should be present in ${elide(name)}.enum list: ${details}`;
}

export function checkInputs(findings: Findings, { value: { inputs }, path }: Site<Template>): void {
  for (const site of namedParameters(findings, inputs, [...path, "inputs"])) {
    checkInputSource(findings, site);
    warnOfIdleFields(findings, site.value, site.path, ["globalName"], "on an input");
  }
}

function checkInputSource(findings: Findings, { value: parameter, path }: Site<Parameter>): void {
  if (!parameter.valueFrom) return;
  const sources = sourcesOf(parameter);
  if (sources.length !== 1 || !INPUT_SOURCES.some((source) => source === sources[0])) {
    const message = `an argument or input takes one of ${INPUT_SOURCES.join(", ")} here; to pass a tag, use value`;
    findings.error([...path, "valueFrom"], message);
  }
  const at = [...path, "valueFrom"];
  requireFields(findings, parameter.valueFrom.configMapKeyRef, [...at, "configMapKeyRef"], ["name", "key"]);
  warnOfIdleFields(findings, parameter.valueFrom, at, ["event"], "outside a WorkflowEventBinding");
}

export function checkOutputs(
  findings: Findings,
  { value: { outputs }, path }: Site<Template>,
  type: TemplateType,
): void {
  warnOfIdleFields(findings, outputs, [...path, "outputs"], ["result", "exitCode"], "in a template");
  for (const site of namedParameters(findings, outputs, [...path, "outputs"])) {
    const { value, valueFrom, globalName } = site.value;
    if (valueFrom && value !== undefined)
      findings.error(site.path, "has both valueFrom and value specified. Choose one.");
    else if (valueFrom) checkOutputSource(findings, site, type);
    else if (value === undefined) findings.error(site.path, "does not have valueFrom or value specified");
    warnOfIdleFields(findings, site.value, site.path, ["default"], "on an output; use valueFrom.default");
    if (!valueFrom?.supplied)
      warnOfIdleFields(findings, site.value, site.path, ["enum"], "on an output that is not supplied");
    const fault = globalName === undefined || hasTag(globalName) ? undefined : nameFault(globalName, VALUE_NAME);
    if (fault) findings.error([...site.path, "globalName"], fault);
  }
}

function checkOutputSource(findings: Findings, { value: parameter, path }: Site<Parameter>, type: TemplateType): void {
  const sources = sourcesOf(parameter);
  const allowed = OUTPUT_SOURCES[type];
  const at = [...path, "valueFrom"];
  if (sources.length > 1) findings.error(at, `multiple valueFrom types specified: ${sources.join(", ")}`);
  else if (!allowed) {
    // A plugin gives its outputs itself, and a declaration only names them.
    if (type !== "plugin") findings.warn(at, `has no effect in ${type} templates, whose only output is their result`);
  } else if (!allowed.some((source) => source === sources[0])) {
    findings.error(at, `${allowed.join(" or ")} must be specified for ${type} templates`);
  }
  checkBareExpression(findings, parameter.valueFrom?.expression, [...at, "expression"]);
}
