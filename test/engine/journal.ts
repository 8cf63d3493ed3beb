// A run's record in memory, from which engine tests restart as a controller does.
import { deepStrictEqual } from "node:assert";
import type { RunRecord } from "../../src/engine/state/record.ts";
import { type Entry, entrySchema } from "../../src/model/record/entries.ts";
import { RecordedRun } from "../../src/model/record/recorded-run.ts";
import type { StoredRun } from "../../src/model/run/stored-run.ts";

/** Holds the record twice: as its writer has it, and as it is read back from its lines. */
export class Journal {
  readonly #read = new RecordedRun();
  #written!: RecordedRun;
  #revision = 0;

  constructor(run: StoredRun) {
    this.#store(RecordedRun.of(run).entries);
  }

  /** The run for a new engine, which shares its values with the writer's record, as it does in a store. */
  open(): StoredRun {
    this.#written = RecordedRun.of(structuredClone(this.#read.copy())).recorded;
    this.#revision = 0;
    const run = this.#written.copy();
    this.#written.commit([], { ...run.status });
    return run;
  }

  write(record: RunRecord) {
    if (record.revision === this.#revision) return;
    this.#revision = record.revision;
    const entries = this.#written.entriesFor(record.run, record.takeChangedKeys());
    this.#store(entries);
    this.#written.commit(entries, { ...record.status });
  }

  /** Fails if the engine has changed a value in place or unannounced, or holds one that is not plain JSON. */
  check(run: StoredRun) {
    deepStrictEqual(comparable(this.#read.copy()), comparable(run));
  }

  #store(entries: readonly Entry[]) {
    for (const entry of entries) this.#read.apply(entrySchema.parse(JSON.parse(JSON.stringify(entry))));
  }
}

/** Leaves out what is undefined. A record does not tell an empty section from an absent one. */
function comparable({ metadata, spec, status }: StoredRun): unknown {
  const defined = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(defined);
    if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
    const fields = Object.entries(value).filter(([, each]) => each !== undefined);
    return Object.fromEntries(fields.map(([key, each]) => [key, defined(each)]));
  };
  const { labels = {}, annotations = {}, finalizers = [] } = metadata;
  return defined({
    labels,
    annotations,
    finalizers,
    spec,
    ...status,
    nodes: status?.nodes ?? {},
    ledger: status?.ledger ?? {},
  });
}
