// Takes over a run whose owner has died. The reconciler records and cleans up; this only sets it going.
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isClosed } from "../../model/run/ledger.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { discardRun } from "./discard.ts";
import { journalPathOf, markEnded, type RunEntry, unmarkEnded, workFolderOf } from "./home.ts";
import { reapRun } from "./kubelet/reap.ts";
import { type LocalPlugins, OwnedRun } from "./owned-run.ts";
import { endingOf } from "./settings.ts";
import { checkFormat, DamagedJournalError } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { LocalRunStore } from "./store/run-store.ts";
import { readSetup } from "./store/setup.ts";

/** A cleanup that is blocked must not hold up the command that came across it. The next one tries again. */
const PATIENCE_MS = 10_000;
const INTERRUPTED = "interrupted: the wakeless process that ran it ended before the run did";

/**
 * `interrupted` was still running. `tidied` had ended or been deleted, but was not yet cleaned up. One that `awaits` a
 * plugin is left as it was, without its processes.
 */
export type Recovery = "interrupted" | "tidied" | { readonly awaits: string } | undefined;

/** What the caller brings to a cleanup. */
export interface Means {
  readonly plugins?: LocalPlugins | undefined;
  /** They join those that were kept, which lack the Secrets. */
  readonly documents?: readonly SourceDocument[];
}

async function openOrRetire(entry: RunEntry): Promise<LocalRunStore | undefined> {
  try {
    return await LocalRunStore.open(journalPathOf(entry));
  } catch (error) {
    // Nothing can be recorded, but it no longer runs, so it can expire like any other.
    if (error instanceof DamagedJournalError) await markEnded(entry, { endedAtMs: Date.now(), expiresAtMs: undefined });
    throw error;
  }
}

/** A plugin that has an open task, which nothing else can abort and finalize, and that is not registered here. */
export function missingPlugin(run: StoredRun, plugins: LocalPlugins | undefined): string | undefined {
  return Object.values(run.status?.ledger ?? {})
    .flatMap((entry) => (entry.kind === "PluginTask" && !isClosed(entry) ? entry.plugin : []))
    .find((name) => !plugins?.has(name));
}

/** Drives a run that starts no more steps through its cleanup. `isAskedFor` if a person wants it deleted now. */
export async function finishRun(
  entry: RunEntry,
  ownership: Ownership,
  store: LocalRunStore,
  { plugins, documents = [] }: Means,
  isAskedFor = false,
): Promise<Recovery> {
  const setup = await readSetup(entry);
  const awaits = missingPlugin(store.latest, plugins);
  if (awaits !== undefined) return store.close().then(() => ({ awaits }));
  const hadEnded = isFinal(store.latest.status?.phase);
  const ignore = (): void => {};
  const owned = new OwnedRun(entry, ownership, store, {
    plugins,
    cluster: setup?.cluster,
    runtime: undefined,
    supplied: [...(setup?.documents ?? []), ...documents.map(({ value }) => value)],
    onOutput: ignore,
    log: { info: ignore, warn: ignore, error: ignore },
    onProgress: () => patience.refresh(),
  });
  const patience = setTimeout(() => owned.halt(), PATIENCE_MS);
  if (isAskedFor) await owned.skipBackoff();
  owned.abandon(INTERRUPTED);
  const { fate, cleanup } = await owned.drive();
  clearTimeout(patience);

  if (fate.kind !== "unfinished") return hadEnded || fate.kind === "deleted" ? "tidied" : "interrupted";
  const reason = cleanup.blocked[0]?.reason ?? "its cleanup has not finished";
  throw fate.cause ?? new Error(`${reason}. The next command tries again.`);
}

/** Does nothing if the run has an owner. */
export async function recoverRun(entry: RunEntry, plugins?: LocalPlugins): Promise<Recovery> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder);
  if (ownership === undefined) return undefined;
  try {
    await reapRun(workFolderOf(entry));
    // A run that is marked as ended comes here if its journal has lost its end.
    await unmarkEnded(entry);
    const store = await openOrRetire(entry);
    const ending = store && endingOf(store.latest);
    if (store && !store.isGone && !ending) return await finishRun(entry, ownership, store, { plugins });

    await store?.close();
    await (ending && !store.isGone ? markEnded(entry, ending) : discardRun(entry));
    return undefined;
  } finally {
    ownership.release();
  }
}
