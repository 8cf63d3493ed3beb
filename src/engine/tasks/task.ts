// The lifecycle that every kind of leaf work goes through.
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { shorten } from "../../model/limits.ts";
import { hasEnded, type NodeStatus, type NodeType, type NodeValues } from "../../model/run/stored-run.ts";
import { failed, type Failure, withVerdict } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import type { Cause } from "../context/cancellation.ts";
import { DISMISSED } from "../context/daemons.ts";
import type { Frame, Invocation, RunContext } from "../context/frame.ts";
import { resolveDurationMs, resolveInteger } from "../scope/resolve.ts";
import { errorEnding } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";

export const DEADLINE_MESSAGE = "Step exceeded its deadline";
export const TIMED_OUT: Failure = failed(DEADLINE_MESSAGE, { fault: "User", reason: "DeadlineExceeded" });

/** What the node of unfinished work shows. */
export interface RunningState {
  /** What it is waiting for. */
  readonly message?: string | undefined;
  /** Set once a daemon is ready, which lets its successors start. */
  readonly daemon?: { readonly podIP: string | undefined } | undefined;
}

interface Result {
  readonly outputs?: NodeValues | undefined;
  /** Why some outputs are missing, if that is not why the task failed. */
  readonly outputsProblem?: string | undefined;
  /** When the work really ended, if that was before now. */
  readonly finishedAt?: number | undefined;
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
  readonly nodeType: NodeType;
  /** The message of a new node, by which a task knows that nothing has been done for it. */
  readonly initialMessage: string | undefined;
  create(node: NodeStatus, workItem: WorkItem): Task;
}

/** Where a task runs. It needs no template. */
interface TaskSite extends Pick<Invocation, "place" | "nodeFields" | "onReady"> {
  readonly frame: Pick<Frame, "cancellation"> & { readonly run: RunState & Pick<RunContext, "work"> };
}

export function runTask(site: TaskSite, kind: TaskKind, done: (node: NodeStatus) => void): void {
  const { frame, place, nodeFields } = site;
  const { workQueue, nodes } = frame.run;
  const fields = { ...nodeFields, type: kind.nodeType, phase: "Pending", message: kind.initialMessage } as const;
  const node = nodes.ensure(place, fields);
  let isDone = false;
  let isReady = false;

  const workItem = workQueue.item(() => {
    if (isDone) return;
    if (!hasEnded(node)) {
      const { cause } = frame.cancellation;
      const info = catchTemplateError(() => (cause ? task.abort(cause) : task.handle()));
      recordPhase(site, node, info);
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
  } else if ("verdict" in info && info.verdict.reason === "Stopped" && info.evidence === DISMISSED.message) {
    const message = info.outputsProblem && shorten(info.outputsProblem);
    nodes.end(node, place.within, { phase: "Succeeded", message, outputs: info.outputs }, info.finishedAt);
  } else if ("verdict" in info) {
    const { phase, evidence, verdict, outputs, finishedAt } = info;
    const message = withVerdict(evidence, verdict);
    nodes.end(node, place.within, { phase, message, outputs }, finishedAt);
    if (verdict.rule === "FailJob") work.cancel(failJobCause(node));
    frame.run.record.emitEvent({
      type: "Warning",
      reason: `WorkflowNode${phase}`,
      message: `${node.name}: ${message}`,
    });
  } else if (info.phase === "Succeeded") {
    nodes.end(node, place.within, info, info.finishedAt);
  } else {
    nodes.update(node, { phase: info.phase, message: info.message && shorten(info.message) });
    if (info.daemon) nodes.update(node, { daemoned: true, podIP: info.daemon.podIP });
  }
}

/** A `FailJob` rule matched this node, which stops the rest of the run. */
export function failJobCause(node: NodeStatus): Cause {
  return { message: `stopped, because ${node.displayName} matched a FailJob rule`, summary: node.message };
}

/** When the time of a task that has no pod to enforce it is up. Infinity if there is no limit. */
export function timeLimitOf({ template, scope }: Invocation, { phase, startedAt }: NodeStatus): number {
  const { timeout, pendingTimeout, activeDeadlineSeconds: seconds } = template;
  const allowedMs = Math.min(
    timeout === undefined ? Infinity : resolveDurationMs("timeout", timeout, scope),
    seconds === undefined ? Infinity : resolveInteger("activeDeadlineSeconds", seconds, scope) * 1000,
    pendingTimeout && phase === "Pending" ? resolveDurationMs("pendingTimeout", pendingTimeout, scope) : Infinity,
  );
  return (timeOf(startedAt) ?? 0) + allowedMs;
}
