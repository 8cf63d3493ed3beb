// Artifacts as arguments, inputs and outputs.
import { isBlank } from "../data.ts";
import type { Findings } from "../findings.ts";
import { elide } from "../problem.ts";
import { type Artifact, type ArtifactLocation, STORES } from "../schema/artifacts.ts";
import type { Arguments } from "../schema/parameters.ts";
import type { Template } from "../schema/template.ts";
import { nameFault, VALUE_NAME } from "./names.ts";
import { POD_TYPES, type Site, sitesIn, type TemplateType } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkChoice, requireFields, warnOfIdleFields } from "./values.ts";

const MAX_MODE = 0o777;
const COMPRESSION_LEVELS = { min: -2, max: 9 };
const REFERENCE = /^\s*\{\{.*\}\}\s*$/s;

const READ_ONLY = ["git", "raw"] as const;

export function checkArtifactArguments(findings: Findings, { value: given, path }: Site<Arguments | undefined>): void {
  for (const site of sitesIn(given?.artifacts, [...path, "artifacts"])) {
    checkArtifact(findings, site, "read");
    checkOrigin(findings, site);
    warnOfIdleFields(findings, site.value, site.path, ["globalName", "artifactGC"], "on an argument");
  }
}

export function checkArtifacts(findings: Findings, site: Site<Template>, type: TemplateType): void {
  const { value: template, path } = site;
  const isPod = POD_TYPES.some((podType) => podType === type);
  if (template.archiveLocation) {
    checkLocation(findings, { value: template.archiveLocation, path: [...path, "archiveLocation"] }, "write");
  }
  const inputs = sitesIn(template.inputs?.artifacts, [...path, "inputs", "artifacts"]);
  for (const input of inputs) {
    checkArtifact(findings, input, "read");
    checkPath(findings, input, isPod);
    for (const field of ["from", "fromExpression"] as const) {
      if (input.value[field]) findings.error([...input.path, field], "not valid in inputs; pass it as an argument");
    }
    warnOfIdleFields(findings, input.value, input.path, ["globalName", "artifactGC"], "on an input");
  }
  checkInputPaths(findings, template, inputs);

  for (const output of sitesIn(template.outputs?.artifacts, [...path, "outputs", "artifacts"])) {
    const { globalName } = output.value;
    checkArtifact(findings, output, isPod ? "write" : "read");
    checkPath(findings, output, isPod);
    if (type === "steps" || type === "dag") checkOrigin(findings, output);
    else warnOfIdleFields(findings, output.value, output.path, ["from", "fromExpression"], `in ${type} templates`);
    if (isPod) warnOfIdleFields(findings, output.value, output.path, ["subPath"], "on a step's own output");
    else
      warnOfIdleFields(findings, output.value, output.path, ["artifactGC"], "here: set it where the artifact is saved");
    if (isPod && output.value.http && (output.value.artifactGC?.strategy ?? "Never") !== "Never") {
      findings.warn([...output.path, "artifactGC"], "cannot delete from an http location");
    }
    const fault = !globalName || hasTag(globalName) ? undefined : nameFault(globalName, VALUE_NAME);
    if (fault) findings.error([...output.path, "globalName"], fault);
  }
}

function checkArtifact(findings: Findings, site: Site<Artifact>, access: "read" | "write"): void {
  const { value: artifact, path } = site;
  const { mode, archive = {} } = artifact;
  checkLocation(findings, site, access);
  if (artifact.archiveLogs) findings.warn([...path, "archiveLogs"], "has no effect on an artifact");
  if (artifact.deleted) findings.warn([...path, "deleted"], "has no effect in a spec");
  if (mode !== undefined && (mode < 0 || mode > MAX_MODE)) {
    findings.error([...path, "mode"], `must be from 0 to 0777 (${MAX_MODE}); an octal number starts with 0`);
  }
  if (Object.keys(archive).length > 1)
    findings.error([...path, "archive"], "only one of tar, zip, none can be specified");
  const { min, max } = COMPRESSION_LEVELS;
  const level = archive.tar?.compressionLevel ?? 0;
  if (level < min || level > max) {
    findings.error([...path, "archive", "tar", "compressionLevel"], `must be from ${min} to ${max}`);
  }
}

/** An artifact that is handed on, and not read from a container. */
function checkOrigin(findings: Findings, { value: artifact, path }: Site<Artifact>): void {
  const { name = "", from, fromExpression } = artifact;
  if (from && fromExpression) findings.error(path, "shouldn't have both `from` and `fromExpression` in Artifact");
  else if (!from && !fromExpression && !hasLocation(artifact)) {
    findings.error(path, `${elide(name)}.from, artifact location, or key is required`);
  }
  if (from && !REFERENCE.test(from)) {
    findings.error([...path, "from"], "must be one tag, such as {{steps.build.outputs.artifacts.binary}}");
  }
  checkBareExpression(findings, fromExpression || undefined, [...path, "fromExpression"]);
}

function checkPath(findings: Findings, { value: artifact, path }: Site<Artifact>, isPod: boolean): void {
  if (!isPod && artifact.path) findings.error([...path, "path"], "only valid in container/script templates");
  if (isPod && isBlank(artifact.path)) {
    findings.error(path, `artifact '${elide(artifact.name ?? "")}' did not specify a path`);
  }
}

/** An input may lie inside a volume or inside another input, but not in the very place of one. */
function checkInputPaths(findings: Findings, template: Template, inputs: Site<Artifact>[]): void {
  const tidy = (place: string): string => place.replaceAll(/\/+/g, "/").replace(/(?<=.)\/$/, "");
  const { volumeMounts = [] } = template.container ?? template.script ?? {};
  const owners = new Map(volumeMounts.map(({ name, mountPath }) => [tidy(mountPath), `volumeMounts.${name}`]));
  for (const { value: artifact, path } of inputs) {
    if (!artifact.path) continue;
    const owner = owners.get(tidy(artifact.path));
    if (owner) findings.error([...path, "path"], `'${elide(artifact.path)}' already mounted in ${elide(owner)}`);
    owners.set(tidy(artifact.path), `inputs.artifacts.${artifact.name}`);
  }
}

export function hasLocation(artifact: ArtifactLocation): boolean {
  return STORES.some((store) => store in artifact);
}

export function checkLocation(findings: Findings, site: Site<ArtifactLocation>, access: "read" | "write"): void {
  const { value: location, path } = site;
  const stores = STORES.filter((store) => store in location);
  if (stores.length > 1) findings.error(path, `only one location can be specified, but it has ${stores.join(", ")}`);
  for (const store of access === "write" ? READ_ONLY : []) {
    if (location[store]) findings.error([...path, store], `nothing can be saved to a ${store} location`);
  }

  const { s3, git, http } = location;
  checkChoice(findings, s3?.addressingStyle, [...path, "s3", "addressingStyle"], ["path", "virtual-hosted"]);
  if (s3?.encryptionOptions?.kmsKeyId && s3.encryptionOptions.serverSideCustomerKeySecret) {
    findings.error([...path, "s3", "encryptionOptions"], "kmsKeyId and serverSideCustomerKeySecret cannot be both set");
  }
  requireFields(findings, git, [...path, "git"], ["repo"]);
  if (git?.singleBranch && !git.branch) findings.error([...path, "git", "singleBranch"], "needs a branch");
  requireFields(findings, http, [...path, "http"], ["url"]);
  if (http?.url && !hasTag(http.url) && !/^https?:\/\//i.test(http.url)) {
    findings.warn([...path, "http", "url"], `"${elide(http.url)}" is not an http or https address`);
  }
}
