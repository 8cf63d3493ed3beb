// Takes over a run whose owner has died. The reconciler records and cleans up; this only sets it going.
import type { Feedback } from "../../model/feedback.ts";
import { secretNamesIn } from "../../model/input/documents.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import {
  type EntryOfKind,
  hasOwnFailure,
  isClosed,
  type LedgerEntry,
  openTeardownsIn,
} from "../../model/run/ledger.ts";
import { hasEnded, isFinal, isHeldBack, isTask, type StoredRun } from "../../model/run/stored-run.ts";
import { messageOf } from "../../util/errors.ts";
import { discardRun } from "./discard.ts";
import { homeOf, journalPathOf, markEnded, type RunEntry, unmarkEnded, workFolderOf } from "./home.ts";
import { reapRun } from "./kubelet/reap.ts";
import { type LocalPlugins, OwnedRun } from "./owned-run.ts";
import { chooseRuntime } from "./runtimes/choose.ts";
import type { Runtime } from "./runtimes/runtime.ts";
import { endingOf } from "./settings.ts";
import { checkFormat, DamagedJournalError } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { LocalRunStore } from "./store/run-store.ts";
import { readSetup, type RunSetup } from "./store/setup.ts";

type Teardown = EntryOfKind<"Teardown">;

/** A cleanup that is blocked must not hold up the command that came across it. The next one tries again. */
const PATIENCE_MS = 10_000;
const INTERRUPTED = "interrupted: the wakeless process that ran it ended before the run did";

/**
 * `interrupted` was still running. `tidied` had ended or been deleted, but was not yet cleaned up. One that `awaits` a
 * plugin is left as it was, without its processes. One that is `owing` has teardowns that the caller may not run.
 */
export type Recovery = "interrupted" | "tidied" | "owing" | { readonly awaits: string } | undefined;

/** What the caller brings to a cleanup. */
export interface Means extends Pick<Feedback, "followTeardowns"> {
  readonly plugins?: LocalPlugins | undefined;
  /** Set by a command that only reads. A teardown is the user's own program, and may take long. */
  readonly leavesTeardowns?: boolean | undefined;
  /** Set by whoever waits for a lock, and so comes by again and again. */
  readonly keepsBackoff?: boolean | undefined;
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
  { plugins, leavesTeardowns, keepsBackoff, followTeardowns, documents = [] }: Means,
  isAskedFor = false,
): Promise<Recovery> {
  const setup = await readSetup(entry);
  const awaits = missingPlugin(store.latest, plugins);
  if (awaits !== undefined) return store.close().then(() => ({ awaits }));
  const hadEnded = isFinal(store.latest.status?.phase);
  const isLeftOwing = (run: StoredRun): boolean => Boolean(leavesTeardowns) && hasDueTeardowns(run);
  if (isLeftOwing(store.latest) || (keepsBackoff && isBackingOff(store.latest)))
    return store.close().then(() => "owing");
  const tearsDown = !leavesTeardowns && openTeardownsIn(store.latest.status?.ledger).length > 0;
  const runtime = tearsDown ? await runtimeOf(entry, setup, store) : undefined;
  const follower = tearsDown ? await followTeardowns?.(store.latest, entry.id) : undefined;
  const ignore = (): void => {};
  const owned = new OwnedRun(entry, ownership, store, {
    plugins,
    cluster: setup?.cluster,
    runtime,
    maxPods: setup?.maxPods,
    supplied: [...(setup?.documents ?? []), ...documents.map(({ value }) => value)],
    onOutput: follower?.onOutput ?? ignore,
    log: { info: ignore, warn: ignore, error: ignore },
    recover: (other) =>
      recoverRun(other, { plugins, leavesTeardowns, keepsBackoff: true, followTeardowns }).then(ignore),
    onProgress: ({ run, changedKeys }) => {
      follower?.onProgress(run, changedKeys);
      if (isLeftOwing(run)) owned.halt();
      else patience.refresh();
    },
  });
  // The holder of a lock may be waiting for this very command.
  const isAtWork = (teardown: Teardown): boolean => isUnderWay(teardown) && (isAskedFor || !awaitsLock(teardown));
  const patience = setTimeout(
    () => (openTeardownsIn(store.latest.status?.ledger).some(isAtWork) ? patience.refresh() : owned.halt()),
    PATIENCE_MS,
  );
  if (isAskedFor) await owned.skipBackoff();
  owned.abandon(INTERRUPTED);
  const { fate, cleanup } = await owned.drive();
  clearTimeout(patience);
  follower?.onEnd(store.latest);

  if (fate.kind !== "unfinished") return hadEnded || fate.kind === "deleted" ? "tidied" : "interrupted";
  if (isLeftOwing(store.latest)) return "owing";
  const failed = openTeardownsIn(store.latest.status?.ledger).find((each) => hasOwnFailure(each) || awaitsLock(each));
  if (failed) throw fate.cause ?? blockedTeardown(entry, failed, setup, documents);
  const reason = cleanup.blocked[0]?.reason ?? "its cleanup has not finished";
  throw fate.cause ?? new Error(`${reason}. The next command tries again.`);
}

