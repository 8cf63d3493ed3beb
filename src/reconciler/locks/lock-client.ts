// Carries one engine's orders to the lock manager. A release waits until the store no longer shows the lock as held.
import type { LockOrder } from "../../engine/state/locks.ts";
import { holdingsOf } from "../../model/run/locks.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { LockSession, OnAnswer, OpenLockSession } from "../ports.ts";

export class LockClient {
  readonly #session: LockSession | undefined;
  readonly #onAnswer: OnAnswer;
  /** By holder: the revision that must be stored first. */
  readonly #releases = new Map<string, number>();

  constructor(open: OpenLockSession | undefined, run: StoredRun, onAnswer: OnAnswer) {
    this.#session = open?.(onAnswer);
    this.#onAnswer = onAnswer;
    for (const claim of holdingsOf(run)) this.#session?.hold(claim);
  }

  get holders(): readonly string[] {
    return this.#session?.holders() ?? [];
  }

  get isAwaitingStore(): boolean {
    return this.#releases.size > 0;
  }

  carryOut(orders: readonly LockOrder[], storedRevision: number): void {
    for (const order of orders) {
      if (order.type === "release") this.#releases.set(order.holder, order.afterRevision);
      else if (!this.#session)
        this.#onAnswer(order.request.holder, { type: "invalid", message: "there are no locks here" });
      else {
        this.#releases.delete(order.request.holder);
        this.#session.request(order.request);
      }
    }
    for (const [holder, revision] of this.#releases) {
      if (revision > storedRevision) continue;
      this.#releases.delete(holder);
      this.#session?.release(holder);
    }
  }

  close(): void {
    this.#session?.close();
  }
}
