// The one place where a run gets its final phase.
import { formatTime } from "../../expression/time.ts";
import { LABEL } from "../keys.ts";
import { shorten } from "../limits.ts";
import type { RunState } from "../state.ts";
import { type FinalPhase, hasEnded } from "../status/stored-run.ts";
import { stoppedFailure } from "../verdict/end.ts";
import { withVerdict } from "../verdict/verdict.ts";

export interface Outcome {
  readonly phase: FinalPhase;
  readonly message?: string | undefined;
}

export function endRun({ agenda, nodes, record }: RunState, outcome: Outcome): void {
  const { phase } = outcome;
  const message = outcome.message && shorten(outcome.message);
  // Only a run that was cut short has such nodes. The custodian stops their pods.
  const { evidence, verdict } = stoppedFailure(`the run ended first${message ? `: ${message}` : ""}`);
  for (const node of nodes.all()) {
    if (hasEnded(node)) continue;
    nodes.end(node, undefined, {
      phase: "Failed",
      message: node.type === "Pod" ? withVerdict(evidence, verdict) : evidence,
    });
  }
  // Clients stop waiting on any one of these, so they are stored together.
  record.update({ phase, message, finishedAt: formatTime(agenda.now) });
  record.setCondition("Completed", { status: "True" });
  record.updateMetadata("labels", { [LABEL.phase]: phase, [LABEL.completed]: "true" });
  record.announce(
    phase === "Succeeded"
      ? { type: "Normal", reason: "WorkflowSucceeded", message: "Workflow completed" }
      : { type: "Warning", reason: "WorkflowFailed", message: message ?? `Workflow ${phase}` },
  );
}
