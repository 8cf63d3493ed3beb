// A stored file goes when `artifactGC` says so, and no sooner.
import type { StoredFile } from "../cluster/kubelet/bucket.ts";
import { isPod } from "../cluster/objects.ts";
import { beforeRetry, type Evidence, type RunFacts, wasDisturbedBy } from "./evidence.ts";
import type { Excuses } from "./exemptions.ts";
import { isFinal } from "./run-view.ts";

export function watchArtifacts(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  cluster.kubelet.bucket.onDelete = (key, file) => {
    const run = evidence.runOf(file.pod);
    journal.count("exercised", "artifacts deleted");
    if (run === undefined || isDue(file, run)) return;
    journal.violation("retention", `artifact ${key} was deleted before its time`, {
      "deletion overtaken by a retry": isDue(file, beforeRetry(run)) && run.podsWhenRetried?.has(file.pod.metadata.uid),
    });
  };
}

export function checkArtifacts(evidence: Evidence): void {
  for (const [key, file] of evidence.cluster.kubelet.bucket.files) {
    const run = evidence.runOf(file.pod);
    if (run && isDue(file, run)) {
      evidence.journal.violation(
        "nothing left",
        `artifact ${key} is still in its store`,
        beyondReach(evidence, file, run),
      );
    }
  }
}

function isDue(file: StoredFile, { policies, view, deletedBy }: RunFacts): boolean {
  const strategy = file.strategy ?? policies.artifactGC?.strategy ?? "Never";
  return strategy !== "Never" && (deletedBy !== undefined || (strategy === "OnWorkflowCompletion" && isFinal(view)));
}

/** The record of its key was taken away, or no pod could be made to delete it. */
function beyondReach({ cluster }: Evidence, { pod }: StoredFile, run: RunFacts): Excuses {
  const record = isPod(pod) && cluster.ledger.recordOf(pod);
  return {
    "artifact of a deleted namespace":
      cluster.store.get("Namespace", undefined, pod.metadata.namespace ?? "") === undefined,
    "artifact of an orphaned run": run.orphaned,
    "artifact of a stripped run": run.wasStripped,
    "artifact of a stripped pod": record && wasDisturbedBy(record, "tampering"),
    "artifact of a lost node": record && wasDisturbedBy(record, "silence"),
  };
}
