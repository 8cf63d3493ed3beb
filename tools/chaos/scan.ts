// Judges what the storm has left. It uses none of the product's code, so that a mistake there cannot hide itself here.
import { isDeleted, type PlannedRun, suffers } from "./plan.ts";
import { type Child, cleanedUpOf, type Outside, type Run, type Snapshot } from "./stage.ts";
import { type Entry, NODE_ANNOTATION, parseThing, standsOn } from "./world.ts";

const OUR_PREFIX = "wakeless.dev/";
const ENDED = ["Succeeded", "Failed", "Error", "Skipped", "Omitted"];

export const RULES = [
  "leak",
  "out of order",
  "live pod",
  "stray pod",
  "stray claim",
  "stray disruption budget",
  "stray record",
  "finalizer",
  "unfinished run",
  "wrong outcome",
  "ran twice",
  "success without work",
] as const;

type Rule = (typeof RULES)[number];

export interface Finding {
  readonly rule: Rule;
  readonly detail: string;
}

/** All that is known of one run. */
export interface Case extends Outside {
  readonly planned: PlannedRun;
  /** Undefined if it is gone. */
  readonly run: Run | undefined;
}

export function casesOf({ runs, outside }: Snapshot, plan: readonly PlannedRun[]): Case[] {
  const byName = new Map(runs.map((run) => [run.metadata.name, run]));
  return plan.map((planned) => ({
    planned,
    run: byName.get(planned.name),
    ...(outside.get(planned.name) ?? { things: [], log: [] }),
  }));
}

export function scan(snapshot: Snapshot, plan: readonly PlannedRun[]): Finding[] {
  const { runs, pods, claims, budgets, records } = snapshot;
  const cases = casesOf(snapshot, plan);
  const byUid = new Map(runs.map((run) => [run.metadata.uid, run]));
  const ownerOf = ({ metadata }: Child): Run | undefined =>
    metadata.ownerReferences.map(({ uid }) => byUid.get(uid)).find(Boolean);
  const orphaning = plan.filter((planned) => suffers(planned, "Orphan"));
  const isOrphan = ({ metadata }: Child): boolean =>
    !metadata.deletionTimestamp && orphaning.some(({ name }) => metadata.name.startsWith(`${name}-`));
  const blocked = new Set(cases.filter(isShownBlocked).map(({ run }) => run));
  const named = (rule: Rule, children: readonly Child[]): Finding[] =>
    children.map(({ metadata, status }) => ({ rule, detail: `${metadata.name} ${status.phase ?? ""}` }));
  const livePods = pods.filter(({ status }) => !ENDED.includes(status.phase ?? ""));
  const strayPods = pods.filter((pod) => !isPodRetained(pod, ownerOf(pod)) && !isOrphan(pod));
  const strayClaims = claims.filter((claim) => !isClaimRetained(claim, ownerOf(claim)) && !isOrphan(claim));
  const strayRecords = records.filter((record) => !ownerOf(record));
  const released = [
    ...runs.filter((run) => !blocked.has(run)),
    ...records.filter((record) => !blocked.has(ownerOf(record))),
  ];
  return [
    ...cases.flatMap(checkLeaks),
    ...cases.flatMap(checkOrder),
    ...named("live pod", livePods),
    ...named("stray pod", strayPods),
    ...named("stray claim", strayClaims),
    ...named("stray disruption budget", budgets),
    ...named("stray record", strayRecords),
    ...[...released, ...pods, ...claims, ...budgets].flatMap(checkFinalizers),
    ...runs.flatMap((run) => checkEnded(run, blocked.has(run))),
    ...cases.flatMap(checkOutcome),
    ...cases.flatMap(checkAtMostOnce),
    ...cases.flatMap(checkSuccesses),
  ];
}

/** Only a teardown that is meant to fail may be blocked, and its run must name it. */
export function isShownBlocked({ planned: { workload }, run }: Pick<Case, "planned" | "run">): boolean {
  const { status, message = "" } = cleanedUpOf(run) ?? {};
  return (
    workload.stuck !== undefined &&
    status === "False" &&
    /blocked/i.test(message) &&
    message.includes(workload.stuck.step)
  );
}

function isShownAbandoned({ planned: { workload }, run }: Case): boolean {
  const { status, message = "" } = cleanedUpOf(run) ?? {};
  return (
    workload.sequel === "abandon" &&
    status === "True" &&
    /abandoned/i.test(message) &&
    message.includes(workload.stuck?.step ?? "")
  );
}

/** Why a thing is still there. What a blocked one stands on must wait for it. */
export function excuseFor(thing: string, known: Case): "blocked" | "abandoned" | undefined {
  const { stuck, sequel } = known.planned.workload;
  const isStuck = (each: string): boolean => parseThing(each).path === stuck?.path;
  if (sequel === "abandon") return isStuck(thing) && isShownAbandoned(known) ? "abandoned" : undefined;
  const mustWait = isStuck(thing) || (stuck !== undefined && stuck.path.startsWith(`${parseThing(thing).path}.`));
  return mustWait && isShownBlocked(known) ? "blocked" : undefined;
}

