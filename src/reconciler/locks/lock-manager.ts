// Keeps the locks that runs share. It stores nothing: each run records what it holds, and a new keeper is told that.
import { type LockAnswer, type LockClaim, type LockRequest, TURN } from "../../model/run/locks.ts";
import type { Clock } from "../../util/clock.ts";
import type { LockSession, OpenLockSession } from "../shared-ports.ts";
import type { FollowLimit } from "./limits.ts";
import type { Desk, LockOwner, Ticket } from "./lock-table.ts";
import { type Parallelism, TurnDesk } from "./parallelism-limiter.ts";
import { LockDesk } from "./semaphore-table.ts";

/** How long places are kept after a restart, so that a run which cannot be read holds up nobody for ever. */
const PLACES_KEPT_MS = 5 * 60_000;

export interface LockKeeperOptions {
  readonly clock: Pick<Clock, "after">;
  readonly followLimit: FollowLimit;
  readonly parallelism?: Parallelism;
}

type OnAnswer = Parameters<OpenLockSession>[0];

interface Account extends LockOwner {
  /** By holder. */
  readonly tickets: Map<string, Ticket>;
  onAnswer: OnAnswer | undefined;
}

export class LockKeeper {
  readonly #clock: LockKeeperOptions["clock"];
  readonly #locks: LockDesk;
  readonly #turns: TurnDesk;
  readonly #accounts = new Map<string, Account>();
  /** Those that have asked since the last round. */
  readonly #asking = new Set<Ticket>();
  readonly #answers = new WeakMap<Ticket, LockAnswer>();
  #serial = 0;
  #isOpen = false;
  #cancelRound: (() => void) | undefined;
  #cancelLapse: (() => void) | undefined;

  constructor({ clock, followLimit, parallelism = {} }: LockKeeperOptions) {
    this.#clock = clock;
    this.#locks = new LockDesk(followLimit, () => this.#serveSoon());
    this.#turns = new TurnDesk(parallelism);
  }

  /** Replaces all that is known of a run by what it has stored. Places keep the order of the lines over a restart. */
  restore(owner: LockOwner, holdings: readonly LockClaim[], places: readonly LockRequest[] = []): void {
    this.dismiss(owner);
    for (const place of places) this.#issue(this.#accountOf(owner), place, "expected");
    for (const claim of holdings) this.#issue(this.#accountOf(owner), claim, "held");
  }

  /** Nobody is admitted before this, so call it once every run has been restored. */
  open(): void {
    this.#isOpen = true;
    this.#serveSoon();
    const places = [...this.#accounts.values()].flatMap(({ tickets }) => [...tickets.values()]).filter(isPlace);
    if (places.length === 0) return;
    this.#cancelLapse = this.#clock.after(PLACES_KEPT_MS, () => places.forEach((place) => this.#void(place)));
  }

  /** A run has one session at a time: a new one closes the last. */
  sessionsOf(owner: LockOwner): OpenLockSession {
    return (onAnswer) => this.#openSession(this.#accountOf(owner), onAnswer);
  }

  /** Gives up all that a run holds or waits for. */
  dismiss({ uid }: LockOwner): void {
    const account = this.#accounts.get(uid);
    if (!account) return;
    account.onAnswer = undefined;
    for (const ticket of account.tickets.values()) this.#void(ticket);
    this.#accounts.delete(uid);
  }

  stop(): void {
    this.#isOpen = false;
    this.#cancelRound?.();
    this.#cancelLapse?.();
    this.#locks.stop();
  }

  #openSession(account: Account, listener: OnAnswer): LockSession {
    const withdraw = (): void => {
      for (const ticket of account.tickets.values()) if (ticket.state === "waiting") this.#void(ticket);
    };
    withdraw();
    const onAnswer: OnAnswer = (account.onAnswer = (holder, answer) => listener(holder, answer));
    const isCurrent = (): boolean => account.onAnswer === onAnswer;
    return {
      hold: (claim) => {
        if (isCurrent()) this.#issue(account, claim, "held");
      },
      request: (request) => {
        if (isCurrent()) this.#request(account, request);
      },
      release: (holder) => {
        if (isCurrent()) this.#void(account.tickets.get(holder));
      },
      holders: () => [...account.tickets.keys()],
      close: () => {
        if (!isCurrent()) return;
        account.onAnswer = undefined;
        withdraw();
      },
    };
  }

