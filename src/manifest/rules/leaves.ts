// Templates that run no container of the user's: resource, HTTP, data, suspend and plugin.
import type { Findings } from "../findings.ts";
import { type Path, shorten } from "../problem.ts";
import type { Template } from "../schema/template.ts";
import { checkLocation } from "./locations.ts";
import { checkResource } from "./resource.ts";
import { type Site, sitesIn } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkDuration, requireFields } from "./values.ts";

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
