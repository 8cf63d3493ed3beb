import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { ObjectMeta } from "../schema/kubernetes.ts";
import type { Site } from "./sites.ts";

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

/** Each has a name that follows the rule, and no two have the same. */
export function checkNames(findings: Findings, sites: readonly Site<{ name?: string }>[], rule: NameRule): void {
  const seen = new Set<string>();
  for (const { value, path } of sites) {
    const { name = "" } = value;
    const fault =
      name === "" ? "is required" : seen.has(name) ? `'${elide(name)}' is not unique` : nameFault(name, rule);
    if (fault) findings.error([...path, "name"], fault, name);
    seen.add(name);
  }
}

/**
 * What the API server would insist on. A local run is held to the same names, and can do without valid labels.
 * `unnamed` is what having no name amounts to, since a command line can give one.
 */
export function checkMetadata(
  findings: Findings,
  { name, generateName, namespace, labels = {}, annotations = {} }: ObjectMeta,
  maxNameLength = DNS_SUBDOMAIN.maxLength,
  unnamed: "error" | "warning" = "error",
): void {
  const report = (severity: "error" | "warning", path: Path, fault: string | undefined): void => {
    if (fault) findings.add(severity, ["metadata", ...path], fault);
  };
  if (name) report("error", ["name"], nameFault(name, { ...DNS_SUBDOMAIN, maxLength: maxNameLength }));
  else if (!generateName) report(unnamed, [], "name or generateName is required");
  else if (nameFault(`${generateName}x`, DNS_SUBDOMAIN)) {
    report("error", ["generateName"], `'${elide(generateName)}' is invalid: ${DNS_SUBDOMAIN.words}`);
  }
  if (namespace) report("error", ["namespace"], nameFault(namespace, DNS_LABEL));
  for (const [key, value] of Object.entries(labels)) report("warning", ["labels", key], labelFault(key, value));
  for (const key of Object.keys(annotations))
    report("warning", ["annotations", key], qualifiedNameFault(key.toLowerCase()));
}
