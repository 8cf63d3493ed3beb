// Stands in for the container of a pod that does an executor task.
import type { ExecutorOutcome } from "../../../../executor/tasks/execute.ts";
import { type CapturedFile, MAX_FILE_BYTES } from "../../../../model/children/capture.ts";
import { MAIN_CONTAINER } from "../../../../model/keys.ts";
import { messageOf } from "../../../../util/errors.ts";
import { STOPPED } from "../../runtimes/runtime.ts";
import { type ContainerState, now, terminatedState } from "../pod-status.ts";
import { ContainerOutput } from "../pod/container-output.ts";
import type { PodContext, Worker } from "../pod/pod-context.ts";
import type { PodServices } from "./preparation.ts";

export class ExecutorWorker implements Worker {
  readonly name = MAIN_CONTAINER;
  state: ContainerState;
  hasFinished = false;
  outputs: Worker["outputs"];
  readonly #context: PodContext;
  readonly #services: PodServices;

  constructor(context: PodContext, services: PodServices, waitingReason: string) {
    this.state = { waiting: { reason: waitingReason } };
    this.#context = context;
    this.#services = services;
  }

  get isReady(): boolean {
    return this.state.running !== undefined;
  }

  async run(): Promise<void> {
    if (this.#context.ending.aborted) return;
    const startedAt = now();
    const output = new ContainerOutput(this.name, this.#context);
    this.state = { running: { startedAt } };
    this.#context.onState();
    const { exitCode, message, stdout, files = {} } = await this.#perform(output);
    if (stdout) output.write("stdout", Buffer.from(stdout));
    output.close();
    const contents = new Map(Object.entries(files));
    this.outputs = await output.capture((path) => capturedFileOf(contents.get(path)));
    await this.#services.saver.save(this.name, output);
    this.hasFinished = true;
    this.state = terminatedState({ exitCode, message }, startedAt);
  }

  async #perform(output: ContainerOutput): Promise<ExecutorOutcome> {
    const { pod, machine, ending } = this.#context;
    try {
      if (machine.execute === undefined) throw new Error("this run has no way to execute such a task");
      return await machine.execute(pod, {
        secret: (name, key) => machine.supplied.secretAt(name, key),
        signal: ending,
        tunnelTo: machine.tunnelTo,
        log: (line) => output.write("stderr", Buffer.from(`${line}\n`)),
        inputAt: (path) => this.#services.inputs?.placeOf(path),
        folder: machine.artifactFolder,
      });
    } catch (error) {
      return ending.aborted ? STOPPED : { exitCode: 1, message: messageOf(error) };
    }
  }
}

function capturedFileOf(content: string | undefined): CapturedFile | undefined {
  if (content === undefined) return undefined;
  return Buffer.byteLength(content) > MAX_FILE_BYTES ? { problem: "too-large" } : { content };
}
