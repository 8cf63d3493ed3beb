// A stored file goes when `artifactGC` says so, and no sooner.
import type { StoredFile } from "../cluster/kubelet/bucket.ts";
import { isPod } from "../cluster/objects.ts";
import type { Evidence, RunRecord } from "./evidence.ts";
import { isFinal } from "./run-view.ts";

export function watchArtifacts(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  cluster.kubelet.bucket.onDelete = (key, file) => {
    const run = evidence.runOf(file.pod);
    journal.count("exercised", "artifacts deleted");
    // What was decided while the run had ended may land after it has been retried.
    const isLate = run?.wasRetried && file.strategy !== "Never";
    if (run && !isDue(file, run) && !isLate)
      journal.violation("retention", `artifact ${key} was deleted before its time`);
  };
}

export function checkArtifacts(evidence: Evidence): void {
  for (const [key, file] of evidence.cluster.kubelet.bucket.files) {
    const run = evidence.runOf(file.pod);
    if (run && isDue(file, run) && !isBeyondReach(evidence, file, run)) {
      evidence.journal.violation("nothing left", `artifact ${key} is still in its store`);
    }
  }
}

function isDue(file: StoredFile, { policies, view, deletedBy }: RunRecord): boolean {
  const strategy = file.strategy ?? policies.artifactGC?.strategy ?? "Never";
  return strategy !== "Never" && (deletedBy !== undefined || (strategy === "OnWorkflowCompletion" && isFinal(view)));
}

/** Whether the record of its key was taken away, or no pod could be made to delete it. */
function isBeyondReach({ cluster, superseded }: Evidence, { pod }: StoredFile, run: RunRecord): boolean {
  const disturbances = isPod(pod) ? cluster.ledger.recordOf(pod).disturbances : [];
  return (
    Boolean(run.wasStripped) ||
    run.orphaned ||
    superseded.has(pod.metadata.uid) ||
    disturbances.some(({ kind }) => kind === "tampering" || kind === "silence") ||
    cluster.store.get("Namespace", undefined, pod.metadata.namespace ?? "") === undefined
  );
}
