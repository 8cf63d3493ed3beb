// A process that runs the seeds that its parent sends, and answers with what came of each.
import { setImmediate } from "node:timers/promises";
import type { Exemption } from "./checks/exemptions.ts";
import { simulate } from "./simulate.ts";

export interface Order {
  readonly seed: number;
  readonly trace: boolean;
}

export interface Outcome {
  readonly counts: [string, number][];
  readonly exemptions: Exemption[];
  readonly violations: string[];
}

const rejections: string[] = [];
process.on("unhandledRejection", (reason) => {
  rejections.push(`no internal error: unhandled rejection: ${reason instanceof Error ? reason.stack : String(reason)}`);
});

async function outcomeOf({ seed, trace }: Order): Promise<Outcome> {
  const { counts, exemptions, violations } = await simulate(seed, trace ? console.log : undefined);
  // Node reports unhandled rejections only when its event loop turns, which it never does within a seed.
  await setImmediate();
  return { counts: [...counts], exemptions: [...exemptions], violations: [...violations, ...rejections.splice(0)] };
}

process.on("message", (order: Order) => {
  outcomeOf(order).then(
    (outcome) => process.send?.(outcome),
    (error: unknown) => {
      console.error(error);
      process.exit(1);
    },
  );
});
