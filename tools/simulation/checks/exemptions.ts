// Every place where a check stands back. Each has a cap, the percentage of seeds that may need it, so that a fault which
// hides behind one shows as a rise in its share.

/** Fewer seeds than this say little about a share. */
const MIN_SEEDS_FOR_CAPS = 200;

export const EXEMPTIONS = {
  "disturbed before its report": {
    cap: 11,
    reason: "A step's own end may be lost if its pod was disturbed before the kubelet reported it.",
  },
  "disturbed in the second of its report": {
    cap: 2,
    reason: "Kubernetes tells time in whole seconds, and a tie counts as a disruption.",
  },
  "deleted just after its report": {
    cap: 2,
    reason: "A pod deleted within five seconds of its end looks as if the deletion had ended it.",
  },
  "pod stripped": { cap: 2, reason: "A pod that lost our finalizer by hand may go before its result is read." },
  "started too late": {
    cap: 2,
    reason: "A pod that was Pending for as long as it may be is written off, whatever it does next.",
  },
  "large output of a deleted pod": {
    cap: 2,
    reason: "Large outputs travel in a log, which goes when someone else deletes the pod.",
  },
  "evicted with a sidecar": {
    cap: 2,
    reason: "The record of a kubelet's eviction does not tell whether only a sidecar still ran.",
  },
  "open when its run broke": {
    cap: 6,
    reason: "When a run passes a limit or outgrows its record, steps that had not ended just fail.",
  },
  "run stopped": {
    cap: 2,
    reason: "A stopped run retries nothing, and blames the stop for a step that was disrupted too.",
  },
  "run past its deadline": {
    cap: 2,
    reason: "A run past its deadline retries nothing, and blames the deadline for a step that was disrupted too.",
  },
  "run deleted": { cap: 2, reason: "A run that is deleted during a backoff retries nothing." },
  "daemon dismissed": {
    cap: 2,
    reason: "A daemon that is no longer needed succeeds, even if it was being disrupted just then.",
  },
  "runs on a lost node": { cap: 2, reason: "A container on a silent node may run on after its step is written off." },
  "runs without its object": {
    cap: 2,
    reason: "A container may run on for a moment after its pod was deleted by force.",
  },
  "started as a retry deleted it": {
    cap: 2,
    reason: "A kubelet may start a pod that a retry by hand has just deleted, together with its node.",
  },
  "may have begun": {
    cap: 5,
    reason:
      "A step whose pod was disturbed before the kubelet reported on it, or cannot be deleted, is torn down, in case it began.",
  },
  "steps repeated after a retry": {
    cap: 2,
    reason: "Only after a retry is it found that a claim is gone, and the steps that wrote to it are taken back.",
  },
  "deletion overtaken by a retry": {
    cap: 3,
    reason: "A deletion that was due when the run ended may land after the run is retried.",
  },
  "pod written off": {
    cap: 2,
    reason: "A pod that is written off is deleted whatever podGC says, and may finish just before.",
  },
  "protection of a deleted claim lifted": {
    cap: 35,
    reason: "The controller takes pvc-protection off a deleted claim that only finished pods name.",
  },
  "pod of a deleted run": {
    cap: 35,
    reason: "A pod that cleans up after a deleted run has no owner, or the garbage collector would take it.",
  },
  orphaned: { cap: 6, reason: "What a deletion with Orphan leaves is its user's to look after." },
  "template deleted unread": {
    cap: 2,
    reason: "A run does not expire if the template with its ttlStrategy was deleted before it was read.",
  },
  "artifact of an orphaned run": {
    cap: 2,
    reason: "A pod that was orphaned may store an artifact after its run has gone.",
  },
  "artifact of a lost node": {
    cap: 2,
    reason: "A container on a silent node may store an artifact after the others were collected.",
  },
  "list lost with its record": {
    cap: 2,
    reason: "A run whose record was deleted goes by its status, which does not have the lists of its loops.",
  },
  "unlabelled and unrecorded": {
    cap: 2,
    reason: "A finished pod that has lost its label is in no ledger once its run's record is deleted too.",
  },
  "lock taken by a late write": {
    cap: 2,
    reason: "A write that lands after its term gives a lock one more holder, until that holder ends.",
  },
  "lock of an orphaned run": {
    cap: 2,
    reason: "A run that is deleted with Orphan gives up its locks and its turn while its pods run.",
  },
} as const;

export type Exemption = keyof typeof EXEMPTIONS;
/** Which exemptions apply to a failed check. The first that does is taken. */
export type Excuses = Partial<Record<Exemption, boolean | undefined>>;
export type Problem = readonly [text: string, excuses?: Excuses | undefined];

/** Counts the seeds that need each exemption. */
export class ExemptionTally {
  readonly #needs = new Map<string, number>();
  #seeds = 0;

  add(needed: Iterable<Exemption>): void {
    this.#seeds++;
    for (const name of needed) this.#needs.set(name, (this.#needs.get(name) ?? 0) + 1);
  }

  /** One for each exemption, needed or not. */
  lines(): string[] {
    return Object.entries(EXEMPTIONS).map(([name, { cap, reason }]) => {
      const share = `${this.#percentOf(name).toFixed(2)}% (cap ${cap}%)`;
      return `${String(this.#needs.get(name) ?? 0).padStart(8)}  exempt: ${name}, ${share}. ${reason}`;
    });
  }

  overCap(): string[] {
    if (this.#seeds < MIN_SEEDS_FOR_CAPS) return [];
    return Object.entries(EXEMPTIONS).flatMap(([name, { cap }]) => (this.#percentOf(name) > cap ? name : []));
  }

  #percentOf(name: string): number {
    return (100 * (this.#needs.get(name) ?? 0)) / Math.max(this.#seeds, 1);
  }
}
