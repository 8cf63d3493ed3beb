// Stands in for the two containers that move a pod's artifacts on a cluster.
import { appendFileSync, mkdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import type { TransferContext } from "../../../../locations/context.ts";
import { faultOf, OutageError } from "../../../../locations/errors.ts";
import { isWithin } from "../../../../locations/files.ts";
import {
  entryNameOf,
  FETCH_CONTAINER,
  OUTAGE_EXIT_CODE,
  SAVE_CONTAINER,
  type TransferRequest,
  type TransferResult,
  type TransferResults,
} from "../../../../model/children/transfers.ts";
import { INPUT_VOLUME, MAIN_CONTAINER } from "../../../../model/keys.ts";
import { messageOf } from "../../../../util/errors.ts";
import { type Exit, type Mount, type StartedContainer, STOPPED } from "../../runtimes/runtime.ts";
import { placeInMounts, resolveInside } from "../../runtimes/step-files.ts";
import { environmentOf } from "../configuration/environment.ts";
import { makeSharedFolder, outerFirst, type PodVolumes } from "../configuration/volumes.ts";
import { type ContainerState, now, terminatedState } from "../pod-status.ts";
import { ContainerOutput } from "../pod/container-output.ts";
import { containerScratchOf, isExecutorPod, type PodContext, type Worker } from "../pod/pod-context.ts";
import { removeFolder } from "../remove-folder.ts";

/** Fetches the inputs, as an init container. */
export class FetchWorker implements Worker {
  readonly name = FETCH_CONTAINER;
  readonly isReady = false;
  hasFinished = false;
  state: ContainerState = { waiting: { reason: "PodInitializing" } };
  readonly #request: TransferRequest;
  readonly #context: PodContext;
  readonly #volumes: PodVolumes;
  /** Of the inputs that lie in no volume. */
  readonly #mounts: Mount[] = [];
  /** By the artifact's path. */
  readonly #places = new Map<string, string>();

  constructor(request: TransferRequest, context: PodContext, volumes: PodVolumes) {
    this.#request = request;
    this.#context = context;
    this.#volumes = volumes;
  }

  isReadBy(container: string): boolean {
    return (this.#request.readers ?? [MAIN_CONTAINER]).includes(container);
  }

  mountsOf(container: string): readonly Mount[] {
    return this.isReadBy(container) ? this.#mounts : [];
  }

  placeOf(path: string): string | undefined {
    return this.#places.get(path);
  }

  async run(): Promise<void> {
    const startedAt = now();
    this.state = { running: { startedAt } };
    const output = new ContainerOutput(this.name, this.#context);
    const exit = await this.#fetchAll(output);
    output.close();
    this.hasFinished = true;
    this.state = terminatedState(exit, startedAt);
  }

  async #fetchAll(output: ContainerOutput): Promise<Exit> {
    const { machine, ending } = this.#context;
    const context = transferContextOf(this.#context, ending, output);
    // Only in an image can a step be another user than we are.
    const options = { shared: machine.runtime.name === "container" };
    const { fetchArtifact } = await import("../../../../locations/artifacts.ts");
    this.#context.onState();
    const inputs = this.#request.inputs.map((artifact) => ({ artifact, target: resolve("/", artifact.path) }));
    for (const { artifact, target } of outerFirst(inputs)) {
      try {
        const held = this.#placeInFolder(artifact.path, target);
        mkdirSync(this.#context.scratch, { recursive: true, mode: 0o700 });
        const source = held ?? join(this.#inputFolder(), entryNameOf(artifact, this.#request.inputs));
        if ((await fetchArtifact(artifact, source, context, options)) === "missing") continue;
        this.#places.set(artifact.path, source);
        if (held === undefined) this.#mounts.push({ source, target, readOnly: false, foreign: false });
      } catch (error) {
        if (ending.aborted) return STOPPED;
        const exitCode = error instanceof OutageError ? OUTAGE_EXIT_CODE : 1;
        return { exitCode, message: `artifact ${artifact.name} failed to load: ${messageOf(error)}` };
      }
    }
    return { exitCode: 0 };
  }

  /** The pod has the volume only if one of its containers mounts it by name. */
  #inputFolder(): string {
    const folder =
      this.#volumes.folderOf(this.#request.volume ?? INPUT_VOLUME) ?? join(this.#context.scratch, "inputs");
    makeSharedFolder(folder);
    return folder;
  }

  /** Where the path is on this machine, if it lies in a volume or another input. No link leads it out of those. */
  #placeInFolder(path: string, target: string): string | undefined {
    const mounts = outerFirst([...this.#foldersOfMain(path), ...this.#mounts]);
    const mountAt = (inner: string): Mount | undefined => mounts.findLast((mount) => isWithin(inner, mount.target));
    const locate = (inner: string): string | undefined => placeInMounts(inner, mounts);
    if (mountAt(target) === undefined) return undefined;
    // A link at the path itself is replaced.
    const resolved = join(resolveInside(dirname(target), locate), basename(target));
    const [mount, place] = [mountAt(resolved), locate(resolved)];
    if (mount === undefined || place === undefined) throw new Error(`a link leads ${path} out of its volume`);
    if (mount.readOnly) throw new Error(`${path} is in a read-only volume`);
    if (mount.foreign)
      throw new Error(`${path} is in a hostPath, and a local run creates nothing outside its own folder`);
    makeSharedFolder(dirname(place));
    return place;
  }

  #foldersOfMain(path: string): Mount[] {
    const { pod, machine } = this.#context;
    const main = pod.spec.containers.find(({ name }) => name === MAIN_CONTAINER);
    if (main === undefined || isExecutorPod(pod)) return [];
    if (machine.runtime.name !== "host") {
      const needsEnv = main.volumeMounts?.some(({ subPathExpr }) => subPathExpr);
      const env = needsEnv
        ? environmentOf(pod, main, machine.supplied, machine.runtime.name)
        : new Map<string, string>();
      return this.#volumes.mountsOf(main, env);
    }
    if (isAbsolute(main.workingDir ?? "")) {
      throw new Error(`with an absolute workingDir, the host runtime has no folder of its own to put ${path} in`);
    }
    const source = join(containerScratchOf(this.#context, MAIN_CONTAINER), resolve("/", main.workingDir ?? ""));
    return [{ source, target: "/", readOnly: false, foreign: false }];
  }
}

/** Stores the output artifacts and logs, as each container ends. */
export class ArtifactSaver {
  readonly #request: Pick<TransferRequest, "outputs" | "logs" | "owner">;
  readonly #context: PodContext;
  readonly #results = new Map<string, TransferResult>();

  constructor(request: TransferRequest | undefined, context: PodContext) {
    this.#request = request ?? { outputs: [], logs: [] };
    this.#context = context;
  }

  /** Undefined if nothing was asked for. What has not been stored by now is missing. */
  get results(): TransferResults | undefined {
    const names = [...this.#request.outputs, ...this.#request.logs].map(({ name }) => name);
    if (names.length === 0) return undefined;
    return Object.fromEntries(names.map((name) => [name, this.#results.get(name) ?? "missing"]));
  }

  hasWorkFor(container: string): boolean {
    const { outputs, logs } = this.#request;
    return (container === MAIN_CONTAINER && outputs.length > 0) || logs.some((log) => log.container === container);
  }

  /** `started` is undefined if the container has no files. */
  async save(container: string, { archivedLog }: ContainerOutput, started?: StartedContainer): Promise<void> {
    if (!this.hasWorkFor(container)) return;
    const { scratch, ending, killed } = this.#context;
    // A stop aborts what is under way. A step that was itself stopped has the rest of its grace period.
    const signal = ending.aborted ? killed : ending;
    const output = new ContainerOutput(SAVE_CONTAINER, this.#context);
    const context = { ...transferContextOf(this.#context, signal, output), owner: this.#request.owner };
    const { saveArtifact, saveFile } = await import("../../../../locations/artifacts.ts");
    const attempt = async (name: string, save: () => Promise<TransferResult>): Promise<void> => {
      try {
        signal.throwIfAborted();
        mkdirSync(scratch, { recursive: true, mode: 0o700 });
        this.#results.set(name, await save());
      } catch (error) {
        this.#results.set(
          name,
          signal.aborted ? { failed: "the step was stopped" } : { failed: messageOf(error), fault: faultOf(error) },
        );
      }
    };

    for (const log of this.#request.logs) {
      if (log.container !== container || archivedLog === undefined) continue;
      await attempt(log.name, async () => {
        if (archivedLog.failure !== undefined) return { failed: archivedLog.failure };
        // A silent container has an empty log.
        appendFileSync(archivedLog.path, "");
        await saveFile(log, archivedLog.path, context);
        return "saved";
      });
    }
    for (const [index, artifact] of container === MAIN_CONTAINER ? this.#request.outputs.entries() : []) {
      const spare = join(scratch, `output-${index}`);
      await attempt(artifact.name, async () => {
        const source = await started?.locate(artifact.path, spare, signal);
        return source === undefined ? "missing" : saveArtifact(artifact, source, context);
      });
      // It goes with the rest of the scratch space at the latest.
      await removeFolder(spare).catch(() => undefined);
    }
    output.close();
  }
}

/** `output` is that of the container which would do the work on a cluster. */
function transferContextOf(
  { machine, scratch }: PodContext,
  signal: AbortSignal,
  output: ContainerOutput,
): TransferContext {
  return {
    secret: (name, key) => machine.supplied.secretAt(name, key),
    markProcess: () => machine.tracker.markStep(),
    tunnelTo: machine.tunnelTo,
    folder: machine.artifactFolder,
    scratch,
    signal,
    retryBudget: { log: (line) => output.write("stderr", Buffer.from(`${line}\n`)) },
  };
}
