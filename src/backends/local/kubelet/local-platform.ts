// The Kubernetes API as the reconciler uses it, for one run on this machine.
import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Capture } from "../../../model/children/capture.ts";
import { type Child, type Claim, keyOf, type Pod } from "../../../model/children/child.ts";
import type { ChildManifest } from "../../../model/children/manifests.ts";
import { hasFinished } from "../../../model/children/pod-facts.ts";
import type { RunEvent } from "../../../model/effects.ts";
import { ARGO_VOLUME, FINALIZERS, LABEL, MAIN_CONTAINER, PROGRESS_FILE, SCHEDULING_GATE } from "../../../model/keys.ts";
import { stopAnnotations } from "../../../model/record/stops.ts";
import type { Stop } from "../../../model/run/verdict.ts";
import { type Platform, PortError } from "../../../reconciler/ports.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Runtime } from "../runtimes/runtime.ts";
import { Tracker } from "../runtimes/tracker.ts";
import { readEnd } from "../runtimes/step-files.ts";
import { admit } from "./admission.ts";
import { noteArtifactOwner } from "./artifact-folder.ts";
import { Children } from "./children.ts";
import { Supplied } from "./configuration/supplied.ts";
import { makeSharedFolder } from "./configuration/volumes.ts";
import { volumeFolderOf } from "./configuration/volumes.ts";
import { Deleter } from "./deleter.ts";
import { RunFolders } from "./folders.ts";
import { readLastLines } from "./logs.ts";
import { Pipes } from "./pipes.ts";
import { hasGates, markedDeleted, orphaned } from "./pod-status.ts";
import { type Execute, isExecutorPod, type Machine } from "./pod/pod-context.ts";
import { reapRun } from "./reap.ts";
import { Scheduler } from "./scheduler.ts";

export interface LocalPlatformOptions {
  readonly runFolder: string;
  readonly run: { readonly name: string; readonly namespace: string; readonly uid: string };
  /** Without one, an earlier run's folder is reopened and only executor tasks start. */
  readonly runtime: Runtime | undefined;
  /** ConfigMap, Secret and PersistentVolumeClaim documents. */
  readonly supplied: readonly unknown[];
  readonly maxPods?: number | undefined;
  /** The store for artifacts that name no bucket: see `artifactFolderOf`. */
  readonly artifactFolder?: string | undefined;
  readonly execute?: Execute | undefined;
  /** Asked of each pod whose work has begun: whether to evict it. */
  evicts?(pod: Pod): boolean;
  onChanged(child: Child): void;
  onGone(child: Child): void;
  onOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void;
  onEvent?(event: RunEvent): void;
}

const MAX_PROGRESS_BYTES = 256;

const NO_RUNTIME: Runtime = {
  name: "host",
  description: "nothing",
  start: () => Promise.reject(new Error("the run is no longer running")),
};

export class LocalPlatform implements Platform {
  readonly #options: LocalPlatformOptions;
  readonly #folders: RunFolders;
  readonly #children: Children;
  readonly #machine: Machine | undefined;
  readonly #scheduler: Scheduler;
  readonly #deleter: Deleter;
  /** By pod UID, from the pod's end until its release. */
  readonly #captures = new Map<string, Capture>();
  readonly #closing = new AbortController();

