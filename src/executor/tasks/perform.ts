// Does one errand, and gives what a container would leave behind.
import { OutageError } from "../../locations/errors.ts";
import type { Errand } from "../../model/children/executor-task.ts";
import { OUTAGE_EXIT_CODE } from "../../model/children/transfers.ts";
import { messageOf } from "../../util/errors.ts";
import type { ErrandContext, Findings } from "./context.ts";

/** As Argo's executor exits. */
const FAILED = 64;
const TERMINATED = 143;

export interface ErrandOutcome {
  readonly exitCode: number;
  readonly message: string | undefined;
  readonly stdout: string | Buffer;
  readonly files: Readonly<Record<string, string>>;
}

export async function performErrand(errand: Errand | undefined, context: ErrandContext): Promise<ErrandOutcome> {
  let failedWith = FAILED;
  const findings = await dispatch(errand, context).catch((error: unknown): Findings => {
    if (error instanceof OutageError) failedWith = OUTAGE_EXIT_CODE;
    return { failure: messageOf(error) };
  });
  const { result, files = {}, failure } = findings;
  if (failure !== undefined) context.log(failure);
  // The engine takes one newline off each output.
  return {
    exitCode: failure === undefined ? 0 : context.signal.aborted ? TERMINATED : failedWith,
    message: failure,
    stdout: typeof result === "string" ? `${result}\n` : (result ?? ""),
    files: Object.fromEntries(Object.entries(files).map(([path, content]) => [path, `${content}\n`])),
  };
}

async function dispatch(errand: Errand | undefined, context: ErrandContext): Promise<Findings> {
  switch (errand?.type) {
    case "resource":
      return (await import("./resource/resource.ts")).actOnResource(errand, context);
    case "http":
      return (await import("./http/http.ts")).callHttp(errand, context);
    case "data":
      return (await import("./data.ts")).transformData(errand, context);
    case "delete-artifacts":
      return (await import("./delete-artifacts.ts")).deleteArtifacts(errand, context);
    case undefined:
      throw new Error("the pod's errand cannot be read: its image may be of another release than the controller");
  }
}
