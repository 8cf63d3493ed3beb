// A run that this process owns: its store, and the reconciler and platform that drive it until it is cleaned up.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { isArtifactGcPod } from "../../engine/cleanup/artifacts/batches.ts";
import { applyRequest } from "../../engine/edits/requests.ts";
import { renewedSpec, type RetryEdit } from "../../engine/edits/retry.ts";
import { editSuspension } from "../../engine/edits/suspension.ts";
import { isAlive } from "../../model/children/pod-facts.ts";
import { ActionRefusal } from "../../model/errors.ts";
import type { CleanupReport } from "../../model/run/cleanup-report.ts";
import { openTeardownsIn } from "../../model/run/ledger.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import type { Plugins } from "../../reconciler/ports.ts";
import { Reconciler, type ReconcilerOptions } from "../../reconciler/reconciler.ts";
import { systemClock } from "../../util/system-clock.ts";
import { atExit } from "./at-exit.ts";
import { discardRun } from "./discard.ts";
import type { Disruptor } from "./disruptor.ts";
import {
  addEntry,
  type Ending,
  homeOf,
  journalPathOf,
  listHome,
  markEnded,
  type RunEntry,
  unmarkEnded,
  workFolderOf,
} from "./home.ts";
import { artifactFolderOf } from "./kubelet/artifact-folder.ts";
import { RunFolders } from "./kubelet/folders.ts";
import { LocalPlatform, type LocalPlatformOptions } from "./kubelet/local-platform.ts";
import { aborted, type Execute } from "./kubelet/pod/pod-context.ts";
import { LocalLocks } from "./locks/local-locks.ts";
import { localResolver } from "./resolver.ts";
import { endingOf, LOCAL_SETTINGS } from "./settings.ts";
import { Ownership } from "./store/ownership.ts";
import { type Effect, type RunRequest, serveRequests } from "./store/requests.ts";
import { LocalRunStore } from "./store/run-store.ts";
import { type RunSetup, writeSetup } from "./store/setup.ts";
import { isDiskFull } from "./system-error.ts";

export interface LocalPlugins extends Plugins {
  has(name: string): boolean;
}

export type DriveOptions = Pick<RunSetup, "cluster"> &
  Pick<LocalPlatformOptions, "runtime" | "supplied" | "maxPods" | "onOutput" | "onEvent"> &
  Pick<ReconcilerOptions, "log" | "onProgress"> & {
    readonly plugins?: LocalPlugins | undefined;
    /** Hears of each change that another process has asked for. */
    readonly onRequest?: (request: RunRequest) => void;
    readonly disruptor?: Disruptor;
    /** Cleans up after another run, whose locks this one waits for, if its owner has died. */
    readonly recover?: (entry: RunEntry) => Promise<void>;
  };

export interface Outcome {
  readonly run: StoredRun;
  readonly cleanup: CleanupReport;
  /** An `unfinished` run is taken over by the next command. */
  readonly fate: { kind: "kept"; ending: Ending } | { kind: "deleted" } | { kind: "unfinished"; cause?: unknown };
}

const STUCK_CHECK_MS = 500;
/** A teardown whose next try is further off than this is left to the next command. */
const LONGEST_BACKOFF_MS = 4000;
/** How long a run that is halted waits for its steps to be seen gone. A container engine may never say. */
const LEAVING_MS = 3000;

/** The code for executor tasks is loaded only by a run that has one. */
function executorFor(cluster: RunSetup["cluster"]): Execute {
  return async (pod, context) => {
    const { executeLocally } = await import("../../executor/tasks/local.ts");
    if (!cluster) return executeLocally(pod, context);
    const { withConnection } = await import("./cluster.ts");
    return withConnection(cluster, (connect) => executeLocally(pod, context, connect));
  };
}

export class OwnedRun {
  readonly entry: RunEntry;
  readonly #ownership: Ownership;
  readonly #store: LocalRunStore;
  readonly #platform: LocalPlatform;
  readonly #locks: LocalLocks;
  readonly #reconciler: Reconciler;
  readonly #halted = new AbortController();
  #hasFinished = false;
  /** Whether someone waits for the run to be over. Otherwise the run itself waits for a disk that is full. */
  #isInHurry = false;
  /** The failed write over which the run was left. */
  #leftOver: unknown;

