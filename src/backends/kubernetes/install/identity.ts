// What an installation's objects are called, and how they are told from everybody else's.
import { createHash } from "node:crypto";
import { OUR_PREFIX } from "../../../model/keys.ts";

export const MANAGED_BY = "app.kubernetes.io/managed-by";
export const OURS = "wakeless";
export const OUR_LABELS = { [MANAGED_BY]: OURS };
/** Where a controller for the whole cluster goes, unless it is told otherwise. */
export const DEFAULT_HOME = "wakeless";

const APPLICATION = "app.kubernetes.io/name";
export const INSTANCE = "app.kubernetes.io/instance";
const SCOPE = `${OUR_PREFIX}scope`;
const MAX_SLUG_LENGTH = 40;

/** Which runs one controller serves, and where it keeps its own things. */
export interface Assignment {
  readonly instanceId: string | undefined;
  /** Unset is every namespace. */
  readonly served: string | undefined;
  readonly home: string;
}

/** An instance ID need not be a valid name. Where it is not, a digest keeps `a.b` apart from `a_b`. */
export function nameOf(instanceId: string | undefined): string {
  if (instanceId === undefined) return OURS;
  const slug = instanceId.toLowerCase().replaceAll(/[_.]/g, "-").slice(0, MAX_SLUG_LENGTH);
  if (slug === instanceId) return `${OURS}-${slug}`;
  return `${OURS}-${slug}-${createHash("sha256").update(instanceId).digest("hex").slice(0, 8)}`;
}

/** A Service's name has 63 characters at most. */
export function serverNameOf(instanceId: string | undefined): string {
  return `${nameOf(instanceId).slice(0, 56)}-server`;
}

export function serverLabels(instanceId: string | undefined): Record<string, string> {
  return { ...identifyingLabels(instanceId), [APPLICATION]: `${OURS}-server` };
}

export function identifyingLabels(instanceId: string | undefined): Record<string, string> {
  return { [APPLICATION]: OURS, [INSTANCE]: nameOf(instanceId) };
}

export function labelsOf({ instanceId, served }: Assignment): Record<string, string> {
  return { ...identifyingLabels(instanceId), ...OUR_LABELS, [SCOPE]: served === undefined ? "cluster" : "namespace" };
}

export const ANY_INSTALLATION = `${APPLICATION}=${OURS},${SCOPE}`;

export function installationSelector(instanceId: string | undefined): string {
  return `${ANY_INSTALLATION},${INSTANCE}=${nameOf(instanceId)}`;
}

/** The namespace that an object with `labelsOf` says its controller serves. */
export function servedBy(metadata: { namespace: string; labels: Record<string, string> }): string | undefined {
  return metadata.labels[SCOPE] === "cluster" ? undefined : metadata.namespace;
}

export function overlap(served: string | undefined, other: string | undefined): boolean {
  return served === undefined || other === undefined || served === other;
}

export function describeScope(served: string | undefined): string {
  return served === undefined ? "every namespace" : `namespace ${served}`;
}
