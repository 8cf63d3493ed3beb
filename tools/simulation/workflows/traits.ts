// Which features a generated workflow may use. Each has only some, since a mix of everything is rarely left calm.
import type { Random } from "../random.ts";

export interface Traits {
  /** Whether a step may fail by its own fault. */
  readonly mayFail: boolean;
  readonly hasClaim: boolean;
  readonly locks: boolean;
  readonly memoizes: boolean;
  readonly suspends: boolean;
  readonly hasCompany: boolean;
  readonly hasHooks: boolean;
  readonly storesArtifacts: boolean;
  /** Whether its steps make things outside the cluster. */
  readonly makes: boolean;
  /** Whether its loops' lists and its groups' parameters are drawn at random, and so differ if they are evaluated again. */
  readonly draws: boolean;
  /** What comes from the WorkflowTemplate that has the run's name. */
  readonly imports: "nothing" | "leaves" | "spec";
}

export function traitsOf(random: Random, { locks }: Pick<Traits, "locks">): Traits {
  return {
    locks,
    mayFail: random.chance(0.65),
    hasClaim: random.chance(0.4),
    memoizes: random.chance(0.25),
    suspends: random.chance(0.2),
    hasCompany: random.chance(0.25),
    hasHooks: random.chance(0.2),
    storesArtifacts: random.chance(0.2),
    makes: random.chance(0.4),
    draws: random.chance(0.3),
    imports: random.chance(0.25) ? random.pick(["leaves", "spec"]) : "nothing",
  };
}
