// The kinds that are run by turning them into a workflow.
import type { DataMap } from "../data.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import { pathInJob, readJob } from "./job.ts";
import { pathInTask, readTaskWorkload, TASK_WORKLOAD } from "./task-workload.ts";

export interface WorkloadKind {
  /** Checks the object, and gives the workflow that runs it. `unnamed` is what having no name amounts to. */
  readonly read: (findings: Findings, object: unknown, unnamed: "error" | "warning") => DataMap | undefined;
  /** Leads a path in that workflow back to the object. */
  readonly sourcePath: (path: Path) => Path;
}

export const WORKLOAD_KINDS: ReadonlyMap<string, WorkloadKind> = new Map([
  ["Job", { read: readJob, sourcePath: pathInJob }],
  [TASK_WORKLOAD.kind, { read: readTaskWorkload, sourcePath: pathInTask }],
]);
