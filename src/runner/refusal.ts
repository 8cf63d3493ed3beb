import type { RefusalKind } from "../engine/effects.ts";
import { PortError } from "./ports.ts";

export function describeFailure(error: unknown): { kind: RefusalKind; message: string } {
  return {
    kind: error instanceof PortError ? error.kind : "transient",
    message: error instanceof Error ? error.message : String(error),
  };
}
