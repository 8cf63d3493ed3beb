import type { TransferContext } from "../../../artifacts/context.ts";
import type { Machine } from "../pod-context.ts";

export function transferContextOf({ supplied, artifactFolder }: Machine, signal: AbortSignal): TransferContext {
  return { secret: (name, key) => supplied.secretAt(name, key), folder: artifactFolder, signal };
}
