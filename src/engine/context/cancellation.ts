import type { Stop } from "../../model/run/verdict.ts";

/** Its `message` is for a step whose work is cut short. */
export interface Cause extends Stop {
  /** For the run, or a retry, that it ends. */
  readonly summary?: string;
}

/** For what has no pod, and so says what the run does. */
export function summaryOf({ message, summary = message, reason }: Cause): Stop {
  return { message: summary, reason };
}

/** Tells a part of the graph to stop. The first cause stands. */
export class Cancellation {
  #cause: Cause | undefined;
  readonly #listeners = new Set<(cause: Cause) => void>();

  get cause(): Cause | undefined {
    return this.#cause;
  }

  cancel(cause: Cause): void {
    if (this.#cause) return;
    this.#cause = cause;
    for (const listener of this.#listeners) listener(cause);
    this.#listeners.clear();
  }

  /** Calls `listener` on cancellation, at once if that has happened. Returns a function that stops listening. */
  listen(listener: (cause: Cause) => void): () => void {
    if (this.#cause) listener(this.#cause);
    else this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A cancellation for a part, which also follows this one until it is detached. */
  branch(): { cancellation: Cancellation; detach: () => void } {
    const cancellation = new Cancellation();
    return { cancellation, detach: this.listen((cause) => cancellation.cancel(cause)) };
  }
}