  constructor(entry: RunEntry, ownership: Ownership, store: LocalRunStore, options: DriveOptions) {
    const { log, onProgress, onRequest, disruptor, plugins, recover, cluster, ...platformOptions } = options;
    const { name, namespace, uid } = store.latest.metadata;
    this.entry = entry;
    this.#ownership = ownership;
    this.#store = store;
    this.#platform = new LocalPlatform({
      ...platformOptions,
      runFolder: workFolderOf(entry),
      artifactFolder: artifactFolderOf(homeOf(entry)),
      run: { name, namespace, uid },
      execute: executorFor(cluster),
      evicts: (pod) => disruptor?.takes(pod, store.latest) ?? false,
      onChanged: (child) => this.#reconciler.childChanged(child),
      onGone: (child) => this.#reconciler.childGone(child),
    });
    const onError = (error: unknown): void => log.warn({ error }, "trouble with the locks; trying again");
    this.#locks = new LocalLocks({ entry, supplied: options.supplied, recover, onError });
    this.#reconciler = new Reconciler({
      store,
      platform: this.#platform,
      clock: systemClock,
      log,
      settings: { ...LOCAL_SETTINGS, runsTeardowns: options.runtime ? "promptly" : "never" },
      resolver: localResolver(homeOf(entry), options.supplied),
      locks: this.#locks.open,
      plugins,
      onProgress,
    });
    store.onWriteFailure = (error) => {
      if (!this.#isInHurry) return;
      this.#leftOver ??= error;
      this.halt();
    };
    serveRequests(ownership, async (request) => {
      const effect = await this.change(request);
      if (effect === "changed") onRequest?.(request);
      return effect;
    });
  }

  static async create(home: string, run: StoredRun, setup: RunSetup, options: DriveOptions): Promise<OwnedRun> {
    for (;;) {
      const entry = await addEntry(home, run.metadata.name);
      const ownership = await Ownership.claim(entry.folder);
      // Another command found the new folder first, and is removing it.
      if (ownership === undefined) continue;
      try {
        await writeSetup(entry, setup);
        return new OwnedRun(entry, ownership, await LocalRunStore.create(journalPathOf(entry), run), options);
      } catch (error) {
        await discardRun(entry).finally(() => ownership.release());
        throw error;
      }
    }
  }

  /** Takes up a run that has ended, once `retry` has given it more to do. */
  static async resetForRetry(
    { id, folder }: RunEntry,
    retry: RetryEdit,
    setup: RunSetup,
    options: DriveOptions,
  ): Promise<OwnedRun> {
    const edit = (run: StoredRun): StoredRun =>
      applyRequest(
        { ...run, spec: renewedSpec(run.spec, retry.parameters) },
        { change: "retry", restart: retry.restart },
        Date.now(),
      );
    const ownership = await Ownership.claim(folder);
    if (ownership === undefined) throw new ActionRefusal("another process is at work on it");
    let store: LocalRunStore | undefined;
    let platform: LocalPlatform | undefined;
    try {
      const ended = (await listHome(homeOf({ folder }))).runs.find((run) => run.id === id);
      store = ended && (await LocalRunStore.open(journalPathOf(ended)));
      if (!ended || !store || store.isGone) throw new ActionRefusal("it has been deleted");
      // A refusal must leave all as it is.
      edit(store.latest);
      await writeSetup(ended, setup);
      // From here on, whoever finds it without an owner cleans up after it.
      await unmarkEnded(ended);
      const owned = new OwnedRun({ ...ended, ending: undefined }, ownership, store, options);
      platform = owned.#platform;
      const children = await platform.listChildren();
      const folders = new RunFolders(workFolderOf(ended));
      // A claim whose folder someone has removed is gone, and the engine must know that.
      const emptied = children.filter(
        ({ kind, metadata }) => kind === "PersistentVolumeClaim" && !existsSync(folders.claim(metadata.name)),
      );
      for (const child of emptied) await platform.delete(child, { ifUnchanged: false });
      await store.edit(edit);
      return owned;
    } catch (error) {
      await Promise.allSettled([store?.close(), platform?.close()]);
      ownership.release();
      throw error;
    }
  }

  get stored(): Readonly<StoredRun> {
    return this.#store.latest;
  }

  async change(request: RunRequest): Promise<Effect> {
    if (this.#hasFinished) return "late";
    this.#isInHurry ||= request.change === "terminate" || request.change === "delete";
    try {
      if (!(await this.#record(request))) return "unchanged";
    } catch (error) {
      // The steps have been killed, which is all that can be done from here.
      if (this.#leftOver !== undefined) return "changed";
      throw error;
    }
    if (this.#store.isGone) this.#reconciler.resync();
    else this.#reconciler.runChanged(this.#store.latest.metadata.resourceVersion);
    return "changed";
  }

  async #record(request: RunRequest): Promise<boolean> {
    const store = this.#store;
    switch (request.change) {
      case "delete":
        return store.delete().then(() => true);
      case "stop":
      case "terminate":
        return store.shutDown(request.change === "stop" ? "Stop" : "Terminate").then(() => true);
      case "abandon":
      case "set":
        return store.edit((run) => applyRequest(run, request, Date.now()));
      default:
        return store.edit((run) => editSuspension(run, request, Date.now()));
    }
  }

  /** Has `drive` try at once to delete the artifacts that it failed to delete before. */
  async skipBackoff(): Promise<void> {
    for (const child of await this.#platform.listChildren()) {
      const hasFailed = child.kind === "Pod" && child.status.phase === "Failed";
      if (hasFailed && isArtifactGcPod(child)) await this.#platform.delete(child, { ifUnchanged: false });
    }
  }

  /** A store that refuses to delete an artifact, or a teardown that fails, may do so for days, and a person is waiting. */
  async #leaveIfStuck(): Promise<void> {
    const { current } = this.#reconciler;
    if (!isFinal(current?.run.status?.phase)) return;
    const tries = openTeardownsIn(this.#store.latest.status?.ledger).flatMap(({ run }) => run ?? []);
    const isLeft = ({ retryAt = 0 }: (typeof tries)[number]): boolean => retryAt > Date.now() + LONGEST_BACKOFF_MS;
    const isStuck =
      tries.length > 0 ? tries.every(isLeft) : current.cleanup().blocked.some(({ kind }) => kind === "Artifact");
    if (isStuck && !(await this.#platform.listChildren()).some((child) => child.kind === "Pod" && isAlive(child)))
      this.halt();
  }

  /** Has `drive` end the run as an Error, and clean up. */
  abandon(message: string): void {
    this.#isInHurry = true;
    this.#reconciler.abandon(message, "Interrupted");
  }

  /** Kills the steps, and leaves the rest of the cleanup to the next command. */
  halt(): void {
    this.#reconciler.halt();
    this.#platform.killAll();
    this.#halted.abort();
  }

  /** Drives the run to its end, then gives it up. */
  async drive(): Promise<Outcome> {
    const callOffHalt = atExit(() => this.halt());
    this.#reconciler.start();
    const stuckCheck = setInterval(() => void this.#leaveIfStuck(), STUCK_CHECK_MS);
    const { cleanup } = await this.#reconciler.finished;
    this.#hasFinished = true;
    clearInterval(stuckCheck);

    const puttingAway = this.#putAway()
      .catch((cause: unknown) => ({ kind: "unfinished", cause }) as const)
      .finally(() => {
        callOffHalt();
        this.#ownership.release();
      });
    const fate = await Promise.race([puttingAway, this.#leaveOnceHalted()]);
    return { run: this.#store.latest, cleanup, fate };
  }

  /** The run stays ours until it is put away, or this process ends. */
  async #leaveOnceHalted(): Promise<Outcome["fate"]> {
    await aborted(this.#halted.signal);
    await sleep(LEAVING_MS, undefined, { ref: false });
    return { kind: "unfinished", cause: this.#leftOver ?? new Error("its steps are not yet seen to be gone") };
  }

  async #putAway(): Promise<Outcome["fate"]> {
    this.#locks.close();
    await this.#store.close().finally(() => this.#platform.close());
    const ending = endingOf(this.#store.latest);
    if (ending || this.#store.isGone) {
      await this.#locks.giveUp().catch((error: unknown) => {
        // Whoever waits for them also sees that the run has ended.
        if (!isDiskFull(error)) throw error;
      });
    }
    if (this.#store.isGone) {
      await discardRun(this.entry);
      return { kind: "deleted" };
    }
    if (ending === undefined) return { kind: "unfinished", cause: this.#leftOver };
    await markEnded(this.entry, ending);
    return { kind: "kept", ending };
  }
}