function hasDueTeardowns({ metadata, status }: StoredRun): boolean {
  const isDue = (entry: Teardown): boolean => Boolean(entry.isDue ?? metadata.deletionTimestamp);
  return isFinal(status?.phase) && openTeardownsIn(status.ledger).some(isDue);
}

function isUnderWay({ run }: Teardown): boolean {
  return run !== undefined && run.retryAt === undefined;
}

function awaitsLock({ run }: Teardown): boolean {
  const open = Object.values(run?.nodes ?? {}).filter((node) => !hasEnded(node));
  return open.some(isHeldBack) && open.filter(isTask).every(isHeldBack);
}

function isBackingOff({ status }: StoredRun): boolean {
  const tries = openTeardownsIn(status?.ledger).flatMap(({ run }) => run ?? []);
  return tries.length > 0 && tries.every(({ retryAt = 0 }) => retryAt > Date.now());
}

/** The one that the run was started with. */
async function runtimeOf(entry: RunEntry, setup: RunSetup | undefined, store: LocalRunStore): Promise<Runtime> {
  try {
    if (!setup) throw new Error("the record of how it was started is missing or damaged");
    return await chooseRuntime(setup.runtime, { home: homeOf(entry), mixesNetworks: setup.mixesNetworks });
  } catch (cause) {
    await store.close();
    throw new Error(`its teardowns cannot run: ${messageOf(cause)}`, { cause });
  }
}

function blockedTeardown(
  { id }: RunEntry,
  { name, reason }: LedgerEntry,
  setup: RunSetup | undefined,
  documents: readonly SourceDocument[],
): Error {
  const lacking = setup?.secretNames.filter((secret) => !secretNamesIn(documents).includes(secret)) ?? [];
  const advice = [
    `the teardown of ${name} is blocked: ${reason}`,
    ...(lacking.length > 0
      ? [`The Secret ${lacking.join(", ")} is not kept: give it with \`wakeless delete ${id} -f FILE\``]
      : []),
    `The next command that changes runs tries again, and \`wakeless abandon ${id}\` gives it up.`,
  ];
  return new Error(advice.join(". "));
}

/** Does nothing if the run has an owner. */
export async function recoverRun(entry: RunEntry, means: Means): Promise<Recovery> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder);
  if (ownership === undefined) return undefined;
  try {
    await reapRun(workFolderOf(entry));
    // A run that is marked as ended comes here if its journal has lost its end.
    await unmarkEnded(entry);
    const store = await openOrRetire(entry);
    const ending = store && endingOf(store.latest);
    if (store && !store.isGone && !ending) return await finishRun(entry, ownership, store, means);

    await store?.close();
    await (ending && !store.isGone ? markEnded(entry, ending) : discardRun(entry));
    return undefined;
  } finally {
    ownership.release();
  }
}
