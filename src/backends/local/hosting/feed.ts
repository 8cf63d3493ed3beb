// The changes to this machine's runs, whichever process makes them. A look costs a listing, and a `stat` for each live run.
import { stat } from "node:fs/promises";
import { toArgoRun } from "../../../model/record/argo-status.ts";
import { headingOf } from "../../../model/run/query.ts";
import { type StoredRun, storedRunSchema } from "../../../model/run/stored-run.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import type { FeedListener, RunFeed } from "../../host.ts";
import { journalPathOf, listHome, type RunEntry } from "../home.ts";
import { Journals } from "../reader/journals.ts";
import { unlessMissing } from "../system-error.ts";

export class LocalFeed implements RunFeed {
  readonly #home: string;
  readonly #journals = new Journals();
  readonly #looks = new FairQueue(1);
  /** By ID. A run that cannot be read has no UID. */
  #known = new Map<string, { mark: string; uid: string | undefined }>();
  #listener: FeedListener | undefined;
  /** It starts from the time, so that a version from before a restart is an old one. */
  version = Date.now() * 1000;
  #nextLook: Promise<void> | undefined;

  constructor(home: string) {
    this.#home = home;
  }

  start(listener: FeedListener): void {
    this.#listener = listener;
  }

  /** Callers share a look that has not begun. */
  readonly poll = (): Promise<void> =>
    (this.#nextLook ??= this.#looks.run("", async () => {
      await Promise.resolve();
      this.#nextLook = undefined;
      if (this.#listener) await this.#look(this.#listener);
    }));

  read(json: string): StoredRun {
    return storedRunSchema.parse(JSON.parse(json));
  }

  stop(): void {
    this.#listener = undefined;
  }

  async #look(listener: FeedListener): Promise<void> {
    const before = this.#known;
    const known: typeof before = new Map();
    for (const entry of (await listHome(this.#home)).runs) {
      const mark = await markOf(entry);
      const last = before.get(entry.id);
      const run = last?.mark === mark ? undefined : await this.#journals.read(entry).catch(() => undefined);
      if (run) listener.changed(headingOf(run), ++this.version, toArgoRun(run));
      known.set(entry.id, { mark, uid: run?.metadata.uid ?? last?.uid });
    }
    for (const [id, { uid }] of before)
      if (uid !== undefined && !known.has(id)) {
        this.version++;
        listener.gone(uid);
      }
    this.#known = known;
    listener.listed(new Set([...known.values()].flatMap(({ uid }) => uid ?? [])));
  }
}

async function markOf(entry: RunEntry): Promise<string> {
  return entry.ending
    ? `ended ${entry.ending.endedAtMs}`
    : `size ${(await unlessMissing(stat(journalPathOf(entry))))?.size}`;
}
