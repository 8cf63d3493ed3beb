// The one loop that settles a run's ledger. A kind only says where an entry stands, and asks for what removes its thing.
import { shorten } from "../../model/limits.ts";
import { byReason } from "../../model/run/cleanup-report.ts";
import {
  type EntryOfKind,
  isClosed,
  type LedgerEntry,
  type LedgerKind,
  type LedgerState,
} from "../../model/run/ledger.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";

export interface Plan {
  readonly state: LedgerState;
  readonly reason?: string | undefined;
  /** When to plan again, if nothing happens before then. */
  readonly wakeAt?: number | undefined;
}

export const OWED: Plan = { state: "owed" };
export const GONE: Plan = { state: "gone" };

/** Both operations are idempotent, and work from stored state. `wake` has the entry looked at again. */
export interface Kind<Name extends LedgerKind> {
  /**
   * For an open entry: in a new engine, when the run ends, and when the entry changes or is woken. It may change the
   * fields of its own kind through the ledger.
   */
  plan(key: string, entry: EntryOfKind<Name>, wake: () => void): Plan;
  /** Takes the place of `plan` once the entry is abandoned. Says whether it has let go of all that it held. */
  abandoned?(key: string, entry: EntryOfKind<Name>, wake: () => void): boolean;
}

export class Settler {
  readonly #state: RunState;
  readonly #kinds = new Map<LedgerKind, Kind<LedgerKind>>();
  /** Sets, and no work item for each entry, since a run may have a hundred thousand. */
  readonly #woken = new Set<string>();
  readonly #unsettled = new Set<string>();
  readonly #blocked = new Set<string>();
  readonly #timers = new Map<string, WorkItem>();
  #newlyBlocked: LedgerEntry[] = [];
  #settling: string | undefined;

  constructor(state: RunState) {
    this.#state = state;
    state.ledger.watch((key) => key !== this.#settling && this.wake(key));
    for (const [key, entry] of state.ledger.entries()) if (entry.state !== "gone") this.wake(key);
  }

  /** An entry of a kind that nobody has added stays as it is. */
  add<Name extends LedgerKind>(name: Name, kind: Kind<Name>): void {
    this.#kinds.set(name, kind);
  }

  /** Whether nothing is owed or blocked. */
  get isSettled(): boolean {
    return this.#unsettled.size + this.#woken.size === 0;
  }

  get blocked(): LedgerEntry[] {
    return Array.from(this.#blocked).flatMap((key) => this.#state.ledger.get(key) ?? []);
  }

  /** The first few entries that are owed or blocked, and how many there are. */
  unsettled(max: number): { first: LedgerEntry[]; count: number } {
    const first: LedgerEntry[] = [];
    for (const key of this.#unsettled) {
      const entry = this.#state.ledger.get(key);
      if (entry && first.push(entry) === max) break;
    }
    return { first, count: this.#unsettled.size };
  }

  wake(key: string): void {
    if (this.#woken.has(key)) return;
    this.#woken.add(key);
    this.#state.workQueue.defer(() => this.#settle(key), "cleanup");
  }

  wakeAll(): void {
    for (const key of this.#state.ledger.openKeys()) this.wake(key);
  }

  /** One Event for all that the same thing has blocked since the last call. */
  announceBlockages(): void {
    for (const { kind, names, reason } of byReason(this.#newlyBlocked)) {
      const message = shorten(`${kind}/${names}: ${reason}`);
      this.#state.record.emitEvent({ type: "Warning", reason: "CleanupBlocked", message });
    }
    this.#newlyBlocked = [];
  }

  #settle(key: string): void {
    const { ledger } = this.#state;
    const wake = (): void => this.wake(key);
    this.#woken.delete(key);
    this.#settling = key;
    const before = ledger.get(key);
    const kind = before && this.#kinds.get(before.kind);
    const plan = before && !isClosed(before) ? kind?.plan(key, before, wake) : undefined;
    if (plan) this.#record(key, plan);
    const entry = ledger.get(key);
    const isHeld = entry?.state === "abandoned" && kind?.abandoned?.(key, entry, wake) === false;
    this.#settling = undefined;

    include(this.#blocked, key, entry?.state === "blocked");
    include(this.#unsettled, key, isHeld || entry?.state === "owed" || entry?.state === "blocked");
    this.#setTimer(key, plan?.wakeAt);
  }

  #record(key: string, plan: Plan): void {
    const { ledger, workQueue } = this.#state;
    const entry = ledger.get(key);
    const { state } = plan;
    const reason = plan.reason && shorten(plan.reason);
    if (!entry || (entry.state === state && entry.reason === reason)) return;
    const changed = { ...entry, state, since: entry.state === state ? entry.since : workQueue.now, reason };
    ledger.set(key, changed);
    if (state === "blocked" && entry.state !== "blocked") this.#newlyBlocked.push(changed);
  }

  #setTimer(key: string, at: number | undefined): void {
    const timer = this.#timers.get(key);
    if (at === undefined || at === Infinity) {
      timer?.wakeAt(undefined);
      this.#timers.delete(key);
    } else if (timer) timer.wakeAt(at);
    else {
      const created = this.#state.workQueue.item(() => this.wake(key), "cleanup");
      this.#timers.set(key, created);
      created.wakeAt(at);
    }
  }
}

function include(keys: Set<string>, key: string, isIncluded: boolean): void {
  if (isIncluded) keys.add(key);
  else keys.delete(key);
}
