// Why a run must end without finishing its graph. That outlasts the engine which it arose in, until the run is retried.
import type { EngineInput } from "../engine/engine.ts";
import { RunLimitError } from "../model/errors.ts";
import { isFinal } from "../model/run/stored-run.ts";
import type { Stop } from "../model/run/verdict.ts";
import { messageOf } from "../util/errors.ts";
import type { LoadedRun } from "./ports.ts";

type Orders = Pick<EngineInput, "abandonment" | "breakdown" | "brokenTries">;

export class ForcedEnding {
  #breakdown: string | undefined;
  /** For the next engine only. */
  #brokenTries: Orders["brokenTries"];
  #abandonment: Stop | undefined;
  #lastRequestId: string | undefined;
  /** How often the run had been retried, as the last engine had it. */
  #retries = Infinity;

  get isDue(): boolean {
    return (this.#breakdown ?? this.#abandonment) !== undefined;
  }

  /** The first reason stands. */
  abandon(stop: Stop): void {
    this.#abandonment ??= stop;
  }

  /** An engine has thrown, while it was at work on the teardowns with these keys. */
  noteError(error: unknown, keys: string[]): void {
    const subject = keys.length > 0 ? "teardown" : "run";
    const cause = error instanceof RunLimitError ? `the ${subject} is over a limit` : "internal error";
    const message = `${cause}: ${messageOf(error)}`;
    if (keys.length > 0) this.#brokenTries = { keys, message };
    // The first time, the exit handler still gets its chance.
    else if (this.#breakdown === undefined) this.#breakdown = message;
    else this.abandon({ message: [...new Set([this.#breakdown, message])].join("; then ") });
  }

  /** For the engine that is about to be made from this run. */
  takeOrders(loaded: LoadedRun | undefined): Orders {
    // A run that is retried by hand must not be ended for the same old reason. The retry can come before the cleanup is
    // done, or have been applied by another controller.
    const requestId = loaded?.requests?.at(-1)?.id ?? this.#lastRequestId;
    const { phase, retries = 0 } = loaded?.run.status ?? {};
    if ((requestId !== this.#lastRequestId && isFinal(phase)) || retries > this.#retries)
      this.#abandonment = this.#breakdown = undefined;
    this.#lastRequestId = requestId;
    this.#retries = retries;
    const brokenTries = this.#brokenTries;
    this.#brokenTries = undefined;
    return { abandonment: this.#abandonment, breakdown: this.#breakdown, brokenTries };
  }

  /** That engine may have applied a retry itself. */
  noteRetries(retries: number | undefined): void {
    this.#retries = retries ?? this.#retries;
  }
}
