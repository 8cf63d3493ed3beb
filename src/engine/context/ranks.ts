// The order of teardowns. A step that begins after another has ended may have built on it, and ranks above it. Steps
// that overlap can share a rank, and are then torn down side by side.
import type { Ledger } from "../state/ledger.ts";

export class Ranks {
  readonly #ledger: Ledger;
  #next: number | undefined;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** For a step that begins now. Most runs never ask, and are spared a look at every entry. */
  get next(): number {
    return (this.#next ??= this.#ledger
      .entries()
      .reduce(
        (next, [, each]) => (each.kind === "Teardown" && each.isConcluded ? Math.max(next, each.rank + 1) : next),
        0,
      ));
  }

  /** For a step that has ended, and for one that serves others while it lasts: a daemon, or a template of steps. */
  mayBeBuiltOn(rank: number): void {
    this.#next = Math.max(this.next, rank + 1);
  }
}
