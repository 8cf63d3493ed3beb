// The order of teardowns. A step that begins after another has ended may have built on it, and ranks above it. Steps
// that overlap can share a rank, and are then torn down side by side.
import type { EntryOfKind } from "../../model/run/ledger.ts";
import { isFinal } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";

export class Ranks {
  readonly #state: RunState;
  #next: number | undefined;
  #openByAttempt: Map<string, EntryOfKind<"Teardown">> | undefined;

  constructor(state: RunState) {
    this.#state = state;
  }

  /** For a step that begins now. Most runs never ask, and are spared a look at every entry. */
  get next(): number {
    const { ledger, nodes } = this.#state;
    // A run that breaks down ends its nodes from outside the graph, which concludes no entry.
    const isOver = ({ isConcluded, attempt }: EntryOfKind<"Teardown">): boolean =>
      isConcluded ?? isFinal(nodes.named(attempt)?.phase);
    return (this.#next ??= ledger
      .entries()
      .reduce(
        (next, [, each]) => (each.kind === "Teardown" && isOver(each) ? Math.max(next, each.rank + 1) : next),
        0,
      ));
  }

  /** For a template that a retry has reopened. It keeps its place below the steps that it has already. */
  resumed(attempt: string): Pick<EntryOfKind<"Teardown">, "rank" | "generation"> | undefined {
    this.#openByAttempt ??= new Map(this.#state.ledger.open("Teardown").map(([, entry]) => [entry.attempt, entry]));
    const earlier = this.#openByAttempt.get(attempt);
    return earlier && { rank: earlier.rank, generation: earlier.generation };
  }

  /** For a step that has ended, and for one that serves others while it lasts: a daemon, or a template of steps. */
  mayBeBuiltOn(rank: number): void {
    this.#next = Math.max(this.next, rank + 1);
  }
}
