// What an audit gives: plain data, which is also what `wakeless audit -o json` prints.

export type RuleName =
  | "live-pod"
  | "ownerless-pod"
  | "orphaned-pod"
  | "uncollected-claim"
  | "stuck-claim"
  | "stuck-finalizer"
  | "stuck-namespace"
  | "awaited-finalizer"
  | "unqualified-finalizer"
  | "image-pull-wait";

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
  /** How many objects were read, for each kind that the cluster serves. */
  readonly scanned: Readonly<Record<string, number>>;
  /** Empty if the scan is complete. */
  readonly unscanned: readonly Gap[];
}
