// One local run, with the semantics that the API server gives a stored object: versions, conflicts and finalizers.
import { formatTime } from "../../../expression/time.ts";
import { mapAt } from "../../../model/manifest/data.ts";
import type { Entry } from "../../../model/record/entries.ts";
import { type KeyedMaps, RecordedRun } from "../../../model/record/recorded-run.ts";
import { escalatesShutdown, type Shutdown } from "../../../model/run/actions.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { type LoadedRun, PortError, type RunStore } from "../../../reconciler/ports.ts";
import { FairQueue } from "../../../util/fair-queue.ts";
import { type Journal, JournalReader, JournalWriter, lineOf, runIn } from "./journal.ts";

export class LocalRunStore implements RunStore {
  /** Called for each change that could not be written. */
  onWriteFailure: (error: unknown) => void = () => {};
  readonly #path: string;
  /** Always what a reading of the journal would give. */
  readonly #recorded: RecordedRun;
  readonly #turns = new FairQueue(1);
  /** Unset for a journal of an earlier format, until the first change. */
  #writer: JournalWriter | undefined;
  #lines: number;
  #latest: StoredRun | undefined;

  private constructor(path: string, { recorded, lines }: Pick<Journal, "recorded" | "lines">, writer?: JournalWriter) {
    this.#path = path;
    this.#recorded = recorded;
    this.#lines = lines;
    this.#writer = writer;
  }

  static async create(path: string, run: StoredRun): Promise<LocalRunStore> {
    const { recorded, entries } = RecordedRun.of(run);
    return new LocalRunStore(path, { recorded, lines: 2 }, await JournalWriter.create(path, entries));
  }

  /** Undefined if no run is stored there. The caller must own the run. */
  static async open(path: string): Promise<LocalRunStore | undefined> {
    const journal = await new JournalReader(path).read();
    if (!journal) return undefined;
    return new LocalRunStore(
      path,
      journal,
      journal.isImported ? undefined : await JournalWriter.reopen(path, journal.sizeBytes),
    );
  }

  /** The last state, also once the run is gone. */
  get latest(): Readonly<StoredRun> {
    return (this.#latest ??= this.#copy());
  }

  get isGone(): boolean {
    const { deletionTimestamp, finalizers = [] } = this.#recorded.object.metadata;
    return Boolean(deletionTimestamp) && finalizers.length === 0;
  }

  load(): Promise<LoadedRun | undefined> {
    return this.#inTurn(async () => (this.isGone ? undefined : { run: this.#copy() }));
  }

  save(run: StoredRun, changedKeys: ReadonlySet<string>): Promise<string> {
    const { resourceVersion } = run.metadata;
    const entries = this.#recorded.entriesFor(run, changedKeys);
    const { nodes, ledger } = run.status ?? {};
    return this.#inTurn(async () => {
      if (this.isGone || resourceVersion !== String(this.#lines))
        throw new PortError("conflict", "the run has changed since it was read");
      await this.#commit(entries, { nodes, ledger });
      return String(this.#lines);
    });
  }

  /** Marks the run as being deleted. It goes once it has no finalizer. */
  async delete(): Promise<void> {
    await this.edit((run) => ({ ...run, metadata: { ...run.metadata, deletionTimestamp: formatTime(Date.now()) } }));
  }

  async shutDown(shutdown: Shutdown): Promise<void> {
    await this.edit((run) =>
      escalatesShutdown(run.spec, shutdown) ? { ...run, spec: { ...mapAt(run.spec), shutdown } } : run,
    );
  }

  /** `change` must leave its argument as it is. Resolves to whether it returned anything different. */
  edit(change: (run: StoredRun) => StoredRun): Promise<boolean> {
    return this.#inTurn(async () => {
      const entries = this.isGone ? [] : this.#recorded.entriesFor(change(this.latest));
      if (entries.length > 0) await this.#commit(entries, {});
      return entries.length > 0;
    });
  }

  close(): Promise<void> {
    return this.#inTurn(async () => this.#writer?.close());
  }

  #copy(): StoredRun {
    return runIn({ recorded: this.#recorded, lines: this.#lines });
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#turns.run(this.#path, work);
  }

  async #commit(entries: readonly Entry[], maps: KeyedMaps): Promise<void> {
    try {
      this.#writer ??= await JournalWriter.create(this.#path, RecordedRun.of(this.latest).entries);
      await this.#writer.append(lineOf(entries));
    } catch (error) {
      this.onWriteFailure(error);
      throw error;
    }
    this.#recorded.commit(entries, maps);
    this.#lines++;
    this.#latest = undefined;
  }
}
