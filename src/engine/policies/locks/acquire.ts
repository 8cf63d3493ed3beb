// Acquires the locks that a `synchronization` block names.
import type { Scope } from "../../../expression/scope.ts";
import { catchTemplateError, TemplateError } from "../../../model/errors.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { type LockClaim, PARALLELISM_LOCK } from "../../../model/run/locks.ts";
import { lockWaitMessage, POSTPONED_MESSAGE, unreadRunMessage } from "../../../model/run/messages.ts";
import type { Wait } from "../../../model/run/node-state.ts";
import { hasEnded, heldBackFields, isHeldBack, isTask } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { Cancellation } from "../../context/cancellation.ts";
import { type Done, type Invocation, mayStart, nodeTypeOf, type RunTemplate } from "../../context/frame.ts";
import { resolveFully } from "../../scope/resolve.ts";
import { errorEnding } from "../../state/node-table.ts";
import type { RunState } from "../../state/run-state.ts";

export interface LockWait extends LockClaim {
  readonly priority: number | undefined;
  readonly cancellation: Cancellation;
  readonly onWaiting: (message: string, waiting: Wait) => void;
}

/** May throw a `TemplateError`. */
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
    if (answer.type === "undecided") return wait.onWaiting(unreadRunMessage(answer.unreadRun), { for: "other" });
    const { lock, free, limit } = answer;
    if (holder === PARALLELISM_LOCK) wait.onWaiting(POSTPONED_MESSAGE, { for: "admission" });
    else wait.onWaiting(lockWaitMessage(lock, free, limit), { for: "lock", lock, limit });
  });
}

/** Runs a template under its locks, which span all of its attempts. */
export function withLocks(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template, scope, nodeFields } = invocation;
  const { locks, nodes, record, spec } = frame.run;
  const { namespace, name } = record.run.metadata;
  if (!template.synchronization) return run(invocation, done);

  // A holder is named after its node, so the node is there from the start.
  const isRetried = (template.retryStrategy ?? spec.retryStrategy) !== undefined;
  const node = nodes.holdBack(place, { ...nodeFields, type: isRetried ? "Retry" : nodeTypeOf(template) });
  const holder = `${namespace}/${name}/${node.id}`;
  const show = (message: string | undefined, waiting: Wait | undefined): void => {
    if (message === node.message || hasEnded(node)) return;
    nodes.show(node, message, waiting);
    if (isHeldBack(node)) nodes.update(node, heldBackFields(waiting?.for === "lock" ? waiting.lock : undefined));
  };
  const leave: Done = (result) => {
    locks.release(holder);
    done(result);
  };
  const proceed = (): void => run(invocation, leave);
  const fail = (error: TemplateError): void => {
    nodes.end(node, place.within, errorEnding(error));
    frame.run.workQueue.defer(() => done(node));
  };
  // A pod that is under way was started without them, before the spec was edited.
  const isBeyondWaiting = hasEnded(node) || (isTask(node) && !isHeldBack(node));
  if (locks.resume(holder) || isBeyondWaiting) return proceed();

  const names = catchTemplateError(() => lockNames(template.synchronization, namespace, scope));
  if (names instanceof TemplateError) return fail(names);
  if (names.length === 0) return proceed();
  const { cancellation, detach } = frame.cancellation.branch();
  const failFast = isHeldBack(node) ? frame.boundary?.failFast : undefined;
  const stopListening = failFast?.listen((cause) => cancellation.cancel(cause));
  awaitLocks(frame.run, { holder, locks: names, priority: spec.priority, cancellation, onWaiting: show }, (outcome) => {
    detach();
    stopListening?.();
    if (outcome instanceof TemplateError) return fail(outcome);
    show(undefined, undefined);
    if (isHeldBack(node) && !mayStart(frame)) return leave(undefined);
    // If it is cancelled it starts nothing, and only ends the nodes that a retry has reopened.
    proceed();
  });
}
