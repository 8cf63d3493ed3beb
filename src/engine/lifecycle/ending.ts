// The one place where a run gets its final phase.
import { captureRequestOf } from "../../model/children/capture.ts";
import { hasFinished } from "../../model/children/pod-facts.ts";
import { LABEL } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import { podNameOf } from "../../model/run/pod-name.ts";
import { retentionOf } from "../../model/run/retention.ts";
import {
  hasEnded,
  hasPod,
  isHeldBack,
  isUncreated,
  type NodeStatus,
  type Outcome,
} from "../../model/run/stored-run.ts";
import { endingOfFailure, type Stop, stoppedFailure } from "../../model/run/verdict.ts";
import { exactTime } from "../../model/time.ts";
import { once } from "../../util/memoize.ts";
import { type TemplateFinder, templateFinder } from "../scope/node-templates.ts";
import type { Ending } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";
import { closeOpenPlugins } from "../tasks/plugin-task.ts";
import { lostOutputs } from "../tasks/pod/outputs.ts";
import { storesFiles } from "../tasks/pod/requests.ts";
import { callInTeardowns } from "../teardown/due.ts";
import { judgeEnd } from "../verdict/end.ts";

/** Ends the steps that are still open, and then the run. With `mayGiveUp` it does not wait for a missing plugin. */
export function endRun(state: RunState, reached: Outcome, mayGiveUp: boolean, done: () => void): void {
  const { nodes } = state;
  // A run whose spec was edited before it was imported can have a step under way that the graph lacks.
  const stray = reached.phase === "Succeeded" ? [...nodes.all()].find((node) => !hasEnded(node)) : undefined;
  const outcome: Outcome = stray ? { phase: "Error", message: `${stray.name} is no longer part of the run` } : reached;
  const message = outcome.message && shorten(outcome.message);
  endOpenSteps(state, message, mayGiveUp || state.record.status.breakdown !== undefined, () => {
    callInTeardowns(state, outcome.phase);
    recordOutcome(state, { ...outcome, message });
    done();
  });
}

/** Only a run that was cut short has such steps. The garbage collector stops their pods. */
export function endOpenSteps(state: RunState, cause: string | undefined, mayGiveUp: boolean, done: () => void): void {
  const { nodes } = state;
  const why = { message: `the run ended first${cause ? `: ${shorten(cause)}` : ""}` };
  closeOpenPlugins(state, mayGiveUp, () => {
    const open = [...nodes.all()].filter((node) => !hasEnded(node));
    const finder = once(() => templateFinder(state.record.run));
    for (const node of open) {
      nodes.end(node, undefined, endingOfOpenNode(state, node, why, finder()));
      nodes.update(node, { pluginCall: undefined });
    }
    done();
  });
}

function recordOutcome({ workQueue, record }: RunState, { phase, message, reason }: Outcome): void {
  // Clients stop waiting on any one of these, so they are stored together.
  const finishedAt = exactTime(workQueue.now);
  record.update({ phase, message, startedAt: record.status.startedAt ?? finishedAt, finishedAt });
  record.update({ endReason: reason, waiting: undefined });
  if (record.status.resolvedSpec === undefined)
    record.update({ ttlStrategy: retentionOf(record.run.spec).ttlStrategy });
  record.setCondition("Completed", { status: "True" });
  record.updateMetadata("labels", { [LABEL.phase]: phase, [LABEL.completed]: "true" });
  record.emitEvent(
    phase === "Succeeded"
      ? { type: "Normal", reason: "WorkflowSucceeded", message: "Workflow completed" }
      : { type: "Warning", reason: "WorkflowFailed", message: message ?? `Workflow ${phase}` },
  );
}

/**
 * A step that is seen to have succeeded keeps that result, so that nobody runs it again. The exception is a step with
 * outputs: only its task reads them, and the step is of no use without them.
 */
function endingOfOpenNode(
  { children, record }: RunState,
  node: NodeStatus,
  why: Stop,
  templateOf: TemplateFinder,
): Ending {
  if (node.pluginCall) return endingOfFailure(stoppedFailure(why));
  if (!hasPod(node)) return { phase: "Failed", message: why.message };
  const { cache } = children;
  const pod = cache.get(`Pod/${podNameOf(record.run.metadata.name, node)}`);
  const isItsPod = !isUncreated(node) && !isHeldBack(node) && (!node.podUid || node.podUid === pod?.metadata.uid);
  const isOver = pod?.kind === "Pod" && hasFinished(pod) && isItsPod;
  if (!isOver || judgeEnd({ pod, deletion: node.podDeletedAt ?? cache.deletionOf(pod), wrapped: undefined })) {
    return endingOfFailure(stoppedFailure(why));
  }
  const { daemon, outputs } = templateOf(node) ?? {};
  const owesOutputs = outputs?.parameters?.length || captureRequestOf(pod) || storesFiles(pod);
  if (!daemon && !owesOutputs) return { phase: "Succeeded", outputs: { exitCode: "0" } };
  return endingOfFailure(lostOutputs(why.message));
}
