import type { Random } from "../random.ts";
import type { World } from "../world.ts";

export interface Stage {
  readonly world: World;
  readonly random: Random;
  /** How long this incident lasts, if it is one that does. */
  readonly durationMs: number;
  /** Calls back when that time is up. */
  readonly atEnd: (mend: () => void) => void;
}

/** Returns false if there was nothing for it to happen to. */
export type Incident = (stage: Stage) => boolean | void;

export function withOne<T>(choose: (world: World) => T[], act: (target: T, stage: Stage) => void): Incident {
  return (stage) => {
    const target = stage.random.pick(choose(stage.world));
    if (target !== undefined) act(target, stage);
    return target !== undefined;
  };
}
