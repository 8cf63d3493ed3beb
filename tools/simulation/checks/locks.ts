// No lock has more holders than its limit: not by what the runs record, and not by what truly runs.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { SEMAPHORE_LIMITS } from "../workflows/locks.ts";
import { type Evidence, type RunRecord, templateOf } from "./evidence.ts";
import { isFinal, nodeNameOf, type Policies, type RunView } from "./run-view.ts";

const PARALLELISM_LOCK = "the controller's parallelism";

export function watchLocks(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  const requireRoom = (holdings: [lock: string, holder: string][], doing: string): void => {
    for (const lock of evidence.keepersOverlapped ? [] : new Set(holdings.map(([name]) => name))) {
      const holders = new Set(holdings.flatMap(([name, holder]) => (name === lock ? holder : [])));
      if (holders.size > limitOf(evidence, lock))
        journal.violation("locks", `${[...holders].join(", ")} ${doing} ${lock}`);
    }
  };

  evidence.onRunChange((before, after) => {
    if (isWaiting(after) && !isWaiting(before)) journal.count("exercised", "waits for a lock");
    const { name } = after.object.metadata;
    if (isFinal(after) && after.cleanedUp?.status === "True" && after.holdings.length > 0) {
      journal.violation("locks", `${name} is cleaned up, and still holds ${after.holdings.join(", ")}`);
    }
    const present = [...evidence.runs.values()].filter(({ deletedBy }) => deletedBy === undefined);
    requireRoom(
      present.flatMap(({ uid, view }) => [
        ...view.holdings,
        ...(view.phase === "Running" ? [[PARALLELISM_LOCK, uid] satisfies [string, string]] : []),
      ]),
      "are recorded as holding",
    );
  });

  cluster.ledger.onStart(() => {
    const working = cluster.ledger.records().filter((record) => evidence.isAtWork(record));
    requireRoom(
      working.flatMap((record) => {
        const run = evidence.runOf(record.pod);
        return run && !run.orphaned && !run.wasStripped ? holdingsBehind(record, run) : [];
      }),
      "run at once under",
    );
  });
}

function isWaiting(view: RunView): boolean {
  return [view, ...view.nodes.values()].some(({ message }) => message.includes("Lock status"));
}

function holdingsBehind({ pod }: PodRecord, run: RunRecord): [string, string][] {
  const { uid, name, policies, view } = run;
  const isInEntry = !/^\.(onExit|hooks)/.test(nodeNameOf(pod).slice(name.length));
  const entry = policies.templates.find((template) => isInEntry && template.name === policies.entrypoint);
  const leaf = templateOf(run, view.nodes.get(nodeNameOf(pod)));
  const held = (holder: string, { synchronization }: Pick<Policies, "synchronization"> = {}): [string, string][] => [
    ...(synchronization?.mutexes ?? []).map((mutex): [string, string] => [`Mutex/${mutex.name}`, holder]),
    ...(synchronization?.semaphores ?? []).map((each): [string, string] => [
      `ConfigMap/${each.configMapKeyRef.key}`,
      holder,
    ]),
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
