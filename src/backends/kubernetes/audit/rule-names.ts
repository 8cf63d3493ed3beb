import type { Finding, RuleName } from "./report.ts";

export const DEFAULT_MIN_AGE_MS = 600_000;
/** How many objects one fix changes, unless it is told otherwise. */
export const DEFAULT_MAX_FIXES = 50;

/** In the order of a report. */
export const RULES: Readonly<Record<RuleName, { severity: Finding["severity"]; title: string }>> = {
  "live-pod": { severity: "leak", title: "Live pods whose run, task or Job has ended" },
  "ownerless-pod": { severity: "leak", title: "Live pods that have lost their run, task or Job" },
  "orphaned-pod": { severity: "leak", title: "Pods orphaned by a deleted Job" },
  "uncollected-claim": { severity: "leak", title: "Claims that volumeClaimGC should have removed" },
  "stuck-claim": { severity: "leak", title: "Claims stuck Terminating" },
  "stuck-finalizer": { severity: "leak", title: "Objects stuck on an engine's finalizer" },
  "stuck-namespace": { severity: "leak", title: "Namespaces stuck on an engine's finalizer" },
  "awaited-finalizer": { severity: "advice", title: "Deleted objects that an active run still holds" },
  "unqualified-finalizer": { severity: "advice", title: "Finalizers that are not domain-qualified" },
  "image-pull-wait": { severity: "advice", title: "Argo runs that wait for an image" },
};

/** The filter of `audit --match`, and of the dashboard. */
export function matchesText({ rule, kind, namespace, name }: Finding, text: string): boolean {
  return `${rule} ${kind} ${namespace}/${name}`.toLowerCase().includes(text.toLowerCase());
}

export function isRuleName(text: string): text is RuleName {
  return Object.hasOwn(RULES, text);
}
