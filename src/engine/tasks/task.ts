// The lifecycle that every kind of leaf work goes through.
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import type { Wait } from "../../model/run/node-state.ts";
import { hasEnded, type NodeStatus, type NodeValues } from "../../model/run/stored-run.ts";
import { endingOfFailure, failed, type Failure } from "../../model/run/verdict.ts";
import type { Cause } from "../context/cancellation.ts";
import type { Frame, Invocation, RunContext } from "../context/frame.ts";
import { errorEnding } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";

export const DEADLINE_MESSAGE = "Step exceeded its deadline";
export const TIMED_OUT: Failure = failed(DEADLINE_MESSAGE, { fault: "User", reason: "DeadlineExceeded" });

const OTHER_WAIT: Wait = { for: "other" };

/** What the node of unfinished work shows. */
export interface RunningState {
  /** What it is doing, or waiting for. */
  readonly message?: string | undefined;
  /** Where more is known of what holds it up than the message tells. */
  readonly waiting?: Wait | undefined;
  /** Set if the message tells of nothing that holds it up. */
  readonly isRoutine?: boolean;
  /** Set once a daemon is ready, which lets its successors start. */
  readonly daemon?: { readonly podIP: string | undefined } | undefined;
}

interface Result {
  readonly outputs?: NodeValues | undefined;
  /** Why some outputs are missing, if that is not why the task failed. */
  readonly outputsProblem?: string | undefined;
  /** When the work really ended, if that was before now. */
  readonly finishedAt?: number | undefined;
  /** How long a server has asked to be left alone. */
  readonly retryAfterMs?: number | undefined;
}

export type TaskEnd = Result & ({ readonly phase: "Succeeded"; readonly message?: string } | Failure);

/** The state of a task. A failure's verdict has its reason, fault, retryability and `cleanupOnFailure`. */
export type PhaseInfo = (RunningState & { readonly phase: "Pending" | "Running" }) | TaskEnd;

/**
 * Each operation is idempotent, never blocks, and works from stored state, since a restart makes a new task for the
 * same node. A task is called again whenever it has its work item woken.
 */
export interface Task {
  /** Advances the work. May throw a `TemplateError`. */
  handle(): PhaseInfo;
  /** Takes the place of `handle` once the step is cancelled. It reports an end only when the work has stopped. */
  abort(cause: Cause): PhaseInfo;
  /** Follows every ending, and releases what the task holds. Says whether the step's successors may go ahead. */
  finalize(): boolean;
}

export interface TaskKind {
  /** What a new node has, by which a task knows that nothing has been done for it. */
  readonly initialFields: Pick<NodeStatus, "type" | "message" | "needsPod">;
  create(node: NodeStatus, workItem: WorkItem): Task;
}

/** Where a task runs. It needs no template. */
interface TaskSite extends Pick<Invocation, "place" | "nodeFields" | "onReady"> {
  readonly frame: Pick<Frame, "cancellation"> & { readonly run: RunState & Pick<RunContext, "work"> };
}

export function runTask(site: TaskSite, kind: TaskKind, done: (node: NodeStatus) => void): void {
  const { frame, place, nodeFields } = site;
  const { workQueue, nodes } = frame.run;
  const node = nodes.ensure(place, { ...nodeFields, ...kind.initialFields, phase: "Pending" });
  let isDone = false;
  let isReady = false;

  const workItem = workQueue.item(() => {
    if (isDone) return;
    if (!hasEnded(node)) {
      const { cause } = frame.cancellation;
      const info = catchTemplateError(() => (cause ? task.abort(cause) : task.handle()));
      const wasPending = node.phase === "Pending";
      recordPhase(site, node, info);
      if (frame.run.settings.emitsNodeEvents) announcePhase(frame.run, node, wasPending);
    }
    if (node.daemoned && !isReady) {
      isReady = true;
      site.onReady?.(node);
    }
    if (!hasEnded(node) || !task.finalize()) return;
    isDone = true;
    workItem.wakeAt(undefined);
    stopListening();
    done(node);
  });
  const task = kind.create(node, workItem);
  const stopListening = frame.cancellation.listen(workItem.wake);
  workItem.wake();
}

function recordPhase({ frame, place }: TaskSite, node: NodeStatus, info: PhaseInfo | TemplateError): void {
  const { nodes, work } = frame.run;
  if (info instanceof TemplateError) {
    nodes.end(node, place.within, errorEnding(info));
  } else if ("verdict" in info && info.reason === "Dismissed") {
    const message = info.outputsProblem && shorten(info.outputsProblem);
    nodes.end(node, place.within, { phase: "Succeeded", message, outputs: info.outputs }, info.finishedAt);
  } else if ("verdict" in info) {
    const { outputs, finishedAt = frame.run.workQueue.now, retryAfterMs } = info;
    const ending = endingOfFailure(info);
    const { phase, message, verdict } = ending;
    if (retryAfterMs) nodes.update(node, { retryAfter: finishedAt + retryAfterMs });
    nodes.end(node, place.within, { ...ending, outputs }, finishedAt);
    if (verdict.rule === "FailJob") work.cancel(failJobCause(node));
    frame.run.record.emitEvent({
      type: "Warning",
      reason: `WorkflowNode${phase}`,
      message: `${node.name}: ${message}`,
      annotations: annotationsOf(node),
    });
  } else if (info.phase === "Succeeded") {
    nodes.end(node, place.within, info, info.finishedAt);
  } else {
    const { phase, message, isRoutine, waiting = message && !isRoutine ? OTHER_WAIT : undefined } = info;
    nodes.show(node, message && shorten(message), waiting);
    nodes.update(node, { phase });
    if (info.daemon) nodes.update(node, { daemoned: true, podIP: info.daemon.podIP });
  }
}

/** In Argo's words. A step that is first seen when it has succeeded has also run. */
function announcePhase({ record }: RunState, node: NodeStatus, wasPending: boolean): void {
  const emit = (phase: string): void =>
    record.emitEvent({
      type: "Normal",
      reason: `WorkflowNode${phase}`,
      message: `${phase} node ${node.name}`,
      annotations: annotationsOf(node),
    });
  if (wasPending && (node.phase === "Running" || node.phase === "Succeeded")) emit("Running");
  if (node.phase === "Succeeded") emit("Succeeded");
}

function annotationsOf({ id, name, type }: NodeStatus): Record<string, string> {
  return { [ANNOTATION.nodeId]: id, [ANNOTATION.nodeName]: name, [ANNOTATION.nodeType]: type };
}

/** The state that leaves an unfinished node as it is. */
export function unchanged({ phase, message, waiting }: NodeStatus): PhaseInfo {
  return { phase: phase === "Running" ? "Running" : "Pending", message, waiting, isRoutine: !waiting };
}

/** A `FailJob` rule matched this node, which stops the rest of the run. */
export function failJobCause(node: NodeStatus): Cause {
  return { message: `stopped, because ${node.displayName} matched a FailJob rule`, summary: node.message };
}
