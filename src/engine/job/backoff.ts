// The wait after a failed pod. Ignored failures lengthen it too.
import { backoffMessage } from "../../model/run/messages.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";

const FIRST_WAIT_MS = 10_000;
const LONGEST_WAIT_MS = 600_000;

export interface Wait {
  readonly until: number;
  readonly message: string;
}

/** The wait after `failures` in a row, of which `last` is the latest. */
export function waitAfter(failures: number, last: NodeStatus): Wait {
  const waitMs = Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_WAIT_MS);
  return {
    until: (timeOf(last.finishedAt) ?? 0) + waitMs,
    message: `${backoffMessage(waitMs)} after ${last.displayName} failed`,
  };
}

/** An ended attempt, and its rank in the order of starting. */
interface Ranked {
  readonly node: NodeStatus;
  readonly rank: number;
}

/** Several ends can be seen at once, and then have the same time. */
function endedAfter(one: Ranked, other: Ranked | undefined): boolean {
  if (!other) return true;
  const laterByMs = (timeOf(one.node.finishedAt) ?? 0) - (timeOf(other.node.finishedAt) ?? 0);
  return (laterByMs || one.rank - other.rank) > 0;
}

/** The failures since the last success. They may be added in any order, so a replay comes to the same. */
export class FailureStreak {
  #lastSuccess: Ranked | undefined;
  #lastFailure: Ranked | undefined;
  #failures: Ranked[] = [];

  get wait(): Wait | undefined {
    return this.#lastFailure && this.#failures.length > 0
      ? waitAfter(this.#failures.length, this.#lastFailure.node)
      : undefined;
  }

  succeeded(attempt: Ranked): void {
    if (!endedAfter(attempt, this.#lastSuccess)) return;
    this.#lastSuccess = attempt;
    this.#failures = this.#failures.filter((failure) => endedAfter(failure, attempt));
  }

  failed(attempt: Ranked): void {
    if (endedAfter(attempt, this.#lastFailure)) this.#lastFailure = attempt;
    if (endedAfter(attempt, this.#lastSuccess)) this.#failures.push(attempt);
  }
}
