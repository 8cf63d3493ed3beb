// Where what a container prints goes: its log, the terminal, and if they are wanted its result and an archive.
import { join } from "node:path";
import {
  type CapturedFile,
  type CapturedOutputs,
  capturedText,
  type CaptureRequest,
  captureRequestOf,
  MAX_RESULT_BYTES,
} from "../../../../model/children/capture.ts";
import { transferRequestOf } from "../../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../../model/keys.ts";
import { messageOf } from "../../../../util/errors.ts";
import { ARCHIVED_LOG, LogWriter, readLastLines } from "../logs.ts";
import type { PodContext, Stream } from "./pod-context.ts";

export class ContainerOutput {
  /** Undefined unless the log is archived. This copy is cut at its end, and the run's own at its start. */
  readonly archivedLog: { readonly path: string; failure?: string } | undefined;
  readonly #context: PodContext;
  readonly #logPath: string;
  readonly #logs: LogWriter[];
  readonly #request: CaptureRequest | undefined;
  /** Standard output, for as long as it fits a result. */
  readonly #stdout: Buffer[] = [];
  #stdoutBytes = 0;

  constructor(container: string, context: PodContext) {
    const { pod, machine, scratch } = context;
    this.#context = context;
    this.#request = container === MAIN_CONTAINER ? captureRequestOf(pod) : undefined;
    this.#logPath = machine.folders.logOf(pod.metadata.name, container);
    const warn = (error: unknown): void =>
      machine.warn("LogNotKept", `the rest of the log of ${pod.metadata.name} is not kept: ${messageOf(error)}`);
    this.#logs = [new LogWriter(this.#logPath, warn)];
    if (!transferRequestOf(pod)?.logs.some((log) => log.container === container)) return;
    const archived: ContainerOutput["archivedLog"] = { path: join(scratch, `log-${container}`) };
    this.#logs.push(new LogWriter(archived.path, (error) => (archived.failure = messageOf(error)), ARCHIVED_LOG));
    this.archivedLog = archived;
  }

  write(stream: Stream, chunk: Buffer): void {
    if (stream === "stdout" && this.#request?.result) {
      this.#stdoutBytes += chunk.length;
      if (this.#stdoutBytes <= MAX_RESULT_BYTES) this.#stdout.push(chunk);
    }
    for (const log of this.#logs) log.write(chunk);
    this.#context.onOutput(stream, chunk);
  }

  close(): void {
    for (const log of this.#logs) log.close();
  }

  lastLines(count: number): Promise<string> {
    return readLastLines(this.#logPath, count);
  }

  /** Resolves to undefined unless the pod asks for this container's outputs. */
  async capture(
    read: (path: string) => Promise<CapturedFile> | CapturedFile | undefined,
  ): Promise<CapturedOutputs | { lost: string } | undefined> {
    if (this.#request === undefined) return undefined;
    const files: CapturedFile[] = [];
    try {
      for (const path of this.#request.files) files.push((await read(path)) ?? { problem: "unreadable" });
    } catch (error) {
      return { lost: messageOf(error) };
    }
    if (!this.#request.result) return { files };
    const isTooLarge = this.#stdoutBytes > MAX_RESULT_BYTES;
    return { result: isTooLarge ? { problem: "too-large" } : capturedText(Buffer.concat(this.#stdout)), files };
  }
}