  #request(account: Account, request: LockRequest): void {
    const known = account.tickets.get(request.holder);
    const isHeld = known?.state === "held" && request.locks.every((lock) => known.locks.includes(lock));
    const isRepeated = known?.state === "waiting" && termsOf(known) === termsOf(request);
    const state = request.locks.length === 0 ? "held" : "waiting";
    this.#asking.add(isHeld || isRepeated ? known : this.#issue(account, request, state));
    this.#serveSoon();
  }

  #issue(account: Account, claim: LockClaim & Partial<LockRequest>, state: Ticket["state"]): Ticket {
    const { holder, priority = 0, createdAt = 0 } = claim;
    const former = account.tickets.get(holder);
    this.#void(former);
    const serial = former?.serial ?? this.#serial++;
    const locks = [...new Set(claim.locks)];
    const ticket = { owner: account, runName: account.name, holder, locks, priority, createdAt, serial, state };
    account.tickets.set(holder, ticket);
    this.#deskOf(ticket).add(ticket);
    this.#serveSoon();
    return ticket;
  }

  #void(ticket: Ticket | undefined): void {
    const account = ticket && this.#accounts.get(ticket.owner.uid);
    if (!ticket || account?.tickets.get(ticket.holder) !== ticket) return;
    account.tickets.delete(ticket.holder);
    this.#asking.delete(ticket);
    this.#deskOf(ticket).remove(ticket);
    this.#serveSoon();
  }

  /** Requests that arrive together are ranked together. */
  #serveSoon(): void {
    if (this.#isOpen) this.#cancelRound ??= this.#clock.after(0, () => this.#serve());
  }

  #serve(): void {
    this.#cancelRound = undefined;
    const news = new Map<Ticket, LockAnswer>();
    const tell = (ticket: Ticket, answer: LockAnswer): void => void news.set(ticket, answer);
    this.#locks.serve(tell);
    this.#turns.serve(tell);
    const asking = new Set(this.#asking);
    this.#asking.clear();
    for (const ticket of asking) {
      const answer = ticket.state === "held" ? { type: "granted" as const } : this.#deskOf(ticket).explain(ticket);
      if (answer) tell(ticket, answer);
    }
    for (const [ticket, answer] of news) this.#deliver(ticket, answer, asking.has(ticket));
  }

  #deliver(ticket: Ticket, answer: LockAnswer, wasAsked: boolean): void {
    const account = this.#accounts.get(ticket.owner.uid);
    if (account?.tickets.get(ticket.holder) !== ticket) return;
    const last = this.#answers.get(ticket);
    // A run writes down what it is told, so the free count alone is never news.
    const isOld =
      last?.type === "waiting" && answer.type === "waiting" && last.lock === answer.lock && last.limit === answer.limit;
    if (isOld && !wasAsked) return;
    if (!isOld) this.#answers.set(ticket, answer);
    if (answer.type === "invalid") this.#void(ticket);
    account.onAnswer?.(ticket.holder, isOld ? last : answer);
  }

  #accountOf({ uid, namespace, name }: LockOwner): Account {
    const account = this.#accounts.get(uid) ?? { uid, namespace, name, tickets: new Map(), onAnswer: undefined };
    this.#accounts.set(uid, account);
    return account;
  }

  #deskOf({ locks }: Ticket): Desk {
    return locks[0] === TURN ? this.#turns : this.#locks;
  }
}

function isPlace({ state }: Ticket): boolean {
  return state === "expected";
}

function termsOf({ locks, priority }: LockRequest): string {
  return JSON.stringify([priority, ...new Set(locks)]);
}
