// A pod records that we stopped it, and why, since its end may be judged by another controller.
import type { Pod } from "../children/child.ts";
import { ANNOTATION } from "../keys.ts";
import { endReasonSchema } from "../run/node-state.ts";
import type { Stop } from "../run/verdict.ts";
import { importStop } from "./import-status.ts";

export function stopAnnotations({ message, reason = "Cancelled" }: Stop): Record<string, string> {
  return { [ANNOTATION.stopped]: message, [ANNOTATION.stopReason]: reason };
}

/** Why we stopped it, if we did. `stoppedFailure` reads that as a verdict. */
export function stopReasonOf({ metadata: { annotations } }: Pod): Stop | undefined {
  const message = annotations?.[ANNOTATION.stopped];
  if (message === undefined) return undefined;
  const reason = endReasonSchema.safeParse(annotations?.[ANNOTATION.stopReason]).data;
  return reason ? { message, reason } : importStop(message);
}
