// The runs of this machine, read from their journals while their owners write. It changes nothing itself.
import { existsSync } from "node:fs";
import { open, statfs } from "node:fs/promises";
import type { Readable } from "node:stream";
import { formatTime } from "../../../expression/time.ts";
import type { ReadingContext } from "../../../locations/read.ts";
import type { Child } from "../../../model/children/child.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import type { SourceDocument } from "../../../model/manifest/documents.ts";
import { holdsJob } from "../../../model/manifest/workloads/job.ts";
import type { ArtifactPlace } from "../../../model/run/artifact-place.ts";
import { type Facts, holdsAny, locksAwaitedBy } from "../../../model/run/facts.ts";
import type { LogPiece, LogPlace, LogRequest } from "../../../model/run/logs.ts";
import { hasEnded, type StoredRun } from "../../../model/run/stored-run.ts";
import { type RunName, type RunSummary, summarize } from "../../../model/run/summary.ts";
import { nodesAround } from "../../../model/run/teardown-nodes.ts";
import { messageOf } from "../../../util/errors.ts";
import { groupBy } from "../../../util/lists.ts";
import { splitReference } from "../../../util/reference.ts";
import { tailOf } from "../../../util/tail.ts";
import { sleep } from "../../../util/waiting.ts";
import type { Place, RunReader } from "../../backend.ts";
import { findRun, resolveUid } from "../change.ts";
import { journalPathOf, listHome, localCommand, type RunEntry, workFolderOf } from "../home.ts";
import { artifactFolderOf } from "../kubelet/artifact-folder.ts";
import { readChildren } from "../kubelet/children.ts";
import { isObjectName, RunFolders } from "../kubelet/folders.ts";
import { findLogs } from "../kubelet/logs.ts";
import { DamagedJournalError, readJournal } from "../store/journal.ts";
import { hasOwner } from "../store/ownership.ts";
import { unlessMissing } from "../system-error.ts";
import { Journals } from "./journals.ts";
import { readLogFile } from "./log-files.ts";

/** File watches miss changes on some file systems, and cannot tell that an owner has died. A look costs one `stat`. */
const RUN_POLL_MS = 150;
const LIST_POLL_MS = 500;
const OWNER_CHECK_MS = 2000;

function unreadable({ id, name, createdAtMs }: RunEntry, error: unknown): StoredRun {
  const metadata = {
    name,
    namespace: "default",
    // So that `NAME@UID` still leads to it.
    uid: splitReference(id).uid ?? id,
    resourceVersion: "0",
    creationTimestamp: formatTime(createdAtMs),
  };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata,
    status: { phase: "Error", message: messageOf(error) },
  };
}

async function hasNoRoom(folder: string): Promise<boolean> {
  const { blocks, bavail } = await statfs(folder);
  // A file system that has no fixed size reports none.
  return blocks > 0 && bavail === 0;
}

interface ReaderOptions {
  readonly home: string;
  /** With it, a name means a run of this namespace. */
  readonly namespace?: string | undefined;
  /** For their Secrets. Those of a run are never kept. */
  readonly supplied?: readonly SourceDocument[] | undefined;
}

export class LocalReader implements RunReader {
  readonly place: Place & { readonly home: string };
  readonly #recover: (entry: RunEntry) => Promise<void>;
  readonly #options: ReaderOptions;
  readonly #journals = new Journals();
  /** As last listed, oldest first. */
  #entries: readonly RunEntry[] = [];
  readonly #entryByUid = new Map<string, RunEntry>();
  /** Of runs that have ended, by their ID and their end. */
  #summaries = new Map<string, RunSummary>();
  #tendedAt = Date.now();

