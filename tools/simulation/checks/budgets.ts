// A step's own failures count against `retryStrategy.limit`, and disruptions against `disruptionLimit`.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { isController } from "../controller-process.ts";
import { SECOND_MS } from "../virtual-time.ts";
import { doubtsAbout, type Evidence, mainOf, ownEndOf, type RunFacts, startedTooLate, templateOf } from "./evidence.ts";
import type { Excuses, Problem } from "./exemptions.ts";
import { isFinal, nodeNameOf, type NodeView } from "./run-view.ts";

const DEFAULT_DISRUPTION_LIMIT = 5;

interface Attempt {
  readonly node: NodeView;
  readonly began: boolean;
  /** Undefined if it succeeded, never ran, or was stopped by the controller. */
  readonly fault: "User" | "System" | undefined;
  /** Why a controller may judge it otherwise. */
  readonly doubts: Excuses;
}

/** Attempts are named `step(0)`, `step(1)` and so on. The label of a loop item has a colon, and so is never taken for one. */
export function attemptOf(nodeName: string): { step: string; index: number } {
  const [, step = nodeName, index = -1] = /^(.*)\((\d+)\)$/.exec(nodeName) ?? [];
  return { step, index: Number(index) };
}

export function checkBudgets(evidence: Evidence, run: RunFacts): void {
  const records = evidence.podsOf(run.uid);
  const steps = new Map<string, Attempt[]>();
  for (const node of run.view.nodes.values()) {
    if (node.type !== "Pod") continue;
    const record = records.find(({ pod }) => nodeNameOf(pod) === node.name && pod.spec.nodeName !== undefined);
    const fault = record && faultOf(record);
    const doubts =
      record && fault === "User"
        ? doubtsAbout(record, run)
        : { "started too late": record && startedTooLate(record, run) };
    const attempt = { node, began: Boolean(record?.processes.length), fault, doubts };
    const { step } = attemptOf(node.name);
    steps.set(step, [...(steps.get(step) ?? []), attempt]);
  }
  for (const [step, attempts] of steps) {
    attempts.sort((one, other) => attemptOf(one.node.name).index - attemptOf(other.node.name).index);
    if (attempts.length > 1) evidence.journal.count("exercised", "steps with several attempts");
    for (const [problem, excuses] of problemsWith(run, attempts)) {
      evidence.journal.violation("budgets", `${step} ${problem}`, excuses);
    }
  }
}

function faultOf(record: PodRecord): Attempt["fault"] {
  const end = ownEndOf(record);
  if (end !== undefined) return end.ended.exit.code === 0 ? undefined : "User";
  const { disturbances, pod } = record;
  const wasOurDoing = disturbances.some(
    ({ kind, actor }) => kind === "deadline" || (kind === "deletion" && isController(actor)),
  );
  const wasCutShort = mainOf(record)?.ended?.signalled === true || pod.status.message?.startsWith("Pod was rejected");
  return wasCutShort && !wasOurDoing ? "System" : undefined;
}

function* problemsWith(run: RunFacts, attempts: Attempt[]): Iterable<Problem> {
  const { policies } = run;
  const template = templateOf(run, attempts[0]?.node);
  const retryStrategy = template?.retryStrategy ?? policies.retryStrategy;
  const limit = retryStrategy === undefined ? 0 : (retryStrategy.limit ?? Infinity);
  const disruptionLimit = template?.disruptionLimit ?? policies.disruptionLimit ?? DEFAULT_DISRUPTION_LIMIT;

  const followed = attempts.slice(0, -1);
  const retried = followed.filter(({ fault }) => fault === "User");
  const retries = retried.length;
  const doubtful = retried.filter(({ doubts }) => Object.values(doubts).some(Boolean));
  const doubts = doubtful[0]?.doubts;
  const replacements = followed.filter(({ fault }) => fault === "System").length;
  if (retries > limit)
    yield [`was retried ${retries} times, with a limit of ${limit}`, retries - doubtful.length <= limit ? doubts : {}];
  if (replacements > disruptionLimit) yield [`was replaced ${replacements} times, with a limit of ${disruptionLimit}`];
  if (followed.length > limit + disruptionLimit) yield [`had ${attempts.length} attempts, beyond both limits together`];
  if (limit === 0 && followed.some(({ began }) => began)) yield ["ran again although it does not allow that"];

  const last = attempts.at(-1);
  if (last === undefined || !isFinal(last.node)) return;
  const { step } = attemptOf(last.node.name);
  const cutShort: Excuses = {
    "open when its run broke": run.cutOff.has(last.node.name) || run.cutOff.has(step),
    "run stopped": run.wasStopped,
    "run past its deadline": isPastDeadline(run),
    "daemon dismissed":
      template?.daemon && [run.view.nodes.get(step), last.node].some((node) => node?.phase === "Succeeded"),
    "run deleted": run.deletedBy !== undefined,
  };
  for (const attempt of attempts) {
    const { node, fault } = attempt;
    if (fault === undefined || node.message.includes(`fault: ${fault}`)) continue;
    yield [
      `failed by fault of the ${fault}, but says "${node.message}"`,
      { ...attempt.doubts, ...(attempt === last && cutShort) },
    ];
  }
  if (last.fault === "User" && followed.length - replacements < limit) {
    yield ["was not retried within its limit", { ...last.doubts, ...cutShort }];
  }
  const spare = disruptionLimit - (followed.length - retries);
  if (last.fault === "System" && limit > 0 && spare > 0) {
    yield ["was not replaced within its disruption limit", { ...(spare <= doubtful.length && doubts), ...cutShort }];
  }
}

function isPastDeadline({
  policies: { activeDeadlineSeconds = Infinity },
  view: { object, finishedAt },
}: RunFacts): boolean {
  const deadline = Date.parse(object.metadata.creationTimestamp ?? "") + activeDeadlineSeconds * SECOND_MS;
  return deadline < Infinity && (finishedAt === undefined || Date.parse(finishedAt) >= deadline);
}
