// The order of teardowns. A step that begins after another has ended may have built on it, and ranks above it. Steps
// that overlap can share a rank, and are then torn down side by side.
import type { EntryOfKind } from "../../model/run/ledger.ts";
import type { Ledger } from "../state/ledger.ts";

export class Ranks {
  readonly #ledger: Ledger;
  #next: number | undefined;
  #openByAttempt: Map<string, EntryOfKind<"Teardown">> | undefined;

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

  /** For a template that a retry has reopened. It keeps its place below the steps that it has already. */
  resumed(attempt: string): Pick<EntryOfKind<"Teardown">, "rank" | "generation"> | undefined {
    this.#openByAttempt ??= new Map(this.#ledger.open("Teardown").map(([, entry]) => [entry.attempt, entry]));
    const earlier = this.#openByAttempt.get(attempt);
    return earlier && { rank: earlier.rank, generation: earlier.generation };
  }

  /** For a step that has ended, and for one that serves others while it lasts: a daemon, or a template of steps. */
  mayBeBuiltOn(rank: number): void {
    this.#next = Math.max(this.next, rank + 1);
  }
}
