// Templates that run no container of the user's: resource, HTTP, data, suspend and plugin.
import type { Findings } from "../findings.ts";
import { type Path, shorten } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { parseEmbeddedYaml } from "../yaml/read.ts";
import { checkLocation } from "./locations.ts";
import { type Site, sitesIn } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkChoice, checkDuration, requireFields, warnOfIdleFields } from "./values.ts";

const ACTIONS = ["get", "create", "apply", "delete", "replace", "patch"];
const MERGE_STRATEGIES = ["strategic", "merge", "json"];

export function checkLeaf(findings: Findings, site: Site<Template>): void {
  const { value: template, path } = site;
  checkResource(findings, site);
  if (template.http) checkHttp(findings, template.http, [...path, "http"]);
  if (template.data) checkData(findings, template.data, [...path, "data"]);
  checkDuration(findings, template.suspend?.duration, [...path, "suspend", "duration"]);
  if (template.plugin && Object.keys(template.plugin).length !== 1) {
    findings.error([...path, "plugin"], "must have exactly one key, which is the name of the plugin");
  }
}

function checkResource(findings: Findings, { value: { resource, inputs }, path: templatePath }: Site<Template>): void {
  if (!resource) return;
  const path = [...templatePath, "resource"];
  const { action, manifest, manifestFrom, mergeStrategy } = resource;
  requireFields(findings, resource, path, ["action"]);
  checkChoice(findings, action, [...path, "action"], ACTIONS);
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
}

function checkHttp(findings: Findings, http: NonNullable<Template["http"]>, path: Path): void {
  const { url, body, bodyFrom, timeoutSeconds = 0, successCondition } = http;
  if (!hasTag(url) && !/^https?:\/\//i.test(url)) {
    findings.error([...path, "url"], `"${shorten(url)}" is not an http or https address`);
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
