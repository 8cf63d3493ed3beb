// What an audit gives: plain data, which is also what `wakeless audit -o json` prints.
import type { Obligation } from "./run/obligation.ts";

export interface ObjectRef {
  readonly kind: string;
  /** Empty for a namespace. */
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

/** What live pods request, and the capacity of claims. A finished pod holds nothing. */
export interface Holdings {
  readonly cpuMillicores: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly storageBytes: number;
}

/** What `--fix` can do to a finding's object. */
export interface Action {
  readonly deletes: boolean;
  /** The finalizers to remove. After a deletion, only those that go on holding the object. */
  readonly releases: readonly string[];
  /** Whether it is done only when its rule is named. */
  readonly needsNaming: boolean;
  /** The UIDs of live pods that must have stopped first. */
  readonly after: readonly string[];
}

export interface Finding extends ObjectRef {
  readonly rule: RuleName;
  readonly severity: "leak" | "advice";
  readonly evidence: string;
  /** Since its owner ended or its deletion began. Where neither is known, since it was created. */
  readonly ageSeconds: number;
  readonly holds: Holdings;
  /** The pods that pin a claim, keep a run active or wait for an image. */
  readonly pods: readonly string[];
  /** What a run of Wakeless's says that it owes. */
  readonly entries?: readonly Obligation[] | undefined;
  /** The remedy, in words. */
  readonly fix: string;
  /** Unset where only a person can help. */
  readonly action?: Action | undefined;
}

/** Finished pods, or claims, that one policy keeps. */
export interface Retained {
  readonly kind: string;
  readonly reason: string;
  readonly count: number;
  readonly holds: Holdings;
}

/** What one run of Wakeless's has yet to remove. */
export interface OpenLedger extends Omit<ObjectRef, "kind"> {
  /** `gone`: only its record is left. */
  readonly standing: "active" | "ended" | "deleting" | "gone";
  readonly entries: readonly Obligation[];
}

/** A kind of which some or all objects could not be read. */
export interface Gap {
  readonly kind: string;
  readonly reason: string;
}

export interface AuditReport {
  /** Leaks before advice; then by rule, and the oldest first. */
  readonly findings: readonly Finding[];
  /** `holds` is that of the leaks. */
  readonly total: { readonly leaks: number; readonly advice: number; readonly holds: Holdings };
  /** What looks like a leak, but is younger than the minimum age. Its engine may yet see to it. */
  readonly tooYoung: readonly Finding[];
  readonly retained: readonly Retained[];
  readonly ledgers: readonly OpenLedger[];
  /** What all that is retained holds, and all whose cleanup is blocked. */
  readonly held: { readonly retained: Holdings; readonly blocked: Holdings };
  /** How many objects were read, for each kind that the cluster serves. */
  readonly scanned: Readonly<Record<string, number>>;
  /** Empty if the scan is complete. */
  readonly unscanned: readonly Gap[];
}

export const DEFAULT_MIN_AGE_MS = 600_000;
/** How many objects one fix changes, unless it is told otherwise. */
export const DEFAULT_MAX_FIXES = 50;

/** In the order of a report. */
export const RULES = {
  "live-pod": { severity: "leak", title: "Live pods whose run, task or Job has ended" },
  "ownerless-pod": { severity: "leak", title: "Live pods that have lost their run, task or Job" },
  "orphaned-pod": { severity: "leak", title: "Pods orphaned by a deleted Job" },
  "ownerless-record": { severity: "leak", title: "Records that have lost their run" },
  "uncollected-claim": { severity: "leak", title: "Claims that volumeClaimGC should have removed" },
  "stuck-claim": { severity: "leak", title: "Claims stuck Terminating" },
  "stuck-finalizer": { severity: "leak", title: "Objects stuck on an engine's finalizer" },
  "stuck-namespace": { severity: "leak", title: "Namespaces stuck on an engine's finalizer" },
  "blocked-cleanup": { severity: "leak", title: "Wakeless runs that cannot finish their cleanup" },
  "unsettled-debt": { severity: "leak", title: "What Wakeless runs still owed when their namespace went" },
  "awaited-finalizer": { severity: "advice", title: "Deleted objects that an active run still holds" },
  "unqualified-finalizer": { severity: "advice", title: "Finalizers that are not domain-qualified" },
  "image-pull-wait": { severity: "advice", title: "Argo runs that wait for an image" },
} as const;

export type RuleName = keyof typeof RULES;

/** The filter of `audit --match`, and of the dashboard. */
export function matchesText(
  { rule, kind, namespace, name }: Pick<Finding, "rule" | "kind" | "namespace" | "name">,
  text: string,
): boolean {
  return `${rule} ${kind} ${namespace}/${name}`.toLowerCase().includes(text.toLowerCase());
}

export function isRuleName(text: string): text is RuleName {
  return Object.hasOwn(RULES, text);
}

export function describeObject({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace === "" ? "" : `${namespace}/`}${name}`;
}
