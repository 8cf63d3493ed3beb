// Artifacts as arguments, inputs and outputs.
import { elide } from "../problem.ts";
import { type Artifact, type ArtifactLocation, STORES } from "../schema/artifacts.ts";
import type { Arguments } from "../schema/parameters.ts";
import type { Template } from "../schema/template.ts";
import { checkName, VALUE_NAME } from "./names.ts";
import { POD_TYPES, type Site, type TemplateType } from "./sites.ts";
import { checkBareExpression, hasTag } from "./tags.ts";
import { checkChoice, requireFields, warnOfIdleFields } from "./values.ts";

const MAX_MODE = 0o777;
const COMPRESSION_LEVELS = { min: -2, max: 9 };
const REFERENCE = /^\s*\{\{.*\}\}\s*$/s;

const READ_ONLY = ["git", "raw"] as const;

export function checkArtifactArguments(given: Site<Arguments | undefined>): void {
  for (const site of given.at("artifacts").items()) {
    checkArtifact(site, "read");
    checkOrigin(site);
    warnOfIdleFields(site, ["globalName", "artifactGC"], "on an argument");
  }
}

export function checkArtifacts(site: Site<Template>, type: TemplateType): void {
  const isPod = POD_TYPES.some((podType) => podType === type);
  checkLocation(site.at("archiveLocation"), "write");
  const inputs = site.at("inputs").at("artifacts").items();
  for (const input of inputs) {
    checkArtifact(input, "read");
    checkPath(input, isPod);
    for (const field of ["from", "fromExpression"] as const) {
      if (input.value[field]) input.at(field).error("not valid in inputs; pass it as an argument");
    }
    warnOfIdleFields(input, ["globalName", "artifactGC"], "on an input");
  }
  checkInputPaths(site.value, inputs);
  for (const output of site.at("outputs").at("artifacts").items()) {
    checkArtifact(output, isPod ? "write" : "read");
    checkPath(output, isPod);
    if (type === "steps" || type === "dag") checkOrigin(output);
    else warnOfIdleFields(output, ["from", "fromExpression"], `in ${type} templates`);
    if (isPod) warnOfIdleFields(output, ["subPath"], "on a step's own output");
    else warnOfIdleFields(output, ["artifactGC"], "here: set it where the artifact is saved");
    if (isPod && output.value.http && (output.value.artifactGC?.strategy ?? "Never") !== "Never") {
      output.at("artifactGC").under("no-effect").warn("cannot delete from an http location");
    }
    checkName(output.at("globalName"), VALUE_NAME);
  }
}

function checkArtifact(site: Site<Artifact>, access: "read" | "write"): void {
  const { mode = 0, archive = {}, archiveLogs, deleted } = site.value;
  checkLocation(site, access);
  if (archiveLogs) site.at("archiveLogs").under("no-effect").warn("has no effect on an artifact");
  if (deleted) site.at("deleted").under("no-effect").warn("has no effect in a spec");
  if (mode < 0 || mode > MAX_MODE) {
    site.at("mode").error(`must be from 0 to 0777 (${MAX_MODE}); an octal number starts with 0`);
  }
  if (Object.keys(archive).length > 1) site.at("archive").error("only one of tar, zip, none can be specified");
  const { min, max } = COMPRESSION_LEVELS;
  const level = site.at("archive").at("tar").at("compressionLevel");
  if (level.value && (level.value < min || level.value > max)) level.error(`must be from ${min} to ${max}`);
}

/** An artifact that is handed on, and not read from a container. */
function checkOrigin(site: Site<Artifact>): void {
  const { name = "", from, fromExpression } = site.value;
  if (from && fromExpression) site.error("shouldn't have both `from` and `fromExpression` in Artifact");
  else if (!from && !fromExpression && !hasLocation(site.value)) {
    site.error(`${elide(name)}.from, artifact location, or key is required`);
  }
  if (from && !REFERENCE.test(from)) {
    site.at("from").error("must be one tag, such as {{steps.build.outputs.artifacts.binary}}");
  }
  if (fromExpression) checkBareExpression(site.at("fromExpression"));
}

function checkPath(site: Site<Artifact>, isPod: boolean): void {
  const { name = "", path } = site.value;
  if (!isPod && path) site.at("path").error("only valid in container/script templates");
  if (isPod && !path) site.error(`artifact '${elide(name)}' did not specify a path`);
}

/** An input may lie inside a volume or inside another input, but not in the very place of one. */
function checkInputPaths(template: Template, inputs: Site<Artifact>[]): void {
  const tidy = (place: string): string => place.replaceAll(/\/+/g, "/").replace(/(?<=.)\/$/, "");
  const { volumeMounts = [] } = template.container ?? template.script ?? {};
  const owners = new Map(volumeMounts.map(({ name, mountPath }) => [tidy(mountPath), `volumeMounts.${name}`]));
  for (const input of inputs) {
    const { name, path } = input.value;
    if (!path) continue;
    const owner = owners.get(tidy(path));
    if (owner) input.at("path").error(`'${elide(path)}' already mounted in ${elide(owner)}`);
    owners.set(tidy(path), `inputs.artifacts.${name}`);
  }
}

export function hasLocation(artifact: ArtifactLocation): boolean {
  return STORES.some((store) => store in artifact);
}

export function checkLocation(site: Site<ArtifactLocation | undefined>, access: "read" | "write"): void {
  const location = site.value;
  if (!location) return;
  const stores = STORES.filter((store) => store in location);
  if (stores.length > 1) site.error(`only one location can be specified, but it has ${stores.join(", ")}`);
  for (const store of access === "write" ? READ_ONLY : []) {
    if (location[store]) site.at(store).error(`nothing can be saved to a ${store} location`);
  }
  const { s3, oss, git, http } = location;
  checkChoice(site.at("s3").at("addressingStyle"), ["path", "virtual-hosted"]);
  if (s3?.encryptionOptions?.kmsKeyId && s3.encryptionOptions.serverSideCustomerKeySecret) {
    site.at("s3").at("encryptionOptions").error("kmsKeyId and serverSideCustomerKeySecret cannot be both set");
  }
  const { markInfrequentAccessAfterDays: coldAfter = 0, markDeletionAfterDays: goneAfter } = oss?.lifecycleRule ?? {};
  if (goneAfter && coldAfter > goneAfter) {
    site.at("oss").at("lifecycleRule").error("markInfrequentAccessAfterDays cannot exceed markDeletionAfterDays");
  }
  requireFields(site.at("artifactory"), ["url"]);
  requireFields(site.at("git"), ["repo"]);
  if (git?.singleBranch && !git.branch) site.at("git").at("singleBranch").error("needs a branch");
  if (git?.branch && !git.singleBranch) {
    site
      .at("git")
      .at("branch")
      .under("no-effect")
      .warn("has no effect without singleBranch. `revision` checks a branch out");
  }
  requireFields(site.at("http"), ["url"]);
  if (http?.url) site.at("http").at("url").warn(urlFault(http.url));
}

export function urlFault(url: string): string | undefined {
  return hasTag(url) || /^https?:\/\//i.test(url) ? undefined : `"${elide(url)}" is not an http or https address`;
}
