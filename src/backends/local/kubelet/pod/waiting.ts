import { once } from "node:events";
import { backoffMs, DEFAULT_BACKOFF } from "../../../../util/backoff.ts";
import { messageOf } from "../../../../util/errors.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import type { PodContext } from "./pod-context.ts";

/** Ends early, and as a success, when one of the signals is aborted. */
export function pause(delayMs: number, ...signals: AbortSignal[]): Promise<void> {
  if (signals.some((signal) => signal.aborted)) return Promise.resolve();
  return new Promise((settle) => {
    const end = (): void => {
      cancel();
      for (const signal of signals) signal.removeEventListener("abort", end);
      settle();
    };
    const cancel = systemClock.after(delayMs, end);
    for (const signal of signals) signal.addEventListener("abort", end);
  });
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** A pod of which something may still be running must not be reported as ended, so this insists. */
export async function insistOnRemoval(
  { pod, machine }: PodContext,
  remove: () => Promise<void> | undefined,
): Promise<void> {
  for (let failures = 1; ; failures += 1) {
    try {
      return await remove();
    } catch (error) {
      if (machine.closing.aborted) return;
      const message = `cannot remove the container of ${pod.metadata.name}, and will keep trying: ${messageOf(error)}`;
      if (failures === 1) machine.warn("FailedKillPod", message);
      await pause(backoffMs(DEFAULT_BACKOFF, failures, Math.random()), machine.closing);
    }
  }
}
