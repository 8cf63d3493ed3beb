// Everything that is left to chance, drawn from the seed before anything runs. The cluster's own timing is not replayed.
import { Random, type Range } from "../simulation/random.ts";
import { type InPods, LARGE_BUILDERS, SMALL_BUILDERS, STUCK_BUILDERS, workloadOf } from "./builders.ts";
import type { Options } from "./options.ts";
import { type Workload, WORKLOADS } from "./workloads.ts";

/** Of the runs with pods, one in so many makes nothing outside the cluster. Of the others, one in so many gets stuck. */
const ONE_IN = { plain: 5, stuck: 25 };
const SHARE = { ended: 0.75, meddledWith: 0.6, plainEnded: 0.4 };
const ENTRIES: Range = [0, 4];
/** An eviction then waits for a pod that runs, so one must be still to come. */
const ENTRIES_BEFORE_EVICTION: Range = [0, 3];
const DISTURBANCE_DELAY_MS: Range = [0, 1500];
const FAULT_DELAY_MS: Range = [0, 1000];
const DOWNTIME_MS: Range = [0, 2000];

/** The values of `spec.shutdown`, and the propagation policies of a deletion. */
const SHUTDOWNS = ["Stop", "Terminate"] as const;
const DELETIONS = ["Background", "Foreground", "Orphan"] as const;
const STRIPPINGS = ["StripFinalizers", "StripLabels"] as const;
const POD_USES: readonly [InPods, ...InPods[]] = [["make"], ["remove"], ["make", "remove"]];
const POD_STRATEGIES = [
  undefined,
  "OnPodCompletion",
  "OnPodSuccess",
  "OnWorkflowCompletion",
  "OnWorkflowSuccess",
] as const;

export type Action = (typeof SHUTDOWNS | typeof DELETIONS | typeof STRIPPINGS)[number] | "Evict";

/** It comes `delayMs` after the run's log has so many entries, or the run is at rest. So it does not depend on the load. */
export interface Disturbance {
  readonly action: Action;
  readonly afterEntries: number;
  readonly delayMs: number;
}

export type Fault = { readonly delayMs: number } & (
  { readonly target: "controller"; readonly downtimeMs: number } | { readonly target: "API server" }
);

export interface PlannedRun {
  readonly name: string;
  readonly workload: Workload;
  readonly podStrategy?: (typeof POD_STRATEGIES)[number];
  readonly disturbances: readonly Disturbance[];
  /** They follow its creation, so that none strikes an idle cluster. */
  readonly faults: readonly Fault[];
}

export function suffers({ disturbances }: PlannedRun, ...actions: Action[]): boolean {
  return disturbances.some(({ action }) => actions.includes(action));
}

export function isDeleted(run: PlannedRun): boolean {
  return suffers(run, ...DELETIONS) || run.workload.sequel === "delete";
}

export function drawPlan({ seed, runs, podRuns, kills, apiCrashes }: Options): PlannedRun[] {
  const random = new Random(seed);
  const moment = (): { after: number; delayMs: number } => ({
    after: random.integer([0, runs - 1]),
    delayMs: random.integer(FAULT_DELAY_MS),
  });
  const faults = [
    ...Array.from({ length: kills }, () => ({
      ...moment(),
      target: "controller" as const,
      downtimeMs: random.integer(DOWNTIME_MS),
    })),
    ...Array.from({ length: apiCrashes }, () => ({ ...moment(), target: "API server" as const })),
  ];
  const counts = { withPods: 0, without: 0 };
  return Array.from({ length: runs }, (_, index) => {
    // They are spread evenly, so that the node has work throughout.
    const hasPods = counts.withPods * runs < podRuns * (index + 1);
    const { workload, actions } = hasPods
      ? drawWithPods(random, counts.withPods++)
      : drawWithoutPods(random, counts.without++);
    const disturbances = actions.map((action) => ({
      action,
      afterEntries: random.integer(action === "Evict" ? ENTRIES_BEFORE_EVICTION : ENTRIES),
      delayMs: random.integer(DISTURBANCE_DELAY_MS),
    }));
    return {
      name: `${workload.name}-${index}`,
      workload,
      podStrategy: random.pick(POD_STRATEGIES),
      disturbances,
      faults: faults.filter(({ after }) => after === index),
    };
  });
}

interface Draw {
  readonly workload: Workload;
  readonly actions: readonly Action[];
}

function drawWithPods(random: Random, ordinal: number): Draw {
  const plain = ordinal % ONE_IN.plain === 0 && WORKLOADS[(ordinal / ONE_IN.plain) % WORKLOADS.length];
  // Orphaned, some of these would run for an hour.
  if (plain)
    return { workload: plain, actions: maybe(random, SHARE.plainEnded, [...SHUTDOWNS, "Background", "Foreground"]) };
  return {
    workload: workloadOf(random.pick(SMALL_BUILDERS), random.pick(POD_USES)),
    actions: drawActions(random, [...STRIPPINGS, "Evict", "Evict"]),
  };
}

function drawWithoutPods(random: Random, ordinal: number): Draw {
  const stuck = ordinal % ONE_IN.stuck === 0 && STUCK_BUILDERS[(ordinal / ONE_IN.stuck) % STUCK_BUILDERS.length];
  // Its Workflow must stay, to show what it has left.
  if (stuck) return { workload: workloadOf(stuck, []), actions: maybe(random, SHARE.ended, SHUTDOWNS) };
  return {
    workload: workloadOf(random.pick([...SMALL_BUILDERS, ...LARGE_BUILDERS]), []),
    actions: drawActions(random, ["StripFinalizers", ...STRIPPINGS]),
  };
}

/** A run that nobody meddles with is always ended. */
function drawActions(random: Random, meddlings: readonly Action[]): Action[] {
  const meddling = maybe(random, SHARE.meddledWith, meddlings);
  return [...meddling, ...maybe(random, meddling.length > 0 ? SHARE.ended : 1, [...SHUTDOWNS, ...DELETIONS])];
}

function maybe(random: Random, share: number, actions: readonly Action[]): Action[] {
  const action = random.chance(share) && random.pick(actions);
  return action ? [action] : [];
}
