// Whose turn it is among the teardowns that are due: those of the highest rank, side by side.
import type { TeardownEntry } from "./due.ts";

/**
 * To show that a failure holds others up rewrites each of their entries twice. So a first failure is shown to no more
 * than this many, and each further one to twice as many.
 */
const FIRST_HELD_UP = 100;

export class Turns {
  readonly #wake: (key: string) => void;
  readonly #rankOf = new Map<string, number>();
  readonly #byRank = new Map<number, Set<string>>();
  readonly #underWay = new Map<string, number>();
  readonly #failing = new Map<string, TeardownEntry>();
  #highest = -Infinity;

  constructor(wake: (key: string) => void) {
    this.#wake = wake;
  }

  get isEmpty(): boolean {
    return this.#rankOf.size === 0;
  }

  /** The keys of those that have a try under way. */
  get underWay(): string[] {
    return [...this.#underWay.keys()];
  }

  /** The name of a teardown that holds up all of a lower rank, for as long as it fails. */
  obstacleTo(rank: number): string | undefined {
    const obstacle = this.#obstacle;
    return obstacle && obstacle.rank > rank ? obstacle.name : undefined;
  }

  isTurnOf(rank: number): boolean {
    return rank === this.#turn;
  }

  /** Takes in the latest version of an entry. Undefined is one that is closed, or not due. */
  note(key: string, entry: TeardownEntry | undefined): void {
    const [formerTurn, former] = [this.#turn, this.#obstacle];
    if (entry) this.#add(key, entry.rank);
    else this.#drop(key);
    if (entry?.run && entry.run.retryAt === undefined) this.#underWay.set(key, entry.rank);
    else this.#underWay.delete(key);
    if (entry?.run?.failure === undefined) this.#failing.delete(key);
    else this.#failing.set(key, entry);

    const [turn, obstacle] = [this.#turn, this.#obstacle];
    if (turn !== undefined && turn !== formerTurn) this.#wakeRank(turn);
    if (obstacle?.name === former?.name && obstacle?.rank === former?.rank) return;
    const above = Math.max(obstacle?.rank ?? 0, former?.rank ?? 0);
    for (const rank of this.#byRank.keys()) if (rank < above) this.#wakeRank(rank);
  }

  /** What a try makes is torn down in turn, and ranks above it, but only once that try is over. */
  get #turn(): number | undefined {
    const [busyRank = this.#highest] = this.#underWay.values();
    return busyRank === this.#highest ? busyRank : undefined;
  }

  get #obstacle(): TeardownEntry | undefined {
    const [first] = this.#failing.values();
    if (!first?.run) return undefined;
    const failures = first.run.retryAt === undefined ? first.run.index : first.run.index + 1;
    const heldUp = this.#rankOf.size - (this.#byRank.get(first.rank)?.size ?? 0);
    return heldUp <= FIRST_HELD_UP * 2 ** (failures - 1) ? first : undefined;
  }

  #wakeRank(rank: number): void {
    for (const key of this.#byRank.get(rank) ?? []) this.#wake(key);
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
