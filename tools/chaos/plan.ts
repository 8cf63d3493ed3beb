// Everything that is left to chance, drawn from the seed before anything runs. The cluster's own timing is not replayed.
import { Random, type Range } from "../simulation/random.ts";
import type { Options } from "./options.ts";
import { type Workload, WORKLOADS } from "./workloads.ts";

const DISTURBED_SHARE = 0.35;
const DISTURBANCE_DELAY_MS: Range = [0, 12_000];
const FAULT_DELAY_MS: Range = [0, 3000];
const DOWNTIME_MS: Range = [0, 3000];

const DISTURBANCES = ["Stop", "Terminate", "Background", "Foreground"] as const;
const POD_STRATEGIES = [
  undefined,
  "OnPodCompletion",
  "OnPodSuccess",
  "OnWorkflowCompletion",
  "OnWorkflowSuccess",
] as const;

export interface Disturbance {
  /** A value of `spec.shutdown`, or the propagation policy of a deletion. */
  readonly action: (typeof DISTURBANCES)[number];
  readonly delayMs: number;
}

export type Fault = { readonly delayMs: number } & (
  { readonly target: "controller"; readonly downtimeMs: number } | { readonly target: "API server" }
);

export interface PlannedRun {
  readonly name: string;
  readonly workload: Workload;
  readonly podStrategy: (typeof POD_STRATEGIES)[number];
  readonly disturbance: Disturbance | undefined;
  /** They follow its creation, so that none strikes an idle cluster. */
  readonly faults: readonly Fault[];
}

export function isDeletion(disturbance: Disturbance | undefined): boolean {
  return disturbance?.action === "Background" || disturbance?.action === "Foreground";
}

export function drawPlan({ seed, runs, kills, apiCrashes }: Options): PlannedRun[] {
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
  const rounds = Array.from({ length: Math.ceil(runs / WORKLOADS.length) }, () => WORKLOADS);
  return rounds
    .flat()
    .slice(0, runs)
    .map((workload, index) => ({
      name: `${workload.name}-${index}`,
      workload,
      podStrategy: random.pick(POD_STRATEGIES),
      disturbance: random.chance(DISTURBED_SHARE)
        ? { action: random.pick(DISTURBANCES), delayMs: random.integer(DISTURBANCE_DELAY_MS) }
        : undefined,
      faults: faults.filter(({ after }) => after === index),
    }));
}
