// The same work by bare pods, by the Job controller and by Wakeless, in turns. The first round warms all three up.
import type { Samples } from "../../samples.ts";
import { chain, fanOut, oneStep } from "../../workloads.ts";
import { barePods, jobs, workflows } from "../contenders.ts";
import { withController } from "../controller.ts";
import { settle } from "../site.ts";

/** Each Job takes a second or more, so a few tell enough. */
const JOBS_IN_TURN = 3;
const KUBELET_STEPS = 8;

type Contenders = Readonly<Record<string, () => Promise<number>>>;

export function kubeletRace(samples: Samples, repeats: number): Promise<void> {
  const captured = chain(KUBELET_STEPS, { captures: true });
  return takeTurns(samples, repeats, {
    ...chainContenders(KUBELET_STEPS),
    captured: async () => (await workflows({ count: 1 }, captured, KUBELET_STEPS)) / KUBELET_STEPS,
  });
}

export function chainRace(samples: Samples, repeats: number): Promise<void> {
  return takeTurns(samples, repeats, chainContenders(100));
}

export function fanOutRace(samples: Samples, repeats: number): Promise<void> {
  return takeTurns(samples, repeats, {
    bare: () => barePods({ count: 1000 }),
    jobs: () => jobs({ count: 1 }, 1000),
    wakeless: () => workflows({ count: 1 }, fanOut(1000), 1000),
  });
}

export function manyRunsRace(samples: Samples, repeats: number): Promise<void> {
  return takeTurns(samples, repeats, {
    jobs: () => jobs({ count: 500 }),
    wakeless: () => workflows({ count: 500 }, oneStep(), 1),
  });
}

/** These give the time of one step. */
function chainContenders(length: number): Contenders {
  return {
    jobs: async () => (await jobs({ count: JOBS_IN_TURN, inTurn: true })) / JOBS_IN_TURN,
    bare: async () => (await barePods({ count: length, inTurn: true })) / length,
    wakeless: async () => (await workflows({ count: 1 }, chain(length), length)) / length,
  };
}

function takeTurns(samples: Samples, repeats: number, contenders: Contenders): Promise<void> {
  return withController(async () => {
    for (let round = 0; round <= repeats; round++) {
      for (const [name, contender] of Object.entries(contenders)) {
        await settle();
        const elapsedMs = await contender();
        if (round > 0) samples.add(name, elapsedMs);
      }
    }
  });
}
