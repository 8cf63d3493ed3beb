// The world outside the cluster, where steps make things that only a teardown removes.
import type { PodRecord, Process } from "./ledger.ts";
import type { Effect } from "./program.ts";

/** Each making is a thing of its own. The attempts of a step may share a name. */
export interface Thing {
  readonly name: string;
  /** The number of the process that made it. */
  readonly id: number;
  readonly maker: PodRecord;
  isGone: boolean;
}

export class Outside {
  /** All that have ever been made, in that order. */
  readonly things: Thing[] = [];
  refusesRemovals = false;
  /** The obstacles that a person has cleared away. */
  readonly cleared = new Set<string>();
  onMade: ((thing: Thing) => void) | undefined;
  /** Hears of a removal that found something, once that is gone. */
  onRemoved: ((things: Thing[], remover: PodRecord, effect: Effect) => void) | undefined;

  /** The names of the things that exist. */
  get names(): string[] {
    return this.things.flatMap(({ name, isGone }) => (isGone ? [] : name));
  }

  /** Says whether it went through. */
  apply(effect: Effect, record: PodRecord, { pid }: Process): boolean {
    const { verb, name, id } = effect;
    if (verb === "stuck") return this.cleared.has(name);
    if (verb === "make") {
      const thing = { name, id: pid, maker: record, isGone: false };
      this.things.push(thing);
      this.onMade?.(thing);
      return true;
    }
    if (this.refusesRemovals) return false;
    const found = this.things.filter((thing) => !thing.isGone && thing.name === name && (id ?? thing.id) === thing.id);
    for (const thing of found) thing.isGone = true;
    if (found.length > 0) this.onRemoved?.(found, record, effect);
    return true;
  }
}
