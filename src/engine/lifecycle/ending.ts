// The one place where a run gets its final phase.
import { formatTime } from "../../expression/time.ts";
import { captureRequestOf } from "../children/capture.ts";
import { hasFinished } from "../children/pod-facts.ts";
import { LABEL } from "../keys.ts";
import { shorten } from "../limits.ts";
import type { RunState } from "../state.ts";
import type { Ending } from "../status/node-table.ts";
import { podNameOf } from "../status/pod-name.ts";
import { type FinalPhase, hasEnded, hasPod, type NodeStatus } from "../status/stored-run.ts";
import { isEngaged } from "../tasks/plugin/engagement.ts";
import { windUpPlugins } from "../tasks/plugin/winding-up.ts";
import { judgeEnd, stoppedFailure } from "../verdict/end.ts";
import { verdictOf, withVerdict } from "../verdict/verdict.ts";

export interface Outcome {
  readonly phase: FinalPhase;
  readonly message?: string | undefined;
}

/** Ends the steps that are still open, and then the run. With `mayGiveUp` it does not wait for a missing plugin. */
export function endRun(state: RunState, reached: Outcome, mayGiveUp: boolean, done: () => void): void {
  const { nodes } = state;
  // An edit to the spec can leave a step under way that the graph no longer has.
  const stray = reached.phase === "Succeeded" ? [...nodes.all()].find(isUnderWay) : undefined;
  const outcome: Outcome = stray ? { phase: "Error", message: `${stray.name} is no longer part of the run` } : reached;
  const message = outcome.message && shorten(outcome.message);
  const why = `the run ended first${message ? `: ${message}` : ""}`;

  windUpPlugins(state, why, mayGiveUp, () => {
    // Only a run that was cut short has such nodes. The custodian stops their pods.
    for (const node of nodes.all()) if (!hasEnded(node)) nodes.end(node, undefined, cutShort(state, node, why));
    recordOutcome(state, { phase: outcome.phase, message });
    done();
  });
}

/** A restart may find a plugin's step aborted, and not yet finalized. */
function isUnderWay(node: NodeStatus): boolean {
  return !hasEnded(node) || (isEngaged(node) && verdictOf(node)?.reason === "Stopped");
}

function recordOutcome({ agenda, record }: RunState, { phase, message }: Outcome): void {
  // Clients stop waiting on any one of these, so they are stored together.
  const finishedAt = formatTime(agenda.now);
  record.update({ phase, message, startedAt: record.status.startedAt ?? finishedAt, finishedAt });
  record.setCondition("Completed", { status: "True" });
  record.updateMetadata("labels", { [LABEL.phase]: phase, [LABEL.completed]: "true" });
  record.announce(
    phase === "Succeeded"
      ? { type: "Normal", reason: "WorkflowSucceeded", message: "Workflow completed" }
      : { type: "Warning", reason: "WorkflowFailed", message: message ?? `Workflow ${phase}` },
  );
}

/** A step that is seen to have succeeded keeps that result, so that nobody runs it again by mistake. */
function cutShort({ children: { inventory }, record }: RunState, node: NodeStatus, why: string): Ending {
  if (!hasPod(node)) return { phase: "Failed", message: why };
  const pod = inventory.get(`Pod/${podNameOf(record.run.metadata.name, node)}`);
  const isOver = pod?.kind === "Pod" && hasFinished(pod);
  if (isOver && !judgeEnd({ pod, deletion: inventory.deletionOf(pod), wrapped: undefined })) {
    const message = captureRequestOf(pod) && `its outputs were not read, because ${why}`;
    return { phase: "Succeeded", message, outputs: { exitCode: "0" } };
  }
  return { phase: "Failed", message: withVerdict(why, stoppedFailure(why).verdict) };
}
