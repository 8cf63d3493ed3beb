// The two ways in which a reader waits. Both end early, and quietly, once their signal is aborted.
import { pause } from "./clock.ts";
import { systemClock } from "./system-clock.ts";

export function sleep(delayMs: number, signal: AbortSignal): Promise<void> {
  return pause(systemClock, delayMs, signal);
}

/** Tells one listener that there is news. Any number of rings are heard as one. */
export class Bell {
  #hasRung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake?.();
  };

  async heard(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", this.ring);
    if (!this.#hasRung && !signal.aborted) await new Promise<void>((resolve) => (this.#wake = resolve));
    signal.removeEventListener("abort", this.ring);
    this.#hasRung = false;
  }
}
