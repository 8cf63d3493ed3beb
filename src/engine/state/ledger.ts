// The ledger as the engine changes it. An entry is never changed in place, since the record shares it.
import type { LedgerEntry } from "../../model/run/ledger.ts";
import type { RunRecord } from "./record.ts";

export class Ledger {
  readonly #record: RunRecord;
  #watcher: ((key: string) => void) | undefined;

  constructor(record: RunRecord) {
    this.#record = record;
  }

  get(key: string): LedgerEntry | undefined {
    return this.#record.status.ledger?.[key];
  }

  /** In the order in which they were opened. */
  entries(): [string, LedgerEntry][] {
    return Object.entries(this.#record.status.ledger ?? {});
  }

  set(key: string, entry: LedgerEntry): void {
    (this.#record.status.ledger ??= {})[key] = entry;
    this.#changed(key);
  }

  /** Only for a thing that is known never to have existed. */
  remove(key: string): void {
    if (this.get(key) && delete this.#record.status.ledger?.[key]) this.#changed(key);
  }

  /** For the loop that settles the entries. */
  watch(watcher: (key: string) => void): void {
    this.#watcher = watcher;
  }

  #changed(key: string): void {
    this.#record.noteChange(key);
    this.#watcher?.(key);
  }
}
