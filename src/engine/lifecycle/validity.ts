import { shorten } from "../../model/limits.ts";
import { checkWorkflow } from "../../model/manifest/check.ts";
import { describeProblem, isError, type Problem } from "../../model/manifest/problem.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { executedSpec, type Outcome } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";

/** The spec, or how the run ends if it is invalid. */
export function validSpec(
  state: RunState,
  purpose: "run" | "continue",
  spec: unknown = executedSpec(state.record.run),
): WorkflowSpec | Outcome {
  const { workflow, problems } = checkWorkflow({ ...state.record.run, spec }, purpose);
  if (!workflow) return invalidSpec(state, problems.filter(isError));
  const message = summarise(problems.filter(({ severity }) => severity === "warning"));
  state.record.setCondition("SpecWarning", message ? { status: "True", message } : undefined);
  return workflow.spec;
}

/** As in Argo, a spec that breaks while it runs is an Error, and one that never ran has Failed. */
export function invalidSpec({ nodes }: RunState, errors: readonly Problem[]): Outcome {
  return { phase: nodes.size > 0 ? "Error" : "Failed", message: `invalid spec: ${summarise(errors)}` };
}

function summarise(problems: readonly Problem[]): string {
  return shorten(problems.map(describeProblem).join("; "));
}
