// The ledger as the engine changes it. An entry is never changed in place, since the record shares it.
import { type EntryOfKind, isClosed, type LedgerEntry, type LedgerKind } from "../../model/run/ledger.ts";
import type { RunRecord } from "./record.ts";

export class Ledger {
  readonly #record: RunRecord;
  /** The keys of the open entries. */
  readonly #open = new Map<LedgerKind, Set<string>>();
  readonly #watchers: ((key: string) => void)[] = [];
  readonly #followers = new Map<string, () => void>();

  constructor(record: RunRecord) {
    this.#record = record;
    for (const [key, entry] of this.entries()) if (!isClosed(entry)) this.#openOf(entry.kind).add(key);
  }

  get(key: string): LedgerEntry | undefined {
    return this.#record.status.ledger?.[key];
  }

  /** In the order in which they were opened. */
  entries(): [string, LedgerEntry][] {
    return Object.entries(this.#record.status.ledger ?? {});
  }

  /** The entries of one kind that are owed, retained or blocked. It does not walk the others. */
  open<Kind extends LedgerKind>(kind: Kind): [string, EntryOfKind<Kind>][] {
    return Array.from(this.#openOf(kind), (key) => [key, this.get(key) as EntryOfKind<Kind>]);
  }

  hasOpen(kind: LedgerKind): boolean {
    return this.#openOf(kind).size > 0;
  }

  openKeys(): string[] {
    return [...this.#open.values()].flatMap((keys) => [...keys]);
  }

  set(key: string, entry: LedgerEntry): void {
    (this.#record.status.ledger ??= {})[key] = entry;
    this.#openOf(entry.kind)[isClosed(entry) ? "delete" : "add"](key);
    this.#changed(key);
  }

  /** Only for a thing that was never owed. */
  remove(key: string): void {
    const entry = this.get(key);
    if (!entry) return;
    delete this.#record.status.ledger?.[key];
    this.#openOf(entry.kind).delete(key);
    this.#changed(key);
  }

  watch(watcher: (key: string) => void): void {
    this.#watchers.push(watcher);
  }

  /** Calls `wake` whenever this entry changes, until it is closed. It replaces whoever followed it before. */
  follow(key: string, wake: () => void): void {
    this.#followers.set(key, wake);
  }

  #openOf(kind: LedgerKind): Set<string> {
    let keys = this.#open.get(kind);
    if (!keys) this.#open.set(kind, (keys = new Set()));
    return keys;
  }

  #changed(key: string): void {
    this.#record.noteChange(key);
    for (const watcher of this.#watchers) watcher(key);
    this.#followers.get(key)?.();
    const entry = this.get(key);
    if (!entry || isClosed(entry)) this.#followers.delete(key);
  }
}
