import { checkWorkflow } from "../../manifest/check.ts";
import { describeProblem, isError, type Problem } from "../../manifest/problem.ts";
import type { WorkflowSpec } from "../../manifest/schema/workflow.ts";
import { shorten } from "../limits.ts";
import type { RunState } from "../state.ts";
import { executedSpec } from "../status/stored-run.ts";
import type { Outcome } from "./ending.ts";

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
