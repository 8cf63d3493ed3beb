// Claims that should be gone. Kubernetes keeps a deleted claim while any scheduled pod names it, even a finished one.
// Like Argo and our own controller, a fix lifts that protection from finished pods rather than delete their logs.
import type { Action } from "../../../../model/audit.ts";
import { CLAIM_PROTECTION_FINALIZER } from "../../../../model/keys.ts";
import { CLAIM } from "../facts/kinds.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { areStopping, describeOwner, describePods, liveUids, type Suspicion } from "./suspicion.ts";

const UNKNOWN_USERS = "Not every pod could be read, so one may be using it.";

export async function uncollectedClaim(claim: Subject, around: Surroundings): Promise<Suspicion | undefined> {
  const { owner: link } = claim;
  if (claim.kind !== CLAIM || claim.deletion || typeof link !== "object" || link.by !== "reference") return undefined;
  const owner = await around.ownerOf(link, claim.namespace);
  if (typeof owner === "string") return undefined;
  const { ending, claims } = owner.run ?? {};
  // The run may own others, which a resource template made.
  if (!ending || !claims?.names.includes(claim.name) || claims.keptBecause !== undefined) return undefined;

  const pods = (await around.podsIn(claim.namespace))?.naming(claim);
  const users = pods?.length ? ` It is named by ${describePods(pods)}.` : "";
  const wait = pods && liveUids(pods).length > 0 ? ", once the pods that use it have stopped" : "";
  return {
    rule: "uncollected-claim",
    since: Math.max(claim.createdAt, ending.at ?? 0),
    evidence: `Its ${describeOwner(link, owner)}, so volumeClaimGC should have removed it.${users}`,
    fix: pods ? `Delete the claim${wait}. Its data may go with it.` : UNKNOWN_USERS,
    action: pods && actionOn(claim, pods),
    pods,
  };
}

export async function stuckClaim(claim: Subject, around: Surroundings, now: number): Promise<Suspicion | undefined> {
  if (claim.kind !== CLAIM || !claim.deletion) return undefined;
  const pods = (await around.podsIn(claim.namespace))?.naming(claim).filter(({ pod }) => pod?.nodeName);
  const isProtected = claim.finalizers.includes(CLAIM_PROTECTION_FINALIZER);
  if (isProtected && pods && areStopping(pods, now)) return undefined;
  const pins = isProtected && pods?.length ? `, and pinned by ${describePods(pods)}` : "";
  const objection = isProtected ? await objectionOfOwner(claim, around) : undefined;
  return {
    rule: "stuck-claim",
    since: claim.deletion.beganAt,
    evidence: `It is Terminating, held by ${claim.finalizers.join(", ")}${pins}.`,
    fix: isProtected ? (objection ?? remedyForPins(pods)) : "See to the controller that its finalizer belongs to.",
    action: isProtected && pods && !objection ? actionOn(claim, pods) : undefined,
    pods,
  };
}

/** No finalizer is removed from under a run that may still be active. */
async function objectionOfOwner(
  { owner: link, namespace }: Subject,
  around: Surroundings,
): Promise<string | undefined> {
  const owner = typeof link === "object" ? await around.ownerOf(link, namespace) : undefined;
  if (owner === "unreadable") return "Its owner could not be read, and may still be active.";
  const isActive = typeof owner === "object" && owner.run !== undefined && !owner.run.ending && !owner.deletion;
  return isActive ? "Its run is still active. Stop that, or wait for its end." : undefined;
}

function remedyForPins(pods: readonly Subject[] | undefined): string {
  if (!pods) return UNKNOWN_USERS;
  if (liveUids(pods).length > 0) return "Stop the pods that still use it.";
  return `Remove ${CLAIM_PROTECTION_FINALIZER}, since no pod that names it still runs. Its data may go with it.`;
}

function actionOn(claim: Subject, pods: readonly Subject[]): Action {
  const releases = claim.deletion || pods.length > 0 ? [CLAIM_PROTECTION_FINALIZER] : [];
  return { deletes: !claim.deletion, releases, needsNaming: true, after: liveUids(pods) };
}
