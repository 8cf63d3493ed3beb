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
import { judgeEnd, stoppedFailure } from "../verdict/end.ts";
import { withVerdict } from "../verdict/verdict.ts";

export interface Outcome {
  readonly phase: FinalPhase;
  readonly message?: string | undefined;
}

export function endRun(state: RunState, reached: Outcome): void {
  const { agenda, nodes, record } = state;
  const unfinished = [...nodes.all()].filter((node) => !hasEnded(node));
  const [stray] = unfinished;
  // An edit to the spec can leave a step under way that the graph no longer has.
  const isHollow = reached.phase === "Succeeded" && stray !== undefined;
  const outcome: Outcome = isHollow
    ? { phase: "Error", message: `${stray.name} is no longer part of the run` }
    : reached;
  const { phase } = outcome;
  const message = outcome.message && shorten(outcome.message);
  // Only a run that was cut short has such nodes. The custodian stops their pods.
  const why = `the run ended first${message ? `: ${message}` : ""}`;
  for (const node of unfinished) nodes.end(node, undefined, cutShort(state, node, why));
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
