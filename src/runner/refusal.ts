import type { RefusalKind } from "../engine/effects.ts";
import { messageOf } from "./message-of.ts";
import { PortError } from "./ports.ts";

export function describeFailure(error: unknown): { kind: RefusalKind; message: string } {
  return {
    kind: error instanceof PortError ? error.kind : "transient",
    message: messageOf(error),
  };
}