  constructor(options: LocalPlatformOptions) {
    this.#options = options;
    this.#folders = new RunFolders(options.runFolder);
    setMaxListeners(0, this.#closing.signal);
    this.#children = new Children(
      this.#folders.children,
      {
        onChanged: (child) => this.#closing.signal.aborted || options.onChanged(child),
        onGone: (child) => this.#closing.signal.aborted || options.onGone(child),
        onUnrecorded: (error) => this.#warn("NotRecorded", `cannot record a step's state: ${messageOf(error)}`),
      },
      (child) => (child.kind === "Pod" && !hasFinished(child) && !hasGates(child) ? orphaned(child) : child),
    );
    this.#machine = options.runtime || options.execute ? this.#createMachine(options.runtime ?? NO_RUNTIME) : undefined;
    this.#deleter = new Deleter(this.#children, this.#folders, (error) => this.#warn("NotRemoved", messageOf(error)));
    this.#scheduler = new Scheduler({
      children: this.#children,
      machine: this.#machine,
      maxPods: options.maxPods,
      onOutput: (pod, stream, chunk) => options.onOutput(pod, stream, chunk),
      evicts: (pod) => options.evicts?.(pod) ?? false,
      onEnded: (pod, capture) => {
        if (capture) this.#captures.set(pod.metadata.uid, capture);
        this.#deleter.podEnded(pod);
      },
    });
  }

  async create(manifest: ChildManifest): Promise<Child> {
    const existing = this.#children.named(keyOf(manifest));
    if (existing) return existing;
    const isPossible = this.#options.runtime !== undefined || isExecutorPod(manifest);
    if (this.#machine === undefined || !isPossible || this.#closing.signal.aborted) {
      throw new PortError("denied", `run ${this.#options.run.name} is no longer running, so nothing can start in it`);
    }
    const admitted = admit(manifest, this.#machine.runtime.name);
    const child = this.#children.add(admitted);
    if (child.kind !== "Pod" || manifest.kind !== "Pod") return child;
    this.#scheduler.register(child, manifest);
    return hasGates(child) ? child : this.#scheduler.schedule(child);
  }

  refresh(child: Child): Promise<Child | undefined> {
    return this.#deleter.removeIfFree(child);
  }

  async listChildren(): Promise<Child[]> {
    return this.#children.all();
  }

  async ungate(pod: Pod): Promise<Child | undefined> {
    const current = this.#children.current(pod);
    const gates = current?.spec.schedulingGates ?? [];
    if (current === undefined || hasFinished(current) || !gates.some(isOurGate)) return current;
    const others = gates.filter((gate) => !isOurGate(gate));
    const ungated = { ...current, spec: { ...current.spec, schedulingGates: others.length > 0 ? others : undefined } };
    return hasGates(ungated) ? this.#children.update(ungated) : this.#scheduler.schedule(ungated);
  }

  async stop(pod: Pod, why: Stop): Promise<Child | undefined> {
    const current = this.#children.current(pod);
    if (current?.metadata.resourceVersion !== pod.metadata.resourceVersion) return current;
    const metadata = {
      ...current.metadata,
      annotations: { ...current.metadata.annotations, ...stopAnnotations(why) },
    };
    return this.#scheduler.end(
      { ...current, metadata, spec: { ...current.spec, activeDeadlineSeconds: 1 } },
      "deadline",
    );
  }

  async release(pod: Pod): Promise<Child | undefined> {
    const current = this.#children.current(pod);
    if (current === undefined) return undefined;
    const { finalizers = [], labels } = current.metadata;
    const others = finalizers.filter((entry) => entry !== FINALIZERS.result);
    if (others.length < finalizers.length || labels?.[LABEL.completed] !== "true") {
      const metadata = { ...current.metadata, finalizers: others, labels: { ...labels, [LABEL.completed]: "true" } };
      this.#children.update({ ...current, metadata });
    }
    this.#captures.delete(pod.metadata.uid);
    return this.#deleter.removeIfFree(pod);
  }

  async delete(child: Child, { ifUnchanged }: { ifUnchanged: boolean }): Promise<Child | undefined> {
    const current = this.#children.current(child);
    if (current === undefined) return undefined;
    if (ifUnchanged && current.metadata.resourceVersion !== child.metadata.resourceVersion) return current;
    if (!current.metadata.deletionTimestamp) {
      const deleted = markedDeleted(current);
      if (deleted.kind === "Pod") this.#scheduler.end(deleted, "deletion");
      else this.#children.update(deleted);
    }
    return this.#deleter.removeIfFree(child);
  }

  async unprotect(claim: Claim): Promise<Child | undefined> {
    const user = this.#children.current(claim) && this.#deleter.liveUserOf(claim);
    if (user) throw new PortError("transient", `pod ${user.metadata.name} still uses it`);
    return this.#deleter.removeIfFree(claim);
  }

  async collect(pod: Pod): Promise<Capture | undefined> {
    const current = this.#children.current(pod);
    if (current && !hasFinished(current)) return this.#scheduler.captureOf(current);
    const lost = "the step never ran, or the process that ran it ended before storing them";
    return this.#captures.get(pod.metadata.uid) ?? { outputs: { lost } };
  }

  async tailLog(pod: Pod, lines: number): Promise<string> {
    if (this.#children.current(pod) === undefined) return "";
    // A Job names its containers as it likes.
    const names = pod.status.containerStatuses?.map(({ name }) => name) ?? [];
    const container = names.find((name) => name === MAIN_CONTAINER) ?? names[0] ?? MAIN_CONTAINER;
    return readLastLines(this.#folders.logOf(pod.metadata.name, container), lines);
  }

  async progressOf(pod: Pod): Promise<string | undefined> {
    const folder = volumeFolderOf(join(this.#folders.scratch, pod.metadata.uid), ARGO_VOLUME);
    return (await readEnd(join(folder, PROGRESS_FILE), MAX_PROGRESS_BYTES))?.end.toString();
  }

  emitEvent(event: RunEvent): void {
    this.#options.onEvent?.(event);
  }

  /** Sends SIGKILL to every running step, before it returns. */
  killAll(): void {
    this.#scheduler.killAll();
  }

  /** Kills what still runs and removes all that is not retained. Rejects if something stays; `reapRun` tries again. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#scheduler.close();
    await this.#deleter.idle();
    this.#children.close();
    if (this.#machine === undefined) return;
    this.#machine.tracker.close();
    await reapRun(this.#folders.root);
  }

  #createMachine(runtime: Runtime): Machine {
    const folders = this.#folders;
    const supplied = new Supplied(this.#options.supplied);
    const tracker = new Tracker(folders.marks);
    runtime.onError?.((message) => this.#warn("EngineNotAnswering", message));
    mkdirSync(folders.scratch, { recursive: true, mode: 0o700 });
    if (this.#options.artifactFolder !== undefined) noteArtifactOwner(folders, this.#options.run.uid);
    return {
      runtime,
      folders,
      supplied,
      artifactFolder: this.#options.artifactFolder,
      execute: this.#options.execute,
      tracker,
      tunnelTo: runtime.tunnelTo?.bind(runtime, tracker),
      pipes: new Pipes(join(folders.scratch, "pipes")),
      closing: this.#closing.signal,
      warn: (reason, message) => this.#warn(reason, message),
      claimFolder: (name) => {
        const isOwn = this.#children.named(`PersistentVolumeClaim/${name}`) !== undefined;
        if (!isOwn && !supplied.hasClaim(name)) throw new Error(`persistentvolumeclaim "${name}" not found`);
        const folder = isOwn ? folders.claim(name) : folders.suppliedClaim(name);
        makeSharedFolder(folder);
        return folder;
      },
    };
  }

  #warn(reason: string, message: string): void {
    this.emitEvent({ type: "Warning", reason, message });
  }
}

function isOurGate({ name }: { name: string }): boolean {
  return name === SCHEDULING_GATE;
}
