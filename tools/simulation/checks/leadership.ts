// Only the holder of the lease acts, so no two controllers act under one term.
import { z } from "zod";
import { type Call, describeCall } from "../cluster/api/route.ts";
import type { Store } from "../cluster/api/store.ts";
import type { ApiObject } from "../cluster/objects.ts";
import type { Journal } from "../journal.ts";

const leaseSchema = z.object({ holderIdentity: z.string() });

export function holderOf(lease: ApiObject): string {
  return leaseSchema.parse(lease.spec).holderIdentity;
}

export class Leadership {
  /** Undefined where no election is held, and empty while the lease is vacant. */
  holder: string | undefined;
  /** Whether the request that is landing now was rightly sent, in a term that another has followed since. */
  isLandingLate = false;
  readonly #journal: Journal;
  readonly #sentIn = new WeakMap<Call, number>();
  #term = 0;

  constructor(store: Store, journal: Journal) {
    this.#journal = journal;
    store.subscribe(({ object }) => {
      if (object.kind !== "Lease" || holderOf(object) === this.holder) return;
      if (this.holder !== undefined)
        journal.count("exercised", holderOf(object) ? "leases taken over" : "leases released");
      this.holder = holderOf(object);
    });
  }

  beginTerm(): void {
    this.#term++;
  }

  sent(call: Call, actor: string): void {
    if (call.kind === "Lease") return;
    if ((this.holder ?? actor) === actor) this.#sentIn.set(call, this.#term);
    else
      this.#journal.violation(
        "one leader",
        `${actor} sent ${describeCall(call)} in the term of ${this.holder || "nobody"}`,
      );
  }

  land<T>(call: Call, apply: () => T): T {
    this.isLandingLate = (this.#sentIn.get(call) ?? Infinity) < this.#term;
    const result = apply();
    this.isLandingLate = false;
    return result;
  }
}
