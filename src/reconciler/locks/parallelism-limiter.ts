// The limits on how many runs go at once. Each namespace has its own queue, so a full one holds up no other.
import { type LockAnswer, PARALLELISM_LOCK } from "../../model/run/locks.ts";
import { Heap } from "../../util/heap.ts";
import { type LockEntry, type LockTable, type Notify, precedes } from "./lock-table.ts";

/** Unset is no limit. */
export interface Parallelism {
  readonly total?: number | undefined;
  readonly perNamespace?: number | undefined;
}

interface Tenant {
  running: number;
  readonly queue: Heap<LockEntry>;
}

export class ParallelismLimiter implements LockTable {
  readonly #total: number;
  readonly #perNamespace: number;
  /** These take the place of `perNamespace`. */
  readonly #ownLimits = new Map<string, number>();
  readonly #tenants = new Map<string, Tenant>();
  /** Those with a waiter and with room for it. */
  readonly #eligible = new Set<Tenant>();
  #running = 0;

  constructor({ total = Infinity, perNamespace = Infinity }: Parallelism) {
    this.#total = total;
    this.#perNamespace = perNamespace;
  }

  appliesTo(namespace: string): boolean {
    return Math.min(this.#total, this.#limitOf(namespace)) < Infinity;
  }

  setLimit(namespace: string, limit: number | undefined): void {
    if (limit === undefined) this.#ownLimits.delete(namespace);
    else this.#ownLimits.set(namespace, limit);
    const tenant = this.#tenants.get(namespace);
    if (tenant) this.#review(namespace, tenant);
  }

  add(entry: LockEntry): void {
    this.#change(entry, 1);
  }

  remove(entry: LockEntry): void {
    this.#change(entry, -1);
  }

  serve(notify: Notify): void {
    while (this.#running < this.#total) {
      let next: LockEntry | undefined;
      for (const { queue } of this.#eligible)
        if (queue.first && (!next || precedes(queue.first, next))) next = queue.first;
      if (next?.state !== "waiting") return;
      this.remove(next);
      next.state = "held";
      this.add(next);
      notify(next, { type: "granted" });
    }
  }

  explain({ owner }: LockEntry): LockAnswer {
    const inNamespace = this.#tenants.get(owner.namespace)?.running ?? 0;
    const localLimit = this.#limitOf(owner.namespace);
    const isLocal = inNamespace >= localLimit || this.#total === Infinity;
    const [limit, running] = isLocal ? [localLimit, inNamespace] : [this.#total, this.#running];
    return { type: "waiting", lock: PARALLELISM_LOCK, free: Math.max(limit - running, 0), limit };
  }

  #change(entry: LockEntry, by: 1 | -1): void {
    const { namespace } = entry.owner;
    const tenant = this.#tenants.get(namespace) ?? { running: 0, queue: new Heap<LockEntry>(precedes) };
    if (entry.state === "held") {
      tenant.running += by;
      this.#running += by;
    } else if (by > 0) tenant.queue.add(entry);
    else tenant.queue.remove(entry);
    this.#review(namespace, tenant);
  }

  #limitOf(namespace: string): number {
    return this.#ownLimits.get(namespace) ?? this.#perNamespace;
  }

  #review(namespace: string, tenant: Tenant): void {
    if (tenant.queue.first && tenant.running < this.#limitOf(namespace)) this.#eligible.add(tenant);
    else this.#eligible.delete(tenant);
    if (tenant.queue.first || tenant.running > 0) this.#tenants.set(namespace, tenant);
    else this.#tenants.delete(namespace);
  }
}
