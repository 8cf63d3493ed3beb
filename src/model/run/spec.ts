// The spec that a run follows.
import { isDataMap } from "../manifest/data.ts";
import type { StoredRun } from "./stored-run.ts";

/** The spec that the run follows. It may be invalid. */
export function executedSpec({ spec, status }: Pick<StoredRun, "spec" | "status">): unknown {
  const frozen = status?.storedWorkflowTemplateSpec;
  if (!isDataMap(frozen)) return spec;
  const { shutdown, suspend } = isDataMap(spec) ? spec : {};
  const { workflowTemplateRef: _ref, ...merged } = frozen;
  return { ...merged, shutdown, suspend };
}
