import type { Findings } from "../findings.ts";
import { elide } from "../problem.ts";
import type { ObjectMeta } from "../schema/kubernetes.ts";
import { Site } from "./sites.ts";
import { hasTag, textAroundTags } from "./tags.ts";

/** A run's name becomes the value of a label. */
export const MAX_RUN_NAME_LENGTH = 63;

interface NameRule {
  readonly pattern: RegExp;
  readonly maxLength: number;
  readonly words: string;
}

/** Templates, steps and tasks. */
export const NODE_NAME: NameRule = {
  pattern: /^[a-zA-Z0-9][-a-zA-Z0-9]*$/,
  maxLength: 128,
  words: "name must consist of alpha-numeric characters or '-', and must start with an alpha-numeric character",
};

/** Parameters and artifacts. */
export const VALUE_NAME: NameRule = {
  pattern: /^[-a-zA-Z0-9_]+$/,
  maxLength: Infinity,
  words: "name must consist of alpha-numeric characters, '_' or '-'",
};

export const DNS_LABEL: NameRule = {
  pattern: /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
  maxLength: 63,
  words: "must consist of lower case alphanumeric characters or '-', and start and end with an alphanumeric character",
};

const DNS_SUBDOMAIN: NameRule = {
  pattern: /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
  maxLength: 253,
  words:
    "must consist of lower case alphanumeric characters, '-' or '.', and start and end with an alphanumeric character",
};

const LABEL_WORD: NameRule = {
  pattern: /^[a-zA-Z0-9]([-a-zA-Z0-9_.]*[a-zA-Z0-9])?$/,
  maxLength: 63,
  words: "must consist of alphanumeric characters, '-', '_' or '.', and start and end with an alphanumeric character",
};

/** Why `name` breaks the rule, if it does. */
export function nameFault(name: string, { pattern, maxLength, words }: NameRule): string | undefined {
  if (name.length > maxLength) return `'${elide(name)}' is invalid: must be no more than ${maxLength} characters`;
  return pattern.test(name) ? undefined : `'${elide(name)}' is invalid: ${words}`;
}

/** Kubernetes' rule for label keys, annotation keys and condition types: `name` or `example.com/name`. */
export function qualifiedNameFault(name: string): string | undefined {
  const slash = name.indexOf("/");
  const prefixFault = slash < 0 ? undefined : nameFault(name.slice(0, slash), DNS_SUBDOMAIN);
  return prefixFault ?? nameFault(name.slice(slash + 1), LABEL_WORD);
}

export function labelFault(key: string, value: string): string | undefined {
  return qualifiedNameFault(key) ?? (value === "" ? undefined : nameFault(value, LABEL_WORD));
}

/** Each has a name that follows the rule, and no two have the same. With `takesTags`, all round a tag must. */
export function checkNames(
  sites: readonly Site<{ name?: string }>[],
  rule: NameRule,
  { takesTags = false } = {},
): void {
  const faultIn = (name: string): string | undefined =>
    nameFault(takesTags && hasTag(name) ? textAroundTags(name).join("x") : name, rule);
  const seen = new Set<string>();
  for (const site of sites) {
    const { name = "" } = site.value;
    const fault = name === "" ? "is required" : seen.has(name) ? `'${elide(name)}' is not unique` : faultIn(name);
    site.at("name").under("invalid-name").error(fault, name);
    seen.add(name);
  }
}

/** One that is unset, or has a tag in it, passes. */
export function checkName(site: Site<string | undefined>, rule: NameRule): void {
  if (site.value && !hasTag(site.value)) site.under("invalid-name").error(nameFault(site.value, rule));
}

/**
 * What the API server would insist on. A local run is held to the same names, and can do without valid labels.
 * `unnamed` is what having no name amounts to, since a command line can give one.
 */
export function checkMetadata(
  findings: Findings,
  metadata: ObjectMeta,
  maxNameLength = DNS_SUBDOMAIN.maxLength,
  unnamed: "error" | "warning" = "error",
): void {
  const site = new Site(metadata, ["metadata"], findings, "invalid-name");
  const { name, generateName, namespace } = metadata;
  if (name) site.at("name").error(nameFault(name, { ...DNS_SUBDOMAIN, maxLength: maxNameLength }));
  else if (!generateName) site.report(unnamed, "name or generateName is required");
  else if (nameFault(`${generateName}x`, DNS_SUBDOMAIN)) {
    site.at("generateName").error(`'${elide(generateName)}' is invalid: ${DNS_SUBDOMAIN.words}`);
  }
  if (namespace) site.at("namespace").error(nameFault(namespace, DNS_LABEL));
  checkLabelsAndAnnotations(site, "warning");
}

export function checkLabelsAndAnnotations(site: Site<ObjectMeta | undefined>, severity: "error" | "warning"): void {
  for (const [key, label] of site.at("labels").entries()) label.report(severity, labelFault(key, label.value));
  for (const [key, entry] of site.at("annotations").entries())
    entry.report(severity, qualifiedNameFault(key.toLowerCase()));
}
