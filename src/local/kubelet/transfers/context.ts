import type { TransferContext } from "../../../artifacts/context.ts";
import type { PodContext } from "../pod/pod-context.ts";

export function transferContextOf({ machine, scratch }: PodContext, signal: AbortSignal): TransferContext {
  return {
    secret: (name, key) => machine.supplied.secretAt(name, key),
    markProcess: () => machine.traces.markStep(),
    folder: machine.artifactFolder,
    scratch,
    signal,
  };
}
