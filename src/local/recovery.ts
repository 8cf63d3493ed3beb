// Takes over a run whose owner has died. The runner records and cleans up; this only sets it going.
import { secretsOf } from "../artifacts/secrets.ts";
import { isKeyOnly } from "../engine/children/repository.ts";
import { FINALIZERS, hasFinalizer } from "../engine/keys.ts";
import { isFinal, type StoredRun } from "../engine/status/stored-run.ts";
import { callFor, isEngaged } from "../engine/tasks/plugin/engagement.ts";
import { discardRun } from "./discard.ts";
import { reapRun } from "./kubelet/reap.ts";
import { endingOf, type Equipment, OwnedRun } from "./owned-run.ts";
import { journalPathOf, markEnded, type RunEntry, unmarkEnded, workFolderOf } from "./store/home.ts";
import { checkFormat, DamagedJournalError } from "./store/journal.ts";
import { Ownership } from "./store/ownership.ts";
import { LocalRunStore } from "./store/run-store.ts";
import { readSetup, type RunSetup } from "./store/setup.ts";

/** A cleanup that is blocked must not hold up the command that came across it. The next one tries again. */
const PATIENCE_MS = 10_000;
const INTERRUPTED = "interrupted: the wakeless process that ran it ended before the run did";

/**
 * `interrupted` was still running. `tidied` had ended or been deleted, but was not yet cleaned up. One that `awaits` a
 * plugin is left as it was, without its processes.
 */
export type Recovery = "interrupted" | "tidied" | { readonly awaits: string } | undefined;

/** `documents` join those that were kept, which lack the Secrets. */
type Equip = (setup: RunSetup | undefined) => Equipment & { readonly documents?: readonly unknown[] };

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
function missingPlugin(run: StoredRun, { plugins }: Equipment): string | undefined {
  return Object.values(run.status?.nodes ?? {})
    .filter(isEngaged)
    .map((node) => callFor("abort", node, run).plugin)
    .find((name) => !plugins?.has(name));
}

async function finishRun(
  entry: RunEntry,
  ownership: Ownership,
  store: LocalRunStore,
  equip: Equip,
  isAskedFor = false,
): Promise<Recovery> {
  const setup = await readSetup(entry);
  const { documents = [], ...equipment } = equip(setup);
  const awaits = missingPlugin(store.latest, equipment);
  if (awaits !== undefined) return store.close().then(() => ({ awaits }));
  const hadEnded = isFinal(store.latest.status?.phase);
  const ignore = (): void => {};
  const owned = new OwnedRun(entry, ownership, store, {
    ...equipment,
    runtime: undefined,
    supplied: [...(setup?.documents ?? []), ...documents],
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
export async function recoverRun(entry: RunEntry, equip: Equip): Promise<Recovery> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder);
  if (ownership === undefined) return undefined;
  try {
    await reapRun(workFolderOf(entry));
    const store = await openOrRetire(entry);
    const ending = store && endingOf(store.latest);
    if (store && !store.isGone && !ending) return await finishRun(entry, ownership, store, equip);

    await store?.close();
    await (ending && !store.isGone ? markEnded(entry, ending) : discardRun(entry));
    return undefined;
  } finally {
    ownership.release();
  }
}

/** The names of the Secrets that it takes to reach the artifacts which may go with the run. */
function secretsOfArtifacts({ status }: StoredRun): string[] {
  const artifacts = [status, ...Object.values(status?.nodes ?? {})].flatMap((each) => each?.outputs?.artifacts ?? []);
  const repository = status?.artifactRepositoryRef?.artifactRepository;
  const locations = artifacts
    .filter(({ s3, deleted, artifactGC }) => s3 && !deleted && artifactGC?.strategy !== "Never")
    .map((artifact) => (isKeyOnly(artifact) ? { s3: { ...repository?.s3, ...artifact.s3 } } : artifact));
  return [...new Set(locations.flatMap(secretsOf).map(({ name }) => name))];
}

/** Deletes a run, after any artifacts that are to go with it. Resolves to false if the run has an owner, or is gone. */
export async function removeRun(entry: RunEntry, equip: Equip, secretNames: readonly string[]): Promise<boolean> {
  await checkFormat(journalPathOf(entry));
  const ownership = await Ownership.claim(entry.folder);
  if (ownership === undefined) return false;
  try {
    const store = await LocalRunStore.open(journalPathOf(entry)).catch((error: unknown) => {
      if (!(error instanceof DamagedJournalError)) throw error;
    });
    const awaited = store && !entry.ending ? missingPlugin(store.latest, equip(undefined)) : undefined;
    if (awaited !== undefined) {
      await store?.close();
      throw new Error(
        `only the plugin "${awaited}" can end its task. Run its program again, or leave the task behind with --force`,
      );
    }
    if (store && hasFinalizer(store.latest.metadata, FINALIZERS.artifacts)) {
      const lacking = secretsOfArtifacts(store.latest).filter((name) => !secretNames.includes(name));
      if (lacking.length > 0) {
        await store.close();
        const advice = "Give it to `wakeless delete` with -f FILE, or leave the artifacts behind with --force";
        throw new Error(`deleting its artifacts needs the Secret ${lacking.join(", ")}. ${advice}`);
      }
      await unmarkEnded(entry);
      await store.delete();
      await reapRun(workFolderOf(entry));
      await finishRun({ ...entry, ending: undefined }, ownership, store, equip, true);
    } else {
      await store?.close();
      await discardRun(entry);
    }
    return true;
  } finally {
    ownership.release();
  }
}
