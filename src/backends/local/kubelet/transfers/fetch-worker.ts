// Stands in for the init container that fetches a pod's input artifacts.
import { mkdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { OutageError } from "../../../../locations/errors.ts";
import { FETCH_CONTAINER, OUTAGE_EXIT_CODE, type TransferRequest } from "../../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../../model/keys.ts";
import { messageOf } from "../../../../util/errors.ts";
import { isWithin, placeInMounts, resolveInside } from "../../runtimes/paths.ts";
import { type Exit, type Mount, STOPPED } from "../../runtimes/runtime.ts";
import { environmentOf } from "../configuration/environment.ts";
import { makeSharedFolder, outerFirst, type PodVolumes } from "../configuration/volumes.ts";
import { isExecutorPod } from "../executor.ts";
import { type ContainerState, now, terminatedState } from "../pod-status.ts";
import { ContainerOutput } from "../pod/container-output.ts";
import { containerScratchOf, type PodContext, type Worker } from "../pod/pod-context.ts";
import { transferContextOf } from "./context.ts";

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
    for (const [index, { artifact, target }] of outerFirst(inputs).entries()) {
      try {
        const held = this.#placeInFolder(artifact.path, target);
        const source = held ?? join(this.#context.scratch, `input-${index}`);
        mkdirSync(this.#context.scratch, { recursive: true, mode: 0o700 });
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
