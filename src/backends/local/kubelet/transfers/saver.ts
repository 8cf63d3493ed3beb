// Stores a pod's output artifacts and logs, as each container ends.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { faultOf } from "../../../../locations/errors.ts";
import {
  SAVE_CONTAINER,
  type TransferRequest,
  type TransferResult,
  type TransferResults,
} from "../../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../../model/keys.ts";
import { messageOf } from "../../../../util/errors.ts";
import type { StartedContainer } from "../../runtimes/runtime.ts";
import { ContainerOutput } from "../pod/container-output.ts";
import type { PodContext } from "../pod/pod-context.ts";
import { removeFolder } from "../remove-folder.ts";
import { transferContextOf } from "./context.ts";

export class Saver {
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
