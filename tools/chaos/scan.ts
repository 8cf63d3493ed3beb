// Judges what the storm has left. It uses none of the product's code, so that a mistake there cannot hide itself here.
import { type Entry, NODE_ANNOTATION } from "./ledger.ts";
import { isDeletion, type PlannedRun } from "./plan.ts";
import type { Child, Run, Snapshot } from "./stage.ts";

const OUR_PREFIX = "wakeless.dev/";
const ENDED = ["Succeeded", "Failed", "Error", "Skipped", "Omitted"];

export const RULES = [
  "live pod",
  "stray pod",
  "stray claim",
  "stray disruption budget",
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

export function scan(snapshot: Snapshot, plan: readonly PlannedRun[]): Finding[] {
  const { runs, pods, claims, budgets, ledger } = snapshot;
  const ownerOf = ({ metadata }: Child): Run | undefined =>
    runs.find((run) => metadata.ownerReferences.some(({ uid }) => uid === run.metadata.uid));
  const named = (rule: Rule, children: readonly Child[]): Finding[] =>
    children.map(({ metadata, status }) => ({ rule, detail: `${metadata.name} ${status.phase ?? ""}` }));
  const livePods = pods.filter(({ status }) => !ENDED.includes(status.phase ?? ""));
  const strayPods = pods.filter((pod) => !isPodRetained(pod, ownerOf(pod)));
  const strayClaims = claims.filter((claim) => !isClaimRetained(claim, ownerOf(claim)));
  return [
    ...named("live pod", livePods),
    ...named("stray pod", strayPods),
    ...named("stray claim", strayClaims),
    ...named("stray disruption budget", budgets),
    ...[...runs, ...pods, ...claims, ...budgets].flatMap(checkFinalizers),
    ...runs.flatMap(checkEnded),
    ...plan.flatMap((planned) => checkOutcome(planned, snapshot)),
    ...checkAtMostOnce(ledger),
    ...runs.flatMap((run) => checkSuccesses(run, ledger)),
  ];
}

function isPodRetained({ metadata }: Child, run: Run | undefined): boolean {
  if (!run || metadata.deletionTimestamp) return false;
  const node = Object.values(run.status.nodes).find(({ name }) => name === metadata.annotations[NODE_ANNOTATION]);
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

function checkEnded({ metadata, status }: Run): Finding[] {
  const cleanedUp = status.conditions.find(({ type }) => type === "CleanedUp");
  const open = [{ ...status, name: metadata.name }, ...Object.values(status.nodes)].filter(
    ({ phase }) => !ENDED.includes(phase),
  );
  const details = open.map(({ name, phase }) => `${name} is ${phase}`);
  if (cleanedUp?.status !== "True") details.push(`${metadata.name} is not cleaned up: ${cleanedUp?.message ?? ""}`);
  return details.map((detail) => ({ rule: "unfinished run", detail }));
}

function checkOutcome({ name, workload, disturbance }: PlannedRun, { runs, ledger }: Snapshot): Finding[] {
  const status = runs.find(({ metadata }) => metadata.name === name)?.status;
  const outcome = status?.phase ?? "deleted";
  // A stop may come too late to change anything.
  const ifDisturbed = isDeletion(disturbance) ? ["deleted"] : ["Failed", workload.outcome];
  const allowed: readonly string[] = disturbance ? ifDisturbed : [workload.outcome];
  const starts = ledger.filter(({ mark, run }) => mark === "start" && run === name).length;
  const due = workload.starts ?? starts;

  const details: string[] = [];
  if (!allowed.includes(outcome))
    details.push(`${name} is ${outcome}, not ${allowed.join(" or ")}: ${status?.message ?? ""}`);
  if (disturbance ? starts > due : starts !== due) details.push(`${name} ran ${starts} attempts, not ${due}`);
  return details.map((detail) => ({ rule: "wrong outcome", detail }));
}

/** Each attempt has a node of its own, whose name starts with its run's. */
function checkAtMostOnce(ledger: readonly Entry[]): Finding[] {
  const podUids = new Map<string, string[]>();
  for (const { mark, node, podUid } of ledger) {
    if (mark === "start") podUids.set(node, [...(podUids.get(node) ?? []), podUid]);
  }
  return [...podUids]
    .filter(([, uids]) => uids.length > 1)
    .map(([node, uids]) => ({ rule: "ran twice", detail: `${node} ran in the pods ${uids.join(", ")}` }));
}

function checkSuccesses({ status }: Run, ledger: readonly Entry[]): Finding[] {
  return Object.values(status.nodes)
    .filter(({ type, phase }) => type === "Pod" && phase === "Succeeded")
    .filter(({ name }) => !ledger.some(({ mark, node }) => mark === "end" && node === name))
    .map(({ name }) => ({ rule: "success without work", detail: `${name} never reached its end` }));
}
