// The limits on how many runs go at once. Each namespace has its own line, so a full one holds up no other.
import { type LockAnswer, TURN } from "../../model/run/locks.ts";
import type { Desk, Tell, Ticket } from "./lock-table.ts";
import { Line, precedes } from "./wait-queue.ts";

/** Unset is no limit. */
export interface Parallelism {
  readonly total?: number | undefined;
  readonly perNamespace?: number | undefined;
}

interface Tenant {
  running: number;
  readonly line: Line<Ticket>;
}

export class TurnDesk implements Desk {
  readonly #total: number;
  readonly #perNamespace: number;
  readonly #tenants = new Map<string, Tenant>();
  /** Those with a waiter and with room for it. */
  readonly #eligible = new Set<Tenant>();
  #running = 0;

  constructor({ total = Infinity, perNamespace = Infinity }: Parallelism) {
    this.#total = total;
    this.#perNamespace = perNamespace;
  }

  add(ticket: Ticket): void {
    this.#change(ticket, 1);
  }

  remove(ticket: Ticket): void {
    this.#change(ticket, -1);
  }

  serve(tell: Tell): void {
    while (this.#running < this.#total) {
      let next: Ticket | undefined;
      for (const { line } of this.#eligible) if (line.first && (!next || precedes(line.first, next))) next = line.first;
      if (next?.state !== "waiting") return;
      this.remove(next);
      next.state = "held";
      this.add(next);
      tell(next, { type: "granted" });
    }
  }

  explain({ owner }: Ticket): LockAnswer {
    const inNamespace = this.#tenants.get(owner.namespace)?.running ?? 0;
    const isLocal = inNamespace >= this.#perNamespace || this.#total === Infinity;
    const [limit, running] = isLocal ? [this.#perNamespace, inNamespace] : [this.#total, this.#running];
    return { type: "waiting", lock: TURN, free: Math.max(limit - running, 0), limit };
  }

  #change(ticket: Ticket, by: 1 | -1): void {
    const { namespace } = ticket.owner;
    const tenant = this.#tenants.get(namespace) ?? { running: 0, line: new Line<Ticket>() };
    if (ticket.state === "held") {
      tenant.running += by;
      this.#running += by;
    } else if (by > 0) tenant.line.add(ticket);
    else tenant.line.remove(ticket);

    if (tenant.line.first && tenant.running < this.#perNamespace) this.#eligible.add(tenant);
    else this.#eligible.delete(tenant);
    if (tenant.line.first || tenant.running > 0) this.#tenants.set(namespace, tenant);
    else this.#tenants.delete(namespace);
  }
}
