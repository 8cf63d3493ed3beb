import type { Random, Range } from "../random.ts";
import type { VirtualTime } from "../virtual-time.ts";
import type { Registry } from "./api/registry.ts";
import type { Change, Store } from "./api/store.ts";

/** What each of the cluster's own components works with. They are never cut off from the store. */
export interface ClusterContext {
  readonly store: Store;
  readonly registry: Registry;
  readonly time: VirtualTime;
  readonly random: Random;
}

const REACTION_MS: Range = [5, 2000];

/** Runs `sweep` a moment after any change that concerns it. */
export function sweepAfter(context: ClusterContext, concerns: (change: Change) => boolean, sweep: () => void): void {
  let scheduled = false;
  context.store.subscribe((change) => {
    if (scheduled || !concerns(change)) return;
    scheduled = true;
    context.time.after(context.random.magnitude(REACTION_MS), () => {
      scheduled = false;
      sweep();
    });
  });
}
