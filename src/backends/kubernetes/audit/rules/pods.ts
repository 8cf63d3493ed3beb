// Pods that have outlived their run, task or Job.
import { JOB, TASK_WORKLOAD, WORKFLOW } from "../facts/kinds.ts";
import type { OwnerLink } from "../facts/owner-link.ts";
import type { PodFacts } from "../facts/pod-facts.ts";
import type { Subject } from "../facts/subject.ts";
import type { Owner, Surroundings } from "../facts/surroundings.ts";
import { engineFinalizers } from "../finalizers.ts";
import { describeOwner, type Suspicion } from "./suspicion.ts";

type Charge = Pick<Suspicion, "rule" | "evidence"> & {
  readonly endedAt: number | undefined;
  readonly needsNaming: boolean;
  /** Set where deleting the pod would not help. */
  readonly instead?: string | undefined;
};

const UNCONFIRMED =
  "It is already being deleted, and its node has not said that it stopped. Bring the node back, or delete the Node.";

export async function strayPod(subject: Subject, around: Surroundings, now: number): Promise<Suspicion | undefined> {
  const { pod, owner: link, deletion } = subject;
  if (!pod || typeof link !== "object" || link.by === "hint") return undefined;
  if (deletion && (!pod.isLive || now < deletion.dueAt)) return undefined;
  if (!pod.isLive && !(link.kind === JOB && link.by === "label")) return undefined;
  const owner = await around.ownerOf(link, subject.namespace);
  const charge = chargeAgainst(pod, link, owner) ?? (await chargeThroughJob(link, owner, around));
  if (!charge) return undefined;

  const { rule, endedAt, needsNaming } = charge;
  const instead = deletion ? UNCONFIRMED : charge.instead;
  const state = pod.missingImage === undefined ? pod.phase : `${pod.phase}, unable to pull ${pod.missingImage}`;
  const releases = engineFinalizers(subject.finalizers).flatMap(({ name, guards }) => (guards ? [] : name));
  return {
    rule,
    // A pod cannot have been left behind before it was created, which is all that is known where its owner is gone.
    since: Math.max(subject.createdAt, endedAt ?? 0, deletion?.beganAt ?? 0),
    evidence: `It is ${state}, and ${charge.evidence}.`,
    fix: instead ?? (needsNaming ? "Delete the pod, unless it was left running on purpose." : "Delete the pod."),
    action: instead ? undefined : { deletes: true, releases, needsNaming, after: [] },
  };
}

function chargeAgainst(pod: PodFacts, link: OwnerLink, owner: Owner): Charge | undefined {
  if (owner === "unreadable") return undefined;
  const fate = describeOwner(link, owner);
  const evidence = link.by === "label" ? `has no owner reference; by its labels, its ${fate}` : `its ${fate}`;
  if (typeof owner === "string") {
    const rule = link.kind === JOB && link.by === "label" ? "orphaned-pod" : "ownerless-pod";
    return { rule, evidence, endedAt: undefined, needsNaming: pod.isLive };
  }
  const ending = owner.run?.ending;
  // Artifacts are deleted after the end.
  if (!ending || !pod.isLive || pod.role === "artifact-gc") return undefined;
  if (link.by === "label") return { rule: "ownerless-pod", evidence, endedAt: ending.at, needsNaming: true };
  const isProduct = link.kind === WORKFLOW && pod.role === undefined;
  const caveat = isProduct ? "; it is not labelled as a step, so a resource template may have made it" : "";
  return { rule: "live-pod", evidence: evidence + caveat, endedAt: ending.at, needsNaming: isProduct };
}

/** Korifi's own reconciler puts a Job between a task and its pod. A Job that a workflow made may outlive it by design. */
async function chargeThroughJob(link: OwnerLink, job: Owner, around: Surroundings): Promise<Charge | undefined> {
  if (link.kind !== JOB || link.by !== "reference" || typeof job === "string") return undefined;
  if (typeof job.owner !== "object" || job.owner.kind !== TASK_WORKLOAD) return undefined;
  const task = await around.ownerOf(job.owner, job.namespace);
  const isGone = task === "gone" || task === "replaced";
  const ending = typeof task === "string" ? undefined : task.run?.ending;
  if (!isGone && !ending) return undefined;
  return {
    rule: isGone ? "ownerless-pod" : "live-pod",
    evidence: `its Job's ${describeOwner(job.owner, task)}`,
    endedAt: ending?.at,
    needsNaming: isGone,
    instead: job.run?.replacesPods ? `Delete the Job ${job.name}, which would only replace the pod.` : undefined,
  };
}
