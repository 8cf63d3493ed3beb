import { formatTime } from "../expression/time.ts";
import type { StoredRun } from "../engine/status/stored-run.ts";

/** Stands in for a run that is gone. Its children are cleaned up like those of any run that is being deleted. */
export function vanishedRun(now: number): StoredRun {
  const timestamp = formatTime(now);
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: {
      name: "",
      namespace: "",
      uid: "",
      resourceVersion: "",
      creationTimestamp: timestamp,
      deletionTimestamp: timestamp,
    },
    status: { phase: "Error" },
  };
}
