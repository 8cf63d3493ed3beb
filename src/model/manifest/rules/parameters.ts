// Arguments, inputs and outputs.
import { elide } from "../problem.ts";
import { type Arguments, isEventData, type Parameter } from "../schema/parameters.ts";
import type { Template } from "../schema/template.ts";
import { checkArtifactArguments } from "./artifacts.ts";
import { checkName, checkNames, VALUE_NAME } from "./names.ts";
import type { Site, TemplateType } from "./sites.ts";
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
function namedParameters(values: Site<Arguments | undefined>, naming = { takesTags: true }): Site<Parameter>[] {
  const parameters = values.at("parameters").items();
  checkNames(parameters, VALUE_NAME, naming);
  checkNames(values.at("artifacts").items(), VALUE_NAME, naming);
  return parameters;
}

/** `missingValue` is what a parameter with no value amounts to: one in a `spec` may be left for `-p` to set. */
export function checkArguments(
  given: Site<Arguments | undefined>,
  missingValue: "error" | "warning" | "allowed" = "error",
  { isRuns = false } = {},
): void {
  checkArtifactArguments(given);
  for (const site of namedParameters(given, { takesTags: !isRuns })) {
    const parameter = site.value;
    const { name, value, enum: choices } = parameter;
    if (!isRuns || !isEventData(parameter)) checkInputSource(site);
    if (value === undefined && !isFetched(parameter) && missingValue !== "allowed") {
      const hint = parameter.default === undefined ? "" : "; default applies only to a template's inputs";
      site.under("missing-input").report(missingValue, `${elide(name)}.value is required${hint}`);
    } else if (value !== undefined) warnOfIdleFields(site, ["default"], "on an argument");
    warnOfIdleFields(site, ["globalName"], "on an argument");
    if (choices?.length === 0) site.at("enum").error("should contain at least one value");
    else if (isOutsideEnum(value, parameter)) site.at("value").error(outsideEnum(value, parameter), value);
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

export function checkInputs(inputs: Site<Template["inputs"]>): void {
  for (const site of namedParameters(inputs, { takesTags: false })) {
    checkInputSource(site);
    warnOfIdleFields(site, ["globalName"], "on an input");
  }
}

function checkInputSource(parameter: Site<Parameter>): void {
  const site = parameter.at("valueFrom");
  if (!site.value) return;
  const sources = sourcesOf(parameter.value);
  if (sources.length !== 1 || !INPUT_SOURCES.some((source) => source === sources[0])) {
    site.error(`an argument or input takes one of ${INPUT_SOURCES.join(", ")} here; to pass a tag, use value`);
  }
  requireFields(site.at("configMapKeyRef"), ["name", "key"]);
  warnOfIdleFields(site, ["event"], "outside a WorkflowEventBinding");
}

export function checkOutputs(outputs: Site<Template["outputs"]>, type: TemplateType): void {
  warnOfIdleFields(outputs, ["result", "exitCode"], "in a template");
  for (const site of namedParameters(outputs)) {
    const { value, valueFrom } = site.value;
    if (valueFrom && value !== undefined) site.error("has both valueFrom and value specified. Choose one.");
    else if (valueFrom) checkOutputSource(site, type);
    else if (value === undefined) site.error("does not have valueFrom or value specified");
    warnOfIdleFields(site, ["default"], "on an output; use valueFrom.default");
    checkName(site.at("globalName"), VALUE_NAME);
  }
}

function checkOutputSource(parameter: Site<Parameter>, type: TemplateType): void {
  const sources = sourcesOf(parameter.value);
  const allowed = OUTPUT_SOURCES[type];
  const site = parameter.at("valueFrom");
  if (sources.length > 1) site.error(`multiple valueFrom types specified: ${sources.join(", ")}`);
  else if (!allowed) {
    // A plugin gives its outputs itself, and a declaration only names them.
    if (type !== "plugin")
      site.under("no-effect").warn(`has no effect in ${type} templates, whose only output is their result`);
  } else if (!allowed.some((source) => source === sources[0])) {
    site.error(`${allowed.join(" or ")} must be specified for ${type} templates`);
  }
  checkBareExpression(site.at("expression"));
}
