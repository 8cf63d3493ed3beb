// What keeps a run from being cleaned up, or from going.
import { foreignFinalizers } from "../../engine/cleanup/deletion.ts";
import { formatTime, parseTime } from "../../expression/time.ts";
import { isOurFinalizer } from "../../model/keys.ts";
import { NOUNS } from "../../model/run/cleanup-report.ts";
import { listSome } from "../../util/words.ts";
import { type Answer, kubectl, type Lookup, type Next, quoted, since } from "./parts.ts";

const KEEPS_TRYING = "Wakeless keeps trying, and finishes by itself once the obstacle is gone.";

/** The test makes the patch fail if the list has changed since. */
function finalizerAdvice(lookup: Lookup, kind: string, name: string, all: readonly string[], finalizer: string): Next {
  const path = `/metadata/finalizers/${all.indexOf(finalizer)}`;
  const patch = JSON.stringify([
    { op: "test", path, value: finalizer },
    { op: "remove", path },
  ]);
  return {
    advice: `Check the controller that owns ${finalizer}. Only if it is gone for good, remove its finalizer yourself.`,
    command: kubectl(lookup, "patch", kind.toLowerCase(), name, "--type", "json", "-p", patch),
  };
}

export function explainBlockage(lookup: Lookup): Answer | undefined {
  const blockage = lookup.run.status?.cleanupBlockage;
  if (blockage === undefined) return undefined;
  const opening = `Its cleanup is blocked by ${quoted(blockage.summary)}`;
  for (const child of lookup.facts.children) {
    const { name, deletionTimestamp, deletionGracePeriodSeconds = 0, finalizers = [] } = child.metadata;
    if (!deletionTimestamp || !blockage.entries.some((entry) => entry.kind === child.kind && entry.name === name))
      continue;
    const askedAt = formatTime((parseTime(deletionTimestamp) ?? 0) - deletionGracePeriodSeconds * 1000);
    const sentences = [opening, `That ${NOUNS[child.kind]} was deleted ${since(lookup, askedAt)} ago.`, KEEPS_TRYING];
    const [theirs] = foreignFinalizers(child);
    if (theirs !== undefined) return { sentences, next: finalizerAdvice(lookup, child.kind, name, finalizers, theirs) };
    if (child.kind === "Pod" && child.spec.nodeName) {
      const advice = "Bring that node back, or delete it from the cluster if it is gone for good.";
      return { sentences, next: { advice, command: kubectl(lookup, "describe", "node", child.spec.nodeName) } };
    }
  }
  const advice =
    blockage.entries[0]?.kind === "Artifact"
      ? "Mend the access to the store, or set artifactGC.forceFinalizerRemoval to leave the artifacts there."
      : "Mend what the message names.";
  return { sentences: [opening, KEEPS_TRYING], next: { advice } };
}

/** For a deleted run that only other controllers' finalizers keep. */
export function explainLingering(lookup: Lookup): Answer | undefined {
  const { name, deletionTimestamp, finalizers = [] } = lookup.run.metadata;
  const [theirs] = finalizers;
  if (!deletionTimestamp || theirs === undefined || finalizers.some(isOurFinalizer)) return undefined;
  return {
    sentences: [
      `Wakeless is done with it, but the finalizer ${listSome(finalizers, String, ", ")}, which is not ours, keeps it.`,
    ],
    next: finalizerAdvice(lookup, "Workflow", name, finalizers, theirs),
  };
}
