// Deletions that an engine's finalizer holds up. A finalizer's name alone, current or legacy, proves nothing.
import { FINALIZERS, isOurFinalizer } from "../../../../model/keys.ts";
import { NAMESPACE, RECORD_KINDS } from "../facts/kinds.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { type EngineFinalizer, engineFinalizers } from "../finalizers.ts";
import { debtOfRecord } from "./records.ts";
import { areStopping, describeOwner, describePods, isInGracePeriod, liveUids, type Suspicion } from "./suspicion.ts";

/** Whether the work that a finalizer stands for is over. */
interface Standing {
  readonly work: "over" | "active" | "unknown";
  readonly evidence: string;
  /** When the owner ended, or its deletion began. */
  readonly since?: number | undefined;
  readonly livePods?: readonly Subject[];
}

export async function stuckObject(subject: Subject, around: Surroundings, now: number): Promise<Suspicion | undefined> {
  const finalizers = engineFinalizers(subject.finalizers);
  if (finalizers.length === 0 || subject.kind === NAMESPACE) return undefined;
  const { deletion, pod } = subject;
  if (pod?.isLive && (!deletion || now < deletion.dueAt)) return undefined;
  const beganAt = deletion?.beganAt ?? (await ownersDeletion(subject, around));
  if (beganAt === undefined) return undefined;

  const standing = await standingOf(subject, around);
  const pods = standing.livePods ?? [];
  if ((!deletion && standing.work !== "over") || areStopping(pods, now)) return undefined;
  const names = finalizers.map(({ name }) => name);
  const held = `${deletion ? "It is Terminating, held" : "It is to go with its owner, but held"} by ${names.join(", ")}`;
  const isRemovable = standing.work === "over" && !finalizers.some(({ guards }) => guards);
  return {
    rule: standing.work === "active" ? "awaited-finalizer" : "stuck-finalizer",
    since: Math.max(beganAt, standing.since ?? 0),
    evidence: `${held}; ${standing.evidence}.`,
    fix: remedyFor(finalizers, standing),
    action: isRemovable
      ? { deletes: false, releases: names, needsNaming: !names.every(isOurFinalizer), after: liveUids(pods) }
      : undefined,
    pods,
  };
}

/** `contents` are the namespace's objects that are being deleted. */
export function stuckNamespace(namespace: Subject, contents: readonly Subject[], now: number): Suspicion | undefined {
  if (namespace.kind !== NAMESPACE || !namespace.deletion) return undefined;
  if (contents.some((subject) => isInGracePeriod(subject, now))) return undefined;
  const names = [namespace, ...contents].flatMap(({ finalizers }) => finalizers);
  const finalizers = engineFinalizers([...new Set([...names, ...(namespace.awaited ?? [])])]);
  if (finalizers.length === 0) return undefined;
  const hasOurs = finalizers.some(({ name }) => isOurFinalizer(name));
  const ours = ` If Wakeless's controller was in it, \`wakeless uninstall -n ${namespace.name}\` frees them, and keeps what is owed.`;
  return {
    rule: "stuck-namespace",
    since: namespace.deletion.beganAt,
    evidence: `It is Terminating, and waits for ${finalizers.map(({ name }) => name).join(", ")}.`,
    fix: `Free the objects in it, and it goes by itself. Removing its own finalizer would strand them.${hasOurs ? ours : ""}`,
  };
}

/** The garbage collector deletes a finished pod, or a record, only once its owner has gone, and it would be stuck next. */
async function ownersDeletion(
  { kind, pod, owner: link, namespace }: Subject,
  around: Surroundings,
): Promise<number | undefined> {
  if (!(pod || RECORD_KINDS.includes(kind)) || typeof link !== "object" || link.by !== "reference") return undefined;
  const owner = await around.ownerOf(link, namespace);
  return typeof owner === "string" || owner.finalizers.includes("orphan") ? undefined : owner.deletion?.beganAt;
}

async function standingOf(subject: Subject, around: Surroundings): Promise<Standing> {
  const debt = await debtOfRecord(subject, around);
  if (debt !== undefined) return { work: "active", evidence: debt };
  if (!subject.run) return standingOfOwner(subject, around);
  // A run can be a step of another.
  const above = typeof subject.owner === "object" ? await standingOfOwner(subject, around) : undefined;
  return above && above.work !== "over" ? above : standingOfRun(subject, around);
}

/** Deleting a run cancels it, so what is left of its work is its live pods. */
async function standingOfRun(run: Subject, around: Surroundings): Promise<Standing> {
  const livePods = (await around.podsIn(run.namespace))?.liveUnder(run);
  if (!livePods) return { work: "unknown", evidence: "not every pod could be read" };
  const evidence = livePods.length > 0 ? `it still has ${describePods(livePods)}` : "it has no live pod";
  return { work: "over", evidence, since: run.run?.ending?.at, livePods };
}

async function standingOfOwner({ kind, owner: link, namespace }: Subject, around: Surroundings): Promise<Standing> {
  if (link === undefined) return { work: "over", evidence: "it has no owner" };
  if (link === "foreign") return { work: "unknown", evidence: "whether its owner is active cannot be told" };
  const owner = await around.ownerOf(link, namespace);
  const evidence = `its ${describeOwner(link, owner)}`;
  if (typeof owner === "string") return { work: owner === "unreadable" ? "unknown" : "over", evidence };
  if (RECORD_KINDS.includes(kind) && needsRecord(owner))
    return { work: "active", evidence: `${evidence}, and needs it` };
  if (owner.run?.ending) return { work: "over", evidence, since: owner.run.ending.at };
  if (!owner.deletion) return { work: "active", evidence };
  const { work, livePods = [] } = await standingOfRun(owner, around);
  return { work: livePods.length > 0 ? "active" : work, evidence, since: owner.deletion.beganAt };
}

/** Only the record says what is left to clean up. A deleted run can do without that, unless it owes more than pods. */
function needsRecord({ finalizers, deletion }: Subject): boolean {
  const isOwing = [FINALIZERS.artifacts, FINALIZERS.teardown].some((name) => finalizers.includes(name));
  return isOwing || (!deletion && finalizers.includes(FINALIZERS.cleanup));
}

function remedyFor(finalizers: readonly EngineFinalizer[], { work, livePods = [] }: Standing): string {
  const guard = finalizers.find(({ guards }) => guards);
  const engine = (guard ?? finalizers[0])?.engine;
  const check = `See that ${engine === "Jobs" ? "the Job" : `${engine}'s`} controller runs`;
  if (guard) return `${check}, and read its errors. The finalizer stands for ${guard.guards}.`;
  if (work !== "over") return `${check}. Its owner may still need the object.`;
  if (livePods.length > 0) return `${check}, or delete the live pods and then remove the finalizer.`;
  return "Remove the finalizer.";
}
