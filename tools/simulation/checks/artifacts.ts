// A stored file goes when `artifactGC` says so, and no sooner.
import type { StoredFile } from "../cluster/kubelet/bucket.ts";
import { isPod } from "../cluster/objects.ts";
import { beforeRetry, type Evidence, type RunFacts, wasDisturbedBy } from "./evidence.ts";
import type { Excuses } from "./exemptions.ts";
import { type EntryView, isFinal } from "./run-view.ts";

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
    if (run === undefined || !isDue(file, run)) continue;
    const isNamed = ({ kind, name }: EntryView): boolean => kind === "Artifact" && name === key;
    const isAbandoned = [...run.view.ledger.values()].some((entry) => isNamed(entry) && entry.state === "abandoned");
    if (isAbandoned || [...evidence.debts.values()].some(isNamed)) continue;
    evidence.journal.violation("nothing left", `artifact ${key} is still in its store`, storedUnseen(evidence, file));
  }
}

/** Why its pod may have stored it after it was collected. */
export function storedUnseen(evidence: Evidence, { pod }: StoredFile): Excuses {
  return {
    "runs without its object": isPod(pod) && wasDisturbedBy(evidence.cluster.ledger.recordOf(pod), "tampering"),
    "artifact of an orphaned run": evidence.runOf(pod)?.orphaned,
    "artifact of a lost node": isPod(pod) && wasDisturbedBy(evidence.cluster.ledger.recordOf(pod), "silence"),
  };
}

function isDue(file: StoredFile, { policies, view, deletedBy }: RunFacts): boolean {
  const strategy = file.strategy ?? policies.artifactGC?.strategy ?? "Never";
  return strategy !== "Never" && (deletedBy !== undefined || (strategy === "OnWorkflowCompletion" && isFinal(view)));
}
