// What the rules say of an object, before its age is held against `--min-age`.
import type { Action, Holdings, RuleName } from "../../../../model/audit.ts";
import type { OwnerLink } from "../facts/owner-link.ts";
import type { Subject } from "../facts/subject.ts";
import type { Owner } from "../facts/surroundings.ts";

const MAX_NAMED = 3;

export interface Suspicion {
  readonly rule: RuleName;
  /** When it began. Unset for what was always so. */
  readonly since: number | undefined;
  readonly evidence: string;
  readonly fix: string;
  readonly action?: Action | undefined;
  readonly pods?: readonly Subject[];
  /** The object's own by default. */
  readonly holds?: Holdings;
}

/** `Workflow etl ended (Failed)` */
export function describeOwner(link: OwnerLink, owner: Owner): string {
  const name = `${link.kind.name} ${link.name}`;
  if (owner === "gone") return `${name} is gone`;
  if (owner === "replaced") return `${name} is gone (the one of that name has another UID)`;
  if (owner === "unreadable") return `${name} cannot be read`;
  if (owner.run?.ending) return `${name} has ended (${owner.run.ending.phase})`;
  return owner.deletion ? `${name} is being deleted` : `${name} is active`;
}

/** `a (Running), b (Failed) and 3 more` */
export function describePods(pods: readonly Subject[]): string {
  const named = pods.slice(0, MAX_NAMED).map(({ name, pod }) => `${name} (${pod?.phase})`);
  return named.join(", ") + (pods.length > MAX_NAMED ? ` and ${pods.length - MAX_NAMED} more` : "");
}

/** It has been told to stop, and may take longer over that than `--min-age`. */
export function isInGracePeriod({ pod, deletion }: Subject, now: number): boolean {
  return pod?.isLive === true && deletion !== undefined && now < deletion.dueAt;
}

/** Whether some of the pods are live, and all of those are within their grace period. */
export function areStopping(pods: readonly Subject[], now: number): boolean {
  const live = pods.filter(({ pod }) => pod?.isLive);
  return live.length > 0 && live.every((subject) => isInGracePeriod(subject, now));
}

export function liveUids(pods: readonly Subject[]): string[] {
  return pods.filter(({ pod }) => pod?.isLive).map(({ uid }) => uid);
}
