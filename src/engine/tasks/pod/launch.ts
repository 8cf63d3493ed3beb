// Getting an attempt its one pod: create it gated, then record it. Only then may its gate be lifted.
import type { ChildKey, Pod } from "../../../model/children/child.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { isDeleting, isGated } from "../../../model/children/pod-facts.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { isTakenBack } from "../../../model/run/generation.ts";
import { creatingMessage } from "../../../model/run/pod-markers.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { errored } from "../../../model/run/verdict.ts";
import type { RunContext } from "../../context/frame.ts";
import type { PhaseInfo } from "../task.ts";

/** Whether a pod that no node records yet is this attempt's. If it is not, the garbage collector removes it. */
export function isAdoptable(pod: Pod, node: NodeStatus, run: RunContext, manifest: () => PodManifest): boolean {
  const { uid, annotations = {} } = pod.metadata;
  if (annotations[ANNOTATION.nodeName] !== node.name) return false;
  if (annotations[ANNOTATION.generation] !== run.record.status.startedAt) return false;
  // It may have begun, so it is the attempt, whoever lifted the gate.
  if (!isGated(pod)) return true;
  // It may have been made, before a crash, from decisions that were never stored.
  const isCurrent = annotations[ANNOTATION.digest] === manifest().metadata.annotations?.[ANNOTATION.digest];
  return isCurrent && !isDeleting(pod) && !run.garbageCollector.hasCondemned(uid);
}

export function createPod(key: ChildKey, { children, record }: RunContext, manifest: () => PodManifest): PhaseInfo {
  const earlier = children.cache.get(key);
  // A retry by hand deletes the pods of the steps that it repeats, so nobody asked for this one to run again.
  if (earlier?.kind === "Pod" && !isGated(earlier) && !isDeleting(earlier) && !isTakenBack(earlier, record)) {
    const evidence = `its pod ${earlier.metadata.name} has run already, but the run's status no longer records it`;
    return errored(evidence, { fault: "Unknown", reason: "StatusLost", permanent: true });
  }
  if (earlier) {
    children.cancelCreate(key);
    return { phase: "Pending", message: creatingMessage("waiting for an earlier pod of that name to go") };
  }
  const refusal = children.outbox.refusalOf(key);
  if (refusal?.kind === "denied" || refusal?.kind === "too-large") {
    return errored(refusal.message, { fault: "User", reason: "Denied", permanent: true, neverBegan: true });
  }
  children.create(manifest());
  return { phase: "Pending", message: creatingMessage(refusal?.message) };
}
