import type { Step } from "../../manifest/schema/template.ts";
import type { NodePhase } from "../status/stored-run.ts";

export function continuesOn({ continueOn }: Step, phase: NodePhase): boolean {
  return Boolean((phase === "Failed" && continueOn?.failed) || (phase === "Error" && continueOn?.error));
}
