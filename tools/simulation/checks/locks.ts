// No lock has more holders than its limit: not by what the runs record, and not by what truly runs.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { SEMAPHORE_LIMITS } from "../workflows/locks.ts";
import { type Evidence, isAtWork, type RunFacts, templateOf, wasDisturbedBy } from "./evidence.ts";
import { isFinal, isTeardownPod, nodeNameOf, type Policies, type RunView } from "./run-view.ts";

const PARALLELISM_LOCK = "the controller's parallelism";

type Holding = readonly [lock: string, holder: string];

export function watchLocks(evidence: Evidence): void {
  const { cluster, journal, leadership } = evidence;
  /** By run, what it holds through a write that landed after its term. */
  const lateHoldings = new Map<string, Holding[]>();
  const lateHoldersOf = (lock: string): number =>
    [...lateHoldings.values()].flat().filter(([name]) => shortNameOf(name) === shortNameOf(lock)).length;

  evidence.onCommit((before, after) => {
    if (isWaiting(after) && !isWaiting(before)) journal.count("exercised", "waits for a lock");
    const { name, uid } = after.object.metadata;
    if (isFinal(after) && after.cleanedUp?.status === "True" && after.holdings.length > 0) {
      journal.violation("locks", `${name} is cleaned up, and still holds ${after.holdings.join(", ")}`);
    }
    const isLate = (holding: Holding): boolean =>
      isAmong(lateHoldings.get(uid) ?? [], holding) ||
      (leadership.isLandingLate && !isAmong(recordedIn(before), holding));
    lateHoldings.set(uid, recordedIn(after).filter(isLate));

    const present = [...evidence.runs.values()].filter(({ deletedBy }) => deletedBy === undefined);
    const holdings = present.flatMap(({ view }) => recordedIn(view));
    for (const lock of new Set(holdings.map(([each]) => each))) {
      const holders = holdersOf(lock, holdings);
      const excess = holders.length - limitOf(evidence, lock);
      if (excess <= 0) continue;
      journal.violation("locks", `${holders.join(", ")} are recorded as holding ${lock}`, {
        "lock taken by a late write": excess <= lateHoldersOf(lock),
      });
    }
  });

  const holdingsOf = (records: PodRecord[]): Holding[] =>
    records.flatMap((record) => holdingsBehind(record, evidence.runOf(record.pod)));
  evidence.onStepStart((started) => {
    const working = cluster.ledger.records().filter(isAtWork);
    for (const [lock] of holdingsOf([started])) {
      const excessOf = (records: PodRecord[]): number =>
        holdersOf(lock, holdingsOf(records)).length - limitOf(evidence, lock);
      if (excessOf(working) <= 0) continue;
      // Each exemption leaves out more pods, and the first that leaves few enough is the one that was needed.
      const reachable = working.filter((record) => !wasDisturbedBy(record, "silence"));
      const visible = reachable.filter(({ pod }) => cluster.store.latest(pod));
      const owned = visible.filter(({ pod }) => !evidence.runOf(pod)?.orphaned);
      journal.violation("locks", `${holdersOf(lock, holdingsOf(working)).join(", ")} run at once under ${lock}`, {
        "runs on a lost node": excessOf(reachable) <= 0,
        "runs without its object": excessOf(visible) <= 0,
        "lock of an orphaned run": excessOf(owned) <= 0,
        "lock taken by a late write": excessOf(owned) <= lateHoldersOf(lock),
      });
    }
  });
}

function recordedIn({ holdings, phase, object }: RunView): readonly Holding[] {
  return phase === "Running" ? [...holdings, [PARALLELISM_LOCK, object.metadata.uid]] : holdings;
}

function holdersOf(lock: string, holdings: readonly Holding[]): string[] {
  return [...new Set(holdings.flatMap(([name, holder]) => (name === lock ? holder : [])))];
}

function isAmong(holdings: readonly Holding[], [lock, holder]: Holding): boolean {
  return holdersOf(lock, holdings).includes(holder);
}

/** A record names a lock with its namespace, and a semaphore with its ConfigMap too. */
function shortNameOf(lock: string): string {
  return lock.replace(/^.*(Mutex|ConfigMap)\/(?:.*\/)?/, "$1/");
}

function isWaiting(view: RunView): boolean {
  return [view, ...view.nodes.values()].some(({ message }) => message.includes("Lock status"));
}

function holdingsBehind({ pod }: PodRecord, run: RunFacts | undefined): Holding[] {
  if (run === undefined || isTeardownPod(pod)) return [];
  const { uid, name, policies, view } = run;
  const isInEntry = !/^\.(onExit|hooks)/.test(nodeNameOf(pod).slice(name.length));
  const entry = policies.templates.find((template) => isInEntry && template.name === policies.entrypoint);
  const leaf = templateOf(run, view.nodes.get(nodeNameOf(pod)));
  const held = (holder: string, { synchronization }: Pick<Policies, "synchronization"> = {}): Holding[] => [
    ...(synchronization?.mutexes ?? []).map((mutex): Holding => [`Mutex/${mutex.name}`, holder]),
    ...(synchronization?.semaphores ?? []).map((each): Holding => [`ConfigMap/${each.configMapKeyRef.key}`, holder]),
  ];
  return [
    [PARALLELISM_LOCK, uid],
    ...held(uid, policies),
    ...held(uid, entry),
    ...held(nodeNameOf(pod), leaf === entry ? {} : leaf),
  ];
}

function limitOf({ parallelism }: Evidence, lock: string): number {
  if (lock === PARALLELISM_LOCK) return parallelism;
  return lock.includes("Mutex/") ? 1 : (SEMAPHORE_LIMITS[lock.split("/").at(-1) ?? ""] ?? Infinity);
}
