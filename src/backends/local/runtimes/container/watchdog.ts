// Tells an engine that has stopped answering from a step or a pull that just takes long.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../../util/errors.ts";

export class Watchdog {
  /** Called once for each silence. */
  onSilence: (why: string) => void = () => undefined;
  readonly #ask: (abort: AbortSignal) => Promise<unknown>;
  readonly #intervalMs: number;
  #waits = 0;
  #idle = new AbortController();
  #isSilent = false;

  /** `ask` rejects unless the engine answers a simple question. */
  constructor(ask: (abort: AbortSignal) => Promise<unknown>, intervalMs: number) {
    this.#ask = ask;
    this.#intervalMs = intervalMs;
  }

  /** The engine is asked only while something waits for it. Call the result when the wait is over. */
  beginWait(): () => void {
    this.#waits += 1;
    if (this.#waits === 1) void this.#watch((this.#idle = new AbortController()).signal);
    return () => {
      this.#waits -= 1;
      if (this.#waits === 0) this.#idle.abort();
    };
  }

  async #watch(idle: AbortSignal): Promise<void> {
    while (!idle.aborted) {
      try {
        await sleep(this.#intervalMs, undefined, { signal: idle, ref: false });
        await this.#ask(idle);
        this.#isSilent = false;
      } catch (error) {
        if (idle.aborted) return;
        if (!this.#isSilent) this.onSilence(messageOf(error));
        this.#isSilent = true;
      }
    }
  }
}
