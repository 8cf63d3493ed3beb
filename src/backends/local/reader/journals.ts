// The journals that were read last, so that following a run costs what has changed in it.
import { stat } from "node:fs/promises";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import { journalPathOf, type RunEntry } from "../home.ts";
import { JournalReader, runIn } from "../store/journal.ts";
import { unlessMissing } from "../system-error.ts";

const MAX_KEPT = 32;

/** Its calls take turns, since a reader allows only one at a time. */
function follow(path: string): () => Promise<StoredRun | undefined> {
  const reader = new JournalReader(path);
  const turns = new FairQueue(1);
  let last: { run: StoredRun; sizeBytes: number } | undefined;
  return () =>
    turns.run(path, async () => {
      if ((await unlessMissing(stat(path)))?.size === last?.sizeBytes) return last?.run;
      const journal = await reader.read();
      last = journal && { run: runIn(journal), sizeBytes: journal.sizeBytes };
      return last?.run;
    });
}

export class Journals {
  /** From the least recently used. */
  readonly #byId = new Map<string, ReturnType<typeof follow>>();

  read(entry: RunEntry): Promise<StoredRun | undefined> {
    const read = this.#byId.get(entry.id) ?? follow(journalPathOf(entry));
    this.#byId.delete(entry.id);
    this.#byId.set(entry.id, read);
    for (const id of this.#byId.keys()) if (this.#byId.size > MAX_KEPT) this.#byId.delete(id);
    return read();
  }
}
