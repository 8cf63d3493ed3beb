// Records that have outlived their run, and that Kubernetes will not collect.
import { RECORD_KINDS } from "../facts/kinds.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { engineFinalizers } from "../finalizers.ts";
import { describeOwner, type Suspicion } from "./suspicion.ts";

export async function ownerlessRecord(subject: Subject, around: Surroundings): Promise<Suspicion | undefined> {
  const { kind, owner: link, namespace, deletion, createdAt, finalizers } = subject;
  if (!RECORD_KINDS.includes(kind) || deletion || typeof link !== "object" || link.by !== "label") return undefined;
  const owner = await around.ownerOf(link, namespace);
  if (owner !== "gone" && owner !== "replaced") return undefined;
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
