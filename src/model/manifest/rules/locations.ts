// Where an artifact is kept.
import type { Findings } from "../findings.ts";
import { shorten } from "../problem.ts";
import { type ArtifactLocation, artifactLocationFields } from "../schema/artifacts.ts";
import type { Site } from "./sites.ts";
import { hasTag } from "./tags.ts";
import { checkChoice, requireFields } from "./values.ts";

const STORES = Object.keys(artifactLocationFields).filter((field) => field !== "archiveLogs");
const READ_ONLY = ["git", "raw"] as const;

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
    findings.warn([...path, "http", "url"], `"${shorten(http.url)}" is not an http or https address`);
  }
}
