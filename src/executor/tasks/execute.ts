// Does one executor task, and gives what a container would leave behind.
import { OutageError } from "../../locations/errors.ts";
import type { ExecutorTask } from "../../model/children/executor-task.ts";
import { OUTAGE_EXIT_CODE } from "../../model/children/transfers.ts";
import { messageOf } from "../../util/errors.ts";
import type { ExecutorContext, TaskResult } from "./context.ts";

/** Argo's executor exits with the same codes. */
const FAILED = 64;
const TERMINATED = 143;

export interface ExecutorOutcome {
  readonly exitCode: number;
  /** The container's termination message. */
  readonly message?: string | undefined;
  readonly stdout?: string | Buffer;
  /** By the paths of the pod's `CaptureRequest`. */
  readonly files?: Readonly<Record<string, string>>;
}

export async function execute(task: ExecutorTask | undefined, context: ExecutorContext): Promise<ExecutorOutcome> {
  let failedWith = FAILED;
  const outcome = await dispatch(task, context).catch((error: unknown): TaskResult => {
    if (error instanceof OutageError) failedWith = OUTAGE_EXIT_CODE;
    return { failure: messageOf(error) };
  });
  const { result, files = {}, failure } = outcome;
  if (failure !== undefined) context.log(failure);
  // The engine takes one newline off each output.
  return {
    exitCode: failure === undefined ? 0 : context.signal.aborted ? TERMINATED : failedWith,
    message: failure,
    stdout: typeof result === "string" ? `${result}\n` : (result ?? ""),
    files: Object.fromEntries(Object.entries(files).map(([path, content]) => [path, `${content}\n`])),
  };
}

async function dispatch(task: ExecutorTask | undefined, context: ExecutorContext): Promise<TaskResult> {
  switch (task?.type) {
    case "resource":
      return (await import("./resource/resource.ts")).actOnResource(task, context);
    case "delete-objects":
      return (await import("./resource/teardown.ts")).deleteMade(task, context);
    case "http":
      return (await import("./http/http.ts")).callHttp(task, context);
    case "data":
      return (await import("./data.ts")).transformData(task, context);
    case "delete-artifacts":
      return (await import("./delete-artifacts.ts")).deleteArtifacts(task, context);
    case undefined:
      throw new Error("the pod's task cannot be read: its image may be of another release than the controller");
  }
}
