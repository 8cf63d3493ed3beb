// One local run, with the semantics that the API server gives a stored object: versions, conflicts and finalizers.
import { formatTime } from "../../../expression/time.ts";
import { escalatesShutdown, type Shutdown } from "../../../model/run/actions.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { PortError, type RunStore } from "../../../reconciler/ports.ts";
import { applyChange, type Change, diff, fieldOf } from "./changes.ts";
import { JournalWriter, readJournal, recordSchema } from "./journal.ts";

function withoutNodes(run: StoredRun): object {
  return { ...run, status: { ...run.status, nodes: undefined } };
}

function diffRuns(before: StoredRun, after: StoredRun, changedNodeIds: ReadonlySet<string>): Change[] {
  const nodesBefore = before.status?.nodes;
  const nodesAfter = after.status?.nodes;
  if (nodesBefore === undefined || nodesAfter === undefined) return diff(before, after, []);
  return [
    ...diff(withoutNodes(before), withoutNodes(after), []),
    ...[...changedNodeIds].flatMap((id) =>
      diff(fieldOf(nodesBefore, id), fieldOf(nodesAfter, id), ["status", "nodes", id]),
    ),
  ];
}

export class LocalRunStore implements RunStore {
  /** Called for each change that could not be written. */
  onWriteFailure: (error: unknown) => void = () => {};
  readonly #journal: JournalWriter;
  /** Always what a replay of the journal would give. */
  readonly #run: StoredRun;
  /** The caller's object that the stored spec is known to equal. The engine replaces a spec, and never edits one. */
  #savedSpec: unknown;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(journal: JournalWriter, run: StoredRun) {
    this.#journal = journal;
    this.#run = run;
  }

  static async create(path: string, run: StoredRun): Promise<LocalRunStore> {
    return new LocalRunStore(await JournalWriter.create(path, run), structuredClone(run));
  }

  /** Undefined if no run is stored there. The caller must own the run. */
  static async open(path: string): Promise<LocalRunStore | undefined> {
    const stored = await readJournal(path);
    return stored && new LocalRunStore(await JournalWriter.reopen(path, stored.sizeBytes), stored.run);
  }

  /** The last state, also once the run is gone. Not a copy. */
  get latest(): Readonly<StoredRun> {
    return this.#run;
  }

  get isGone(): boolean {
    const { deletionTimestamp, finalizers = [] } = this.#run.metadata;
    return Boolean(deletionTimestamp) && finalizers.length === 0;
  }

  load(): Promise<StoredRun | undefined> {
    return this.#inTurn(async () => (this.isGone ? undefined : structuredClone(this.#run)));
  }

  save(run: StoredRun, changedNodeIds: ReadonlySet<string>): Promise<string> {
    const { resourceVersion } = run.metadata;
    const { spec } = run;
    const toCompare = spec === this.#savedSpec ? { ...run, spec: this.#run.spec } : run;
    const record = this.#record(diffRuns(this.#run, toCompare, changedNodeIds));
    const isStale = (): boolean => this.isGone || this.#run.metadata.resourceVersion !== resourceVersion;
    const wasStale = isStale();
    return this.#inTurn(async () => {
      if (wasStale || isStale()) throw new PortError("conflict", "the run has changed since it was read");
      await this.#commit(record);
      this.#savedSpec = spec;
      return this.#run.metadata.resourceVersion;
    });
  }

  /** Marks the run as being deleted. It goes once it has no finalizer. */
  delete(): Promise<void> {
    return this.#inTurn(async () => {
      if (this.isGone || this.#run.metadata.deletionTimestamp) return;
      await this.#commit(this.#record([["set", ["metadata", "deletionTimestamp"], formatTime(Date.now())]]));
    });
  }

  shutDown(shutdown: Shutdown): Promise<void> {
    return this.#inTurn(async () => {
      if (this.isGone || !escalatesShutdown(this.#run.spec, shutdown)) return;
      await this.#commit(this.#record([["set", ["spec", "shutdown"], shutdown]]));
    });
  }

  /** `change` must leave its argument as it is. Resolves to whether it returned anything different. */
  edit(change: (run: StoredRun) => StoredRun): Promise<boolean> {
    return this.#inTurn(async () => {
      const changes = this.isGone ? [] : diff(this.#run, change(this.#run), []);
      if (changes.length > 0) await this.#commit(this.#record(changes));
      return changes.length > 0;
    });
  }

  close(): Promise<void> {
    return this.#inTurn(() => this.#journal.close());
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  #record(changes: readonly Change[]): string {
    const version = String(Number(this.#run.metadata.resourceVersion) + 1);
    return JSON.stringify([...changes, ["set", ["metadata", "resourceVersion"], version]]);
  }

  async #commit(record: string): Promise<void> {
    await this.#journal.append(record).catch((error: unknown) => {
      this.onWriteFailure(error);
      throw error;
    });
    for (const change of recordSchema.parse(JSON.parse(record))) applyChange(this.#run, change);
  }
}
