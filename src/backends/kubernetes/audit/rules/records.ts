// Records that have outlived their run, and that Kubernetes will not collect.
import { FINALIZERS } from "../../../../model/keys.ts";
import { countByKind, isOwedOutside } from "../../../../model/run/obligation.ts";
import { RECORD_KINDS } from "../facts/kinds.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { engineFinalizers } from "../finalizers.ts";
import { describeOwner, type Suspicion } from "./suspicion.ts";

/** Why a part of a record must stay, whatever has become of its run: nothing else knows what that made outside. */
export async function debtOfRecord(
  { kind, owner: link, namespace, finalizers }: Subject,
  around: Surroundings,
): Promise<string | undefined> {
  const isHeld = RECORD_KINDS.includes(kind) && finalizers.includes(FINALIZERS.record);
  if (!isHeld || typeof link !== "object" || link.uid === undefined) return undefined;
  const owed = (await around.openEntriesOf(namespace, link.uid))?.filter(isOwedOutside);
  if (!owed) return "what its run owes could not be read";
  return owed.length > 0 ? `its run still owes ${countByKind(owed)}` : undefined;
}

export async function ownerlessRecord(subject: Subject, around: Surroundings): Promise<Suspicion | undefined> {
  const { kind, owner: link, namespace, deletion, createdAt, finalizers } = subject;
  if (!RECORD_KINDS.includes(kind) || deletion || typeof link !== "object" || link.by !== "label") return undefined;
  const owner = await around.ownerOf(link, namespace);
  if (owner !== "gone" && owner !== "replaced") return undefined;
  if (await debtOfRecord(subject, around)) return undefined;
  const mayBeRestored = owner === "replaced";
  const releases = engineFinalizers(finalizers).flatMap(({ name, guards }) => (guards ? [] : name));
  return {
    rule: "ownerless-record",
    since: createdAt,
    evidence: `It has no owner reference; by its labels, its ${describeOwner(link, owner)}.`,
    fix: mayBeRestored ? "Delete it, unless the two were restored from a backup and await a controller." : "Delete it.",
    action: { deletes: true, releases, needsNaming: mayBeRestored, after: [] },
  };
}
