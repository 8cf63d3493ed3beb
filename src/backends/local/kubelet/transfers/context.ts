import type { TransferContext } from "../../../../locations/context.ts";
import type { ContainerOutput } from "../pod/container-output.ts";
import type { PodContext } from "../pod/pod-context.ts";

/** `output` is that of the container which would do the work on a cluster. */
export function transferContextOf(
  { machine, scratch }: PodContext,
  signal: AbortSignal,
  output: ContainerOutput,
): TransferContext {
  return {
    secret: (name, key) => machine.supplied.secretAt(name, key),
    markProcess: () => machine.traces.markStep(),
    folder: machine.artifactFolder,
    scratch,
    signal,
    patience: { log: (line) => output.write("stderr", Buffer.from(`${line}\n`)) },
  };
}