  /** `recover` is called now and then for a run that is watched and has not ended, in case its owner has died. */
  constructor(options: ReaderOptions, recover: (entry: RunEntry) => Promise<void>) {
    const wakeless = (run: StoredRun, verb: string, ...rest: string[]): string =>
      localCommand(verb, this.shownNameOf(this.#entryOf(run)), ...rest);
    this.place = {
      description: "this machine",
      namespace: undefined,
      home: options.home,
      commands: { wakeless, kubectl: undefined },
    };
    this.#options = options;
    this.#recover = recover;
  }

  async check(): Promise<void> {}

  async list(): Promise<RunSummary[]> {
    const entries = await this.listEntries();
    const byName = groupBy(entries, ({ name }) => name);
    const kept = new Map<string, RunSummary>();
    const summaries: RunSummary[] = [];
    for (const entry of entries) {
      const key = `${entry.id} ${entry.ending?.endedAtMs}`;
      const summary = this.#summaries.get(key) ?? (await this.#summarize(entry));
      if (summary === undefined) continue;
      if (entry.ending) kept.set(key, summary);
      summaries.push({ ...summary, name: byName.get(entry.name)?.length === 1 ? entry.name : entry.id });
    }
    this.#summaries = kept;
    return summaries.reverse();
  }

  async *watchList(signal: AbortSignal): AsyncGenerator<RunSummary[]> {
    for (let shown = ""; !signal.aborted; await sleep(LIST_POLL_MS, signal)) {
      const summaries = await this.list();
      const text = JSON.stringify(summaries);
      if (text !== shown) yield summaries;
      shown = text;
      await this.#tend();
    }
  }

  async get({ name }: RunName): Promise<StoredRun | undefined> {
    const entry = await this.find(name);
    return entry && this.#read(entry);
  }

  async *watch({ name }: RunName, signal: AbortSignal): AsyncGenerator<StoredRun | undefined, void, void> {
    const entry = await this.find(name);
    if (entry === undefined) return yield undefined;
    // With a short ttlStrategy, the run can end and go between two looks.
    const file = await unlessMissing(open(journalPathOf(entry)));
    try {
      for (let shown: string | undefined; !signal.aborted; await sleep(RUN_POLL_MS, signal)) {
        const present = await this.#read(entry);
        const run = present ?? (file && (await readJournal(journalPathOf(entry), file)));
        if (run && run.metadata.resourceVersion !== shown) yield run;
        if (present === undefined) return yield undefined;
        shown = present.metadata.resourceVersion;
        await this.#tend();
      }
    } finally {
      await file?.close();
    }
  }

  async *logs(
    run: StoredRun,
    place: LogPlace,
    request: LogRequest,
    signal: AbortSignal,
  ): AsyncGenerator<LogPiece, void, void> {
    const entry = this.#entryOf(run);
    const folder = workFolderOf(entry);
    const { node, podName } = place;
    const printers = (await findLogs(folder, podName)).map(({ container }) => container);
    // The containers of a Job may have any name.
    const hasMain = !holdsJob(run.metadata) || printers.includes(MAIN_CONTAINER);
    const container = place.container ?? (hasMain ? undefined : printers[0]) ?? MAIN_CONTAINER;
    const isOver = hasEnded(node) || !request.follow;
    if (!isObjectName(container) || (isOver && place.container !== undefined && !printers.includes(container))) {
      const others = printers.length > 0 ? ` These have: ${printers.join(", ")}.` : "";
      return yield { missing: `No container named ${container} has printed anything.${others}` };
    }
    const mayGrow = async (): Promise<boolean> => {
      const stored = isOver ? undefined : await this.#read(entry);
      const latest = stored && nodesAround(stored, node.id)[node.id];
      if (latest) await this.#tend();
      return latest !== undefined && !hasEnded(latest);
    };
    yield { origin: "local file" };
    yield* tailOf(readLogFile(new RunFolders(folder).logOf(podName, container), mayGrow, signal), request.tailLines);
  }

  async facts(run: StoredRun): Promise<Facts> {
    const entry = this.#entryOf(run);
    const locks = locksAwaitedBy(run);
    const live = locks.size > 0 ? (await this.listEntries()).filter(({ ending }) => !ending) : [];
    const others = await Promise.all(live.map((each) => this.#read(each).catch(() => undefined)));
    // An owner that has let go since the run was read has finished it.
    const isDriven =
      (await hasOwner(entry.folder)) ||
      (await this.#read(entry))?.metadata.resourceVersion !== run.metadata.resourceVersion;
    return {
      now: Date.now(),
      // A cleanup that is blocked waits for the next command, and says so itself.
      driver: { state: isDriven || run.status?.finishedAt ? "alive" : "dead" },
      fullDisk: !entry.ending && (await hasNoRoom(this.place.home)) ? this.place.home : undefined,
      children: await this.children(run),
      warnings: [],
      holders: others.filter((other) => other !== undefined).filter((other) => holdsAny(other, locks)),
      gaps: [],
    };
  }

  async children(run: StoredRun): Promise<Child[]> {
    return readChildren(new RunFolders(workFolderOf(this.#entryOf(run))).children);
  }

  async openArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<Readable> {
    const { readArtifact } = await import("../../../locations/read.ts");
    return readArtifact(run, place, await this.#readingContext(signal));
  }

  async listArtifact(run: StoredRun, place: ArtifactPlace, signal: AbortSignal): Promise<string[]> {
    const { listArtifact } = await import("../../../locations/read.ts");
    return listArtifact(run, place, await this.#readingContext(signal));
  }

  /** Its ID, if the last listing had a namesake. */
  protected shownNameOf({ id, name }: RunEntry): string {
    return this.#entries.some((other) => other.name === name && other.id !== id) ? id : name;
  }

  protected async listEntries(): Promise<readonly RunEntry[]> {
    this.#entries = (await listHome(this.place.home)).runs;
    return this.#entries;
  }

  protected async find(reference: string): Promise<RunEntry | undefined> {
    const { name, uid = "" } = splitReference(reference);
    const entries = await this.#inNamespace(await this.listEntries(), name);
    const known = this.#entryByUid.get(uid);
    return findRun(entries, known?.name === name ? known.id : await resolveUid(entries, reference));
  }

  async #inNamespace(entries: readonly RunEntry[], name: string): Promise<readonly RunEntry[]> {
    const { namespace } = this.#options;
    if (namespace === undefined) return entries;
    const namesakes = entries.filter((entry) => entry.name === name);
    const runs = await Promise.all(namesakes.map((entry) => this.#read(entry).catch(() => undefined)));
    return namesakes.filter((_, index) => runs[index]?.metadata.namespace === namespace);
  }

  async #readingContext(signal: AbortSignal): Promise<ReadingContext> {
    const { Supplied } = await import("../kubelet/configuration/supplied.ts");
    const supplied = new Supplied((this.#options.supplied ?? []).map(({ value }) => value));
    const secret = (name: string, key: string): Buffer | undefined => supplied.secretAt(name, key);
    return { signal, secret, folder: artifactFolderOf(this.place.home) };
  }

  async #read(entry: RunEntry): Promise<StoredRun | undefined> {
    let run = await this.#journals.read(entry);
    if (entry.ending && run && !run.status?.finishedAt) {
      // Unless it is being retried, its journal has lost its end.
      await this.#recover(entry);
      run = await this.#journals.read(entry);
    }
    if (entry.ending && !run && existsSync(journalPathOf(entry)))
      throw new DamagedJournalError(journalPathOf(entry), 2);
    if (run) this.#entryByUid.set(run.metadata.uid, entry);
    return run;
  }

  /** One run that cannot be read must not hide the others. */
  async #summarize(entry: RunEntry): Promise<RunSummary | undefined> {
    const run = await this.#read(entry).catch((error: unknown) => unreadable(entry, error));
    return run && summarize(run);
  }

  #entryOf({ metadata: { uid, name } }: StoredRun): RunEntry {
    const entry = this.#entryByUid.get(uid);
    if (entry === undefined) throw new Error(`run ${name} was not read from this machine`);
    return entry;
  }

  async #tend(): Promise<void> {
    if (Date.now() - this.#tendedAt < OWNER_CHECK_MS) return;
    this.#tendedAt = Date.now();
    for (const entry of await this.listEntries()) {
      if (!entry.ending && Date.now() - entry.createdAtMs > OWNER_CHECK_MS) await this.#recover(entry);
    }
  }
}
