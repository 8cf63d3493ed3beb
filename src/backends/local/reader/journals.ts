// The journals that were read last, so that following a run costs what has changed in it.
import { stat } from "node:fs/promises";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { journalPathOf, type RunEntry } from "../home.ts";
import { JournalReader } from "../store/journal.ts";
import { unlessMissing } from "../system-error.ts";

const MAX_KEPT = 32;

class Journal {
  readonly #path: string;
  readonly #reader: JournalReader;
  #last: { run: StoredRun; sizeBytes: number } | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(path: string) {
    this.#path = path;
    this.#reader = new JournalReader(path);
  }

  read(): Promise<StoredRun | undefined> {
    const reading = this.#queue.then(async () => {
      const size = (await unlessMissing(stat(this.#path)))?.size;
      if (size !== this.#last?.sizeBytes) this.#last = await this.#reader.read();
      return this.#last?.run;
    });
    this.#queue = reading.catch(() => {});
    return reading;
  }
}

export class Journals {
  /** From the least recently used. */
  readonly #byId = new Map<string, Journal>();

  read(entry: RunEntry): Promise<StoredRun | undefined> {
    const journal = this.#byId.get(entry.id) ?? new Journal(journalPathOf(entry));
    this.#byId.delete(entry.id);
    this.#byId.set(entry.id, journal);
    for (const id of this.#byId.keys()) if (this.#byId.size > MAX_KEPT) this.#byId.delete(id);
    return journal.read();
  }
}
