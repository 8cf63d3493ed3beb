// A template's locks, which span all of its attempts.
import { catchMistake, TemplateError } from "../../../model/errors.ts";
import { shorten } from "../../../model/limits.ts";
import { hasEnded, isHeldBack, isTask } from "../../../model/run/stored-run.ts";
import { type Done, type Invocation, mayStart, nodeTypeOf, type RunTemplate } from "../../context/frame.ts";
import { awaitLocks, lockNames } from "./waiting.ts";

export function withLocks(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template, scope, nodeFields } = invocation;
  const { locks, nodes, record, spec } = frame.run;
  const { namespace, name } = record.run.metadata;
  if (!template.synchronization) return run(invocation, done);

  // A holder is named after its node, so the node is there from the start.
  const isRetried = (template.retryStrategy ?? spec.retryStrategy) !== undefined;
  const node = nodes.holdBack(place, { ...nodeFields, type: isRetried ? "Retry" : nodeTypeOf(template) });
  const holder = `${namespace}/${name}/${node.id}`;
  const show = (waiting: string | undefined, message: string | undefined): void => {
    if (message === node.message) return;
    nodes.update(node, isHeldBack(node) ? { message, synchronizationStatus: { waiting } } : { message });
  };
  const leave: Done = (result) => {
    locks.release(holder);
    done(result);
  };
  const proceed = (): void => run(invocation, leave);
  const fail = ({ message }: TemplateError): void => {
    nodes.end(node, place.within, { phase: "Error", message: shorten(message) });
    frame.run.workQueue.defer(() => done(node));
  };
  // A pod that is under way was started without them, before the spec was edited.
  const isBeyondWaiting = hasEnded(node) || (isTask(node) && !isHeldBack(node));
  if (locks.resume(holder) || isBeyondWaiting) return proceed();

  const names = catchMistake(() => lockNames(template.synchronization, namespace, scope));
  if (names instanceof TemplateError) return fail(names);
  if (names.length === 0) return proceed();
  const { cancellation, detach } = frame.cancellation.branch();
  const halting = isHeldBack(node) ? frame.boundary?.halting : undefined;
  const stopListening = halting?.listen((cause) => cancellation.cancel(cause));
  awaitLocks(frame.run, { holder, locks: names, priority: spec.priority, cancellation, onWaiting: show }, (outcome) => {
    detach();
    stopListening?.();
    if (outcome instanceof TemplateError) return fail(outcome);
    show(undefined, undefined);
    if (isHeldBack(node) && !mayStart(frame)) return leave(undefined);
    // If it is cancelled it starts nothing, and winds up whatever a retry by hand has reopened.
    proceed();
  });
}
