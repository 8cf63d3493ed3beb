import type { TransferContext } from "../../../artifacts/context.ts";
import type { PodContext } from "../pod-context.ts";

export function transferContextOf({ machine, scratch }: PodContext, signal: AbortSignal): TransferContext {
  const { supplied, artifactFolder } = machine;
  return { secret: (name, key) => supplied.secretAt(name, key), folder: artifactFolder, scratch, signal };
}
