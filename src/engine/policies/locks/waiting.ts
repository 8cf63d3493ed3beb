// From a `synchronization` block to a wait for its locks.
import type { Scope } from "../../../expression/scope.ts";
import { TemplateError } from "../../../model/errors.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { type LockClaim, TURN } from "../../../model/run/locks.ts";
import { timeOf } from "../../../model/time.ts";
import type { Cancellation } from "../../context/cancellation.ts";
import { resolveFully } from "../../scope/resolve.ts";
import type { RunState } from "../../state/run-state.ts";

const TURN_MESSAGE = "Workflow processing has been postponed because too many workflows are already running";

export interface LockWait extends LockClaim {
  readonly priority: number | undefined;
  readonly cancellation: Cancellation;
  readonly onWaiting: (lock: string, message: string) => void;
}

/** May throw the user's mistake. */
export function lockNames(synchronization: Template["synchronization"], home: string, scope: Scope): string[] {
  const { mutexes = [], mutex, semaphores = [], semaphore } = resolveFully(synchronization ?? {}, scope);
  const names = [
    ...[...mutexes, ...(mutex ? [mutex] : [])].map(({ namespace, name }) => [namespace || home, "Mutex", name]),
    ...[...semaphores, ...(semaphore ? [semaphore] : [])].map(({ namespace, configMapKeyRef: ref }) => [
      namespace || home,
      "ConfigMap",
      ref?.name,
      ref?.key,
    ]),
  ];
  for (const parts of names) {
    // Only a mutex's own name, which comes last, can hold a slash and still be read back.
    const fixed = parts[1] === "Mutex" ? parts.slice(0, 2) : parts;
    if (parts.some((part) => !part) || fixed.some((part) => part?.includes("/"))) {
      throw new TemplateError(`'${parts.join("/")}' is not the name of a lock`);
    }
  }
  return [...new Set(names.map((parts) => parts.join("/")))];
}

/** Unless the outcome is `granted`, nothing is held. */
export function awaitLocks(
  { workQueue, locks, record }: RunState,
  wait: LockWait,
  done: (outcome: "granted" | "cancelled" | TemplateError) => void,
): void {
  const { holder, cancellation, priority = 0 } = wait;
  if (cancellation.cause) return done("cancelled");
  const finish = (outcome: Parameters<typeof done>[0]): void => {
    stopListening();
    if (outcome !== "granted") locks.release(holder);
    workQueue.defer(() => done(outcome));
  };
  const stopListening = cancellation.listen(() => finish("cancelled"));
  const createdAt = timeOf(record.run.metadata.creationTimestamp) ?? 0;
  locks.request({ holder, locks: wait.locks, priority, createdAt }, (answer) => {
    if (answer.type === "granted") return finish("granted");
    if (answer.type === "invalid") return finish(new TemplateError(answer.message));
    const { lock, free, limit } = answer;
    wait.onWaiting(lock, holder === TURN ? TURN_MESSAGE : `Waiting for ${lock} lock. Lock status: ${free}/${limit}`);
  });
}
