// Whose turn it is among the teardowns that are due: those of the highest rank, side by side.
import type { TeardownEntry } from "./due.ts";

export class Turns {
  readonly #wake: (key: string) => void;
  readonly #rankOf = new Map<string, number>();
  readonly #byRank = new Map<number, Set<string>>();
  readonly #underWay = new Map<string, number>();
  /** The names of those that have failed. */
  readonly #failing = new Map<string, string>();
  #highest = -Infinity;

  constructor(wake: (key: string) => void) {
    this.#wake = wake;
  }

  get isEmpty(): boolean {
    return this.#rankOf.size === 0;
  }

  /** The name of a teardown that holds up all of a lower rank, for as long as it fails. */
  obstacleTo(rank: number): string | undefined {
    const [first] = this.#failing;
    return first && (this.#rankOf.get(first[0]) ?? rank) > rank ? first[1] : undefined;
  }

  /** What a try makes is torn down in turn, and ranks above it, but only once that try is over. */
  isTurnOf(rank: number): boolean {
    const [busyRank = rank] = this.#underWay.values();
    return rank === this.#highest && rank === busyRank;
  }

  /** Takes in the latest version of an entry. Undefined is one that is closed, or not due. */
  note(key: string, entry: TeardownEntry | undefined): void {
    const [obstacle] = this.#failing.keys();
    const [highest, wasBusy] = [this.#highest, this.#underWay.size > 0];
    if (entry) this.#add(key, entry.rank);
    else this.#drop(key);
    if (entry?.run && entry.run.retryAt === undefined) this.#underWay.set(key, entry.rank);
    else this.#underWay.delete(key);
    if (entry?.run?.failure === undefined) this.#failing.delete(key);
    else this.#failing.set(key, entry.name);

    const hasMovedOn = highest !== this.#highest || (wasBusy && this.#underWay.size === 0);
    const [newObstacle] = this.#failing.keys();
    const concerned = newObstacle === obstacle ? hasMovedOn && this.#byRank.get(this.#highest) : this.#rankOf.keys();
    for (const other of concerned || []) this.#wake(other);
  }

  #add(key: string, rank: number): void {
    this.#rankOf.set(key, rank);
    this.#byRank.set(rank, (this.#byRank.get(rank) ?? new Set<string>()).add(key));
    this.#highest = Math.max(this.#highest, rank);
  }

  #drop(key: string): void {
    const rank = this.#rankOf.get(key);
    if (rank === undefined) return;
    this.#rankOf.delete(key);
    const keys = this.#byRank.get(rank);
    if (keys?.delete(key) && keys.size === 0) this.#byRank.delete(rank);
    if (this.isEmpty) this.#highest = -Infinity;
    else while (!this.#byRank.has(this.#highest)) this.#highest--;
  }
}
