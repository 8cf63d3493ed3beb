// The locks that one run holds or waits for. It records them in its status, from which a keeper can be rebuilt.
import type { RunRecord } from "../status/record.ts";
import type { RunStatus } from "../status/stored-run.ts";
import { holdingsOf, type LockAnswer, type LockClaim, type LockRequest, TURN } from "./claims.ts";

export type LockOrder =
  | { readonly type: "request"; readonly request: LockRequest }
  /** Until this revision is stored, a restart would count the lock as held. */
  | { readonly type: "release"; readonly holder: string; readonly afterRevision: number };

interface Entry extends LockClaim {
  /** `inherited` is held since before this engine, and released unless the replay claims it. */
  state: "inherited" | "held" | "waiting";
  onAnswer?: (answer: LockAnswer) => void;
}

export class Locks {
  readonly #record: RunRecord;
  readonly #entries = new Map<string, Entry>();
  #requests: LockRequest[] = [];
  #released: string[];
  #hasChanged = true;

  /** `known` are the holders that the keeper knows of, which may be more than were stored. */
  constructor(record: RunRecord, known: readonly string[]) {
    this.#record = record;
    for (const claim of holdingsOf(record.run)) this.#entries.set(claim.holder, { ...claim, state: "inherited" });
    this.#released = known.filter((holder) => !this.#entries.has(holder));
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** Claims what this holder has by the stored run, and says whether it has anything. */
  resume(holder: string): boolean {
    const entry = this.#entries.get(holder);
    if (entry?.state === "inherited") entry.state = "held";
    return entry?.state === "held";
  }

  request(request: LockRequest, onAnswer: (answer: LockAnswer) => void): void {
    const { holder, locks } = request;
    this.#entries.set(holder, { holder, locks, state: "waiting", onAnswer });
    this.#requests.push(request);
    this.#hasChanged = true;
  }

  answered(holder: string, answer: LockAnswer): void {
    const entry = this.#entries.get(holder);
    if (entry?.state !== "waiting") return;
    if (answer.type === "granted") {
      entry.state = "held";
      this.#hasChanged = true;
    }
    entry.onAnswer?.(answer);
  }

  release(holder: string): void {
    if (!this.#entries.delete(holder)) return;
    this.#released.push(holder);
    this.#hasChanged = true;
  }

  releaseAll(): void {
    for (const holder of this.#entries.keys()) this.release(holder);
  }

  releaseUnclaimed(): void {
    for (const { holder, state } of this.#entries.values()) if (state === "inherited") this.release(holder);
  }

  /** Ends a pass. */
  takeOrders(): LockOrder[] {
    this.updateStatus();
    const { revision: afterRevision } = this.#record;
    const requests = this.#requests.filter(({ holder }) => this.#entries.has(holder));
    const released = this.#released.filter((holder) => !this.#entries.has(holder));
    this.#requests = [];
    this.#released = [];
    return [
      ...released.map((holder): LockOrder => ({ type: "release", holder, afterRevision })),
      ...requests.map((request): LockOrder => ({ type: "request", request })),
    ];
  }

  /** Precedes a pass, so that nothing which rests on a grant is stored without it. */
  updateStatus(): void {
    if (!this.#hasChanged) return;
    this.#hasChanged = false;
    const entries = [...this.#entries.values()].filter(({ holder }) => holder !== TURN);
    const synchronization = entries.length > 0 ? describe(entries) : undefined;
    const shown = this.#record.status.synchronization;
    if (outline(synchronization) !== outline(shown)) this.#record.update({ synchronization });
  }
}

type Synchronization = NonNullable<RunStatus["synchronization"]>;

function describe(entries: readonly Entry[]): Synchronization {
  const result: Synchronization = {};
  for (const { holder, locks, state } of entries) {
    const side = state === "waiting" ? "waiting" : "holding";
    for (const lock of locks) {
      if (lock.split("/")[1] === "Mutex") {
        ((result.mutex ??= {})[side] ??= []).push({ mutex: lock, holder });
        continue;
      }
      const list = ((result.semaphore ??= {})[side] ??= []);
      const holders = list.find(({ semaphore }) => semaphore === lock)?.holders;
      if (holders) holders.push(holder);
      else list.push({ semaphore: lock, holders: [holder] });
    }
  }
  return result;
}

/** The same for the same content, in whatever order a replay or the API server has put it. */
function outline({ mutex, semaphore }: Synchronization = {}): string {
  const lines = (["holding", "waiting"] as const).flatMap((side) => [
    ...(mutex?.[side] ?? []).map((entry) => `${side} ${entry.mutex} ${entry.holder}`),
    ...(semaphore?.[side] ?? []).flatMap((entry) =>
      (entry.holders ?? []).map((who) => `${side} ${entry.semaphore} ${who}`),
    ),
  ]);
  return lines.toSorted().join("\n");
}