function checkLeaks(known: Case): Finding[] {
  const { planned, run, things } = known;
  const shown = run ? `says "${cleanedUpOf(run)?.message ?? ""}"` : "is gone";
  return things
    .filter((thing) => excuseFor(thing, known) === undefined)
    .map((thing) => ({ rule: "leak", detail: `${planned.name} has left ${thing}, and ${shown}` }));
}

/** No teardown begins while something stands on its thing, and no step is at work after one has begun. */
function checkOrder(known: Case): Finding[] {
  const { planned, log } = known;
  const standing = new Set<string>();
  const details = new Set<string>();
  let isTearingDown = false;
  for (const { mark, subject } of log) {
    if (mark === "removed") standing.delete(subject);
    else if (mark === "removing") {
      isTearingDown = true;
      const above = [...standing].filter(
        (thing) => standsOn(thing, subject) && excuseFor(thing, known) !== "abandoned",
      );
      if (above.length > 0) details.add(`began to remove ${subject} before ${above.join(", ")}`);
    } else {
      if (mark === "made") standing.add(subject);
      if (isTearingDown) details.add(`logged "${mark} ${subject}" after a teardown had begun`);
    }
  }
  return Array.from(details, (detail) => ({ rule: "out of order", detail: `${planned.name} ${detail}` }));
}

function isPodRetained({ metadata, status }: Child, run: Run | undefined): boolean {
  if (!run || metadata.deletionTimestamp) return false;
  const nodeName = metadata.annotations[NODE_ANNOTATION] ?? "";
  // A teardown's nodes are not in the status, and only the pod of its last try may stay.
  const isLastTry = nodeName.startsWith(`${run.metadata.name}@`) && status.phase === "Succeeded";
  const node = isLastTry ? status : Object.values(run.status.nodes).find(({ name }) => name === nodeName);
  if (!node) return false;
  const strategy = run.spec.podGC?.strategy;
  if (strategy === "OnPodSuccess") return node.phase !== "Succeeded";
  if (strategy === "OnWorkflowSuccess") return run.status.phase !== "Succeeded";
  return strategy === undefined;
}

function isClaimRetained({ metadata }: Child, run: Run | undefined): boolean {
  if (!run || metadata.deletionTimestamp) return false;
  return run.status.phase !== "Succeeded" && run.spec.volumeClaimGC?.strategy !== "OnWorkflowCompletion";
}

function checkFinalizers({ metadata }: Child | Run): Finding[] {
  const ours = metadata.finalizers.filter((finalizer) => finalizer.startsWith(OUR_PREFIX));
  return ours.map((finalizer) => ({ rule: "finalizer", detail: `${metadata.name} has ${finalizer}` }));
}

function checkEnded(run: Run, isBlocked: boolean): Finding[] {
  const { metadata, status } = run;
  const cleanedUp = cleanedUpOf(run);
  const open = [{ ...status, name: metadata.name }, ...Object.values(status.nodes)].filter(
    ({ phase }) => !ENDED.includes(phase),
  );
  const details = open.map(({ name, phase }) => `${name} is ${phase}`);
  if (cleanedUp?.status !== "True" && !isBlocked)
    details.push(`${metadata.name} is not cleaned up: ${cleanedUp?.message ?? ""}`);
  return details.map((detail) => ({ rule: "unfinished run", detail }));
}

function checkOutcome({ planned, run, log }: Case): Finding[] {
  const { name, workload } = planned;
  const outcome = run?.status.phase ?? "deleted";
  const isStopped = suffers(planned, "Stop", "Terminate");
  // A stop may come too late to change anything.
  const ifKept: readonly string[] = isStopped ? ["Failed", workload.outcome] : [workload.outcome];
  const allowed = isDeleted(planned) ? ["deleted"] : ifKept;
  const starts = startsIn(log).length;
  const due = workload.starts ?? starts;
  const mayBeFewer = isStopped || isDeleted(planned);
  const mayBeMore = suffers(planned, "Evict");

  const details: string[] = [];
  if (!allowed.includes(outcome))
    details.push(`${name} is ${outcome}, not ${allowed.join(" or ")}: ${run?.status.message ?? ""}`);
  if ((starts < due && !mayBeFewer) || (starts > due && !mayBeMore))
    details.push(`${name} ran ${starts} attempts, not ${due}`);
  return details.map((detail) => ({ rule: "wrong outcome", detail }));
}

export function startsIn(log: readonly Entry[]): Entry[] {
  return log.filter(({ mark }) => mark === "start");
}

/** Each attempt has a node of its own, whose name starts with its run's. */
function checkAtMostOnce({ log }: Case): Finding[] {
  const podUids = new Map<string, unknown[]>();
  for (const { subject, podUid } of startsIn(log)) podUids.set(subject, [...(podUids.get(subject) ?? []), podUid]);
  return [...podUids]
    .filter(([, uids]) => uids.length > 1)
    .map(([node, uids]) => ({ rule: "ran twice", detail: `${node} ran in the pods ${uids.join(", ")}` }));
}

function checkSuccesses({ run, log }: Case): Finding[] {
  return Object.values(run?.status.nodes ?? {})
    .filter(({ type, phase }) => type === "Pod" && phase === "Succeeded")
    .filter(({ name }) => !log.some(({ mark, subject }) => mark === "end" && subject === name))
    .map(({ name }) => ({ rule: "success without work", detail: `${name} never reached its end` }));
}
