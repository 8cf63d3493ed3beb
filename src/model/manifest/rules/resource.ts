import { attempt, ExpressionError } from "../../../expression/errors.ts";
import { parseCondition } from "../resource/conditions.ts";
import { isResourceAction, parseFlags, RESOURCE_ACTIONS, UnknownFlagError } from "../resource/flags.ts";
import { parseJsonPath } from "../resource/json-path.ts";
import type { Template } from "../schema/template.ts";
import { parseEmbeddedYaml } from "../yaml/read.ts";
import type { Site } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { REFUSED } from "./unsupported.ts";
import { checkChoice, requireFields, warnOfIdleFields } from "./values.ts";

const MERGE_STRATEGIES = ["strategic", "merge", "json"];

export function checkResource(template: Site<Template>): void {
  const site = template.at("resource");
  if (!site.value) return;
  const { action, manifest, manifestFrom } = site.value;
  requireFields(site, ["action"]);
  checkChoice(site.at("action"), RESOURCE_ACTIONS);
  checkChoice(site.at("mergeStrategy"), MERGE_STRATEGIES);
  if (action !== "patch" && !hasTag(action)) warnOfIdleFields(site, ["mergeStrategy"], "unless the action is patch");
  if (manifest && manifestFrom) {
    site.error("shouldn't have both `manifest` and `manifestFrom` specified in `Manifest` for resource template");
  } else if (!manifest && !manifestFrom && action !== "get" && action !== "delete" && !hasTag(action)) {
    site.error("either manifest or manifestFrom must be specified");
  }
  const name = site.at("manifestFrom").at("artifact").at("name");
  if (
    manifestFrom &&
    !hasTag(name.value ?? "") &&
    !template.value.inputs?.artifacts?.some((input) => input.name === name.value)
  ) {
    name.error("must be the name of one of inputs.artifacts");
  }
  // Tags can stand for any part of the text, and several documents are read only when the step runs.
  const parsed = manifest && !hasTag(manifest) && !/^---/m.test(manifest) ? parseEmbeddedYaml(manifest) : undefined;
  if (parsed && "error" in parsed) site.at("manifest").error(`must be a valid yaml: ${parsed.error}`);
  checkFlags(site.at("flags"), action);
  for (const field of ["successCondition", "failureCondition"] as const) checkSyntax(site.at(field), parseCondition);
  for (const output of template.at("outputs").at("parameters").items()) {
    checkSyntax(output.at("valueFrom").at("jsonPath"), parseJsonPath);
  }
}

/** A tag may stand for a name or a value, so with one only the flags that are written out can be judged. */
function checkFlags(site: Site<string[] | undefined>, action: string): void {
  if (!isResourceAction(action)) return;
  const { value: flags = [], path, findings } = site;
  const fault = attempt(() => parseFlags(action, flags));
  if (!(fault instanceof ExpressionError)) return;
  const flag = fault instanceof UnknownFlagError ? fault.flag : undefined;
  if (flag !== undefined && !hasTag(flag))
    findings.refuse(path, REFUSED.kubectlFlags, flag, `the kubectl flag ${flag}`);
  else if (!flags.some(hasTag)) site.error(fault.message);
}

function checkSyntax(site: Site<string | undefined>, parse: (text: string) => unknown): void {
  const text = site.value;
  const fault = !text || hasTag(text) ? undefined : attempt(() => parse(text));
  if (fault instanceof ExpressionError) site.error(fault.message);
}
