import { attempt, ExpressionError } from "../../../expression/errors.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import { parseCondition } from "../resource/conditions.ts";
import { isResourceAction, parseFlags, RESOURCE_ACTIONS, UnknownFlagError } from "../resource/flags.ts";
import { parseJsonPath } from "../resource/json-path.ts";
import type { Template } from "../schema/template.ts";
import { parseEmbeddedYaml } from "../yaml/read.ts";
import { type Site, sitesIn } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { REFUSED } from "./unsupported.ts";
import { checkChoice, requireFields, warnOfIdleFields } from "./values.ts";

const MERGE_STRATEGIES = ["strategic", "merge", "json"];

export function checkResource(
  findings: Findings,
  { value: { resource, inputs, outputs }, path: templatePath }: Site<Template>,
): void {
  if (!resource) return;
  const path = [...templatePath, "resource"];
  const { action, manifest, manifestFrom, mergeStrategy } = resource;
  requireFields(findings, resource, path, ["action"]);
  checkChoice(findings, action, [...path, "action"], RESOURCE_ACTIONS);
  checkChoice(findings, mergeStrategy, [...path, "mergeStrategy"], MERGE_STRATEGIES);
  if (action !== "patch" && !hasTag(action)) {
    warnOfIdleFields(findings, resource, path, ["mergeStrategy"], "unless the action is patch");
  }

  if (manifest && manifestFrom) {
    findings.error(
      path,
      "shouldn't have both `manifest` and `manifestFrom` specified in `Manifest` for resource template",
    );
  } else if (!manifest && !manifestFrom && action !== "get" && action !== "delete" && !hasTag(action)) {
    findings.error(path, "either manifest or manifestFrom must be specified");
  }
  const name = manifestFrom?.artifact.name;
  if (manifestFrom && !inputs?.artifacts?.some((input) => input.name === name)) {
    findings.error([...path, "manifestFrom", "artifact", "name"], "must be the name of one of inputs.artifacts");
  }
  // Tags can stand for any part of the text, and several documents are read only when the step runs.
  const parsed = manifest && !hasTag(manifest) && !/^---/m.test(manifest) ? parseEmbeddedYaml(manifest) : undefined;
  if (parsed && "error" in parsed) findings.error([...path, "manifest"], `must be a valid yaml: ${parsed.error}`);

  checkFlags(findings, resource, [...path, "flags"]);
  for (const field of ["successCondition", "failureCondition"] as const) {
    checkSyntax(findings, resource[field], [...path, field], parseCondition);
  }
  for (const output of sitesIn(outputs?.parameters, [...templatePath, "outputs", "parameters"])) {
    checkSyntax(findings, output.value.valueFrom?.jsonPath, [...output.path, "valueFrom", "jsonPath"], parseJsonPath);
  }
}

/** A tag may stand for a name or a value, so with one only the flags that are written out can be judged. */
function checkFlags(findings: Findings, { action, flags = [] }: NonNullable<Template["resource"]>, path: Path): void {
  if (!isResourceAction(action)) return;
  const fault = attempt(() => parseFlags(action, flags));
  if (!(fault instanceof ExpressionError)) return;
  const flag = fault instanceof UnknownFlagError ? fault.flag : undefined;
  if (flag !== undefined && !hasTag(flag))
    findings.refuse(path, REFUSED.kubectlFlags, flag, `the kubectl flag ${flag}`);
  else if (!flags.some(hasTag)) findings.error(path, fault.message);
}

function checkSyntax(findings: Findings, text: string | undefined, path: Path, parse: (text: string) => unknown): void {
  const fault = !text || hasTag(text) ? undefined : attempt(() => parse(text));
  if (fault instanceof ExpressionError) findings.error(path, fault.message);
}
