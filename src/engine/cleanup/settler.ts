// The one loop that settles a run's ledger. A kind only says where an entry stands, and asks for what removes its thing.
import { shorten } from "../../model/limits.ts";
import { byReason, type Group } from "../../model/run/cleanup-report.ts";
import {
  type EntryOfKind,
  isClosed,
  type LedgerEntry,
  type LedgerKind,
  type LedgerState,
} from "../../model/run/ledger.ts";
import { isFinal } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";

export interface Plan {
  readonly state: LedgerState;
  readonly reason?: string | undefined;
  /** When to plan again, if nothing happens before then. */
  readonly wakeAt?: number | undefined;
  /** Nothing waits for this change, so it is not worth a write of its own while the run goes on. */
  readonly isRoutine?: boolean;
}

/** How long a routine change waits for another to be stored with. */
const ROUTINE_DELAY_MS = 10_000;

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
  readonly #routine = new Map<string, Plan>();
  readonly #routineTimer: WorkItem;
  #routineDueAt: number | undefined;
  #blockages: Group[] | undefined;
  #newlyBlocked: LedgerEntry[] = [];
  #settling: string | undefined;
  /** Of the run at the end of the last reconcile. */
  #revision = 0;

  constructor(state: RunState) {
    this.#state = state;
    this.#routineTimer = state.workQueue.item(() => undefined);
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

  isSettledExcept(key: string): boolean {
    return this.#woken.size === 0 && this.#unsettled.size === Number(this.#unsettled.has(key));
  }

  get blockages(): readonly Group[] {
    return (this.#blockages ??= byReason([...this.#blocked].flatMap((key) => this.#state.ledger.get(key) ?? [])));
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

  /** To be called when no work is left. It emits one Event for all that the same thing has blocked. */
  endReconcile(): void {
    const { record, workQueue } = this.#state;
    this.#routineDueAt ??= workQueue.now + ROUTINE_DELAY_MS;
    if (record.revision !== this.#revision || workQueue.now >= this.#routineDueAt) {
      for (const [key, plan] of this.#routine) this.#record(key, plan);
      this.#routine.clear();
    }
    if (this.#routine.size === 0) this.#routineDueAt = undefined;
    this.#routineTimer.wakeAt(this.#routineDueAt);
    this.#revision = record.revision;

    for (const { kind, names, reason } of byReason(this.#newlyBlocked)) {
      record.emitEvent({ type: "Warning", reason: "CleanupBlocked", message: shorten(`${kind}/${names}: ${reason}`) });
    }
    this.#newlyBlocked = [];
  }

  #settle(key: string): void {
    const { ledger, record } = this.#state;
    const wake = (): void => this.wake(key);
    this.#woken.delete(key);
    this.#routine.delete(key);
    const before = ledger.get(key);
    const kind = before && this.#kinds.get(before.kind);
    this.#settling = key;
    const plan = before && !isClosed(before) ? kind?.plan(key, before, wake) : undefined;
    this.#settling = undefined;
    const mayWait = plan?.isRoutine && before?.state === "owed" && !isFinal(record.status.phase);
    if (mayWait) this.#routine.set(key, plan);
    this.#record(key, mayWait ? undefined : plan);
    this.#setTimer(key, plan?.wakeAt);
    const entry = ledger.get(key);
    if (entry?.state === "abandoned" && kind?.abandoned?.(key, entry, wake) === false) this.#unsettled.add(key);
  }

  #record(key: string, plan: Plan | undefined): void {
    const { ledger, workQueue } = this.#state;
    const entry = ledger.get(key);
    const state = entry && (plan ?? entry).state;
    const reason = plan?.reason && shorten(plan.reason);
    if (entry && plan && (entry.state !== state || entry.reason !== reason)) {
      const changed = {
        ...entry,
        state: plan.state,
        since: entry.state === state ? entry.since : workQueue.now,
        reason,
      };
      this.#settling = key;
      ledger.set(key, changed);
      this.#settling = undefined;
      if (state === "blocked" && entry.state !== "blocked") this.#newlyBlocked.push(changed);
    }
    if (state === "blocked" || this.#blocked.has(key)) this.#blockages = undefined;
    include(this.#blocked, key, state === "blocked");
    include(this.#unsettled, key, state === "owed" || state === "blocked");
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
