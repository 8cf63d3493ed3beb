// A step's own failures count against `retryStrategy.limit`, and disruptions against `disruptionLimit`.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { isController } from "../controller-process.ts";
import { type Evidence, mainOf, type RunRecord, templateOf, undisturbedEnd } from "./evidence.ts";
import { isFinal, nodeNameOf, type NodeView } from "./run-view.ts";

const DEFAULT_DISRUPTION_LIMIT = 5;

interface Attempt {
  readonly node: NodeView;
  readonly began: boolean;
  /** Undefined where a controller could fairly see it either way. */
  readonly fault: "User" | "System" | undefined;
}

/** Attempts are named `step(0)`, `step(1)` and so on. The label of a loop item has a colon, and so is never taken for one. */
export function attemptOf(nodeName: string): { step: string; index: number } {
  const [, step = nodeName, index = -1] = /^(.*)\((\d+)\)$/.exec(nodeName) ?? [];
  return { step, index: Number(index) };
}

export function checkBudgets(evidence: Evidence, run: RunRecord): void {
  // A retry by hand renews the budgets.
  if (run.wasRetried) return;
  const records = evidence.podsOf(run.uid);
  const steps = new Map<string, Attempt[]>();
  for (const node of run.view.nodes.values()) {
    if (node.type !== "Pod") continue;
    const record = records.find(({ pod }) => nodeNameOf(pod) === node.name && pod.spec.nodeName !== undefined);
    const attempt = { node, began: Boolean(record?.processes.length), fault: record && faultOf(record, run) };
    const { step } = attemptOf(node.name);
    steps.set(step, [...(steps.get(step) ?? []), attempt]);
  }
  for (const [step, attempts] of steps) {
    attempts.sort((one, other) => attemptOf(one.node.name).index - attemptOf(other.node.name).index);
    if (attempts.length > 1) evidence.journal.count("exercised", "steps with several attempts");
    for (const problem of problemsWith(run, attempts)) evidence.journal.violation("budgets", `${step} ${problem}`);
  }
}

function faultOf(record: PodRecord, run: RunRecord): Attempt["fault"] {
  const end = undisturbedEnd(record, run);
  if (end !== undefined) return end.ended.exit.code === 0 ? undefined : "User";
  const { disturbances, pod } = record;
  const wasOurDoing = disturbances.some(
    ({ kind, actor }) => kind === "deadline" || (kind === "deletion" && isController(actor)),
  );
  const wasCutShort = mainOf(record)?.ended?.signalled === true || pod.status.message?.startsWith("Pod was rejected");
  return wasCutShort && !wasOurDoing ? "System" : undefined;
}

function* problemsWith(run: RunRecord, attempts: Attempt[]): Iterable<string> {
  const { policies } = run;
  const template = templateOf(run, attempts[0]?.node);
  const retryStrategy = template?.retryStrategy ?? policies.retryStrategy;
  const limit = retryStrategy === undefined ? 0 : (retryStrategy.limit ?? Infinity);
  const disruptionLimit = template?.disruptionLimit ?? policies.disruptionLimit ?? DEFAULT_DISRUPTION_LIMIT;

  const followed = attempts.slice(0, -1);
  const retries = followed.filter(({ fault }) => fault === "User").length;
  const replacements = followed.filter(({ fault }) => fault === "System").length;
  if (retries > limit) yield `was retried ${retries} times, with a limit of ${limit}`;
  if (replacements > disruptionLimit) yield `was replaced ${replacements} times, with a limit of ${disruptionLimit}`;
  if (followed.length > limit + disruptionLimit) yield `had ${attempts.length} attempts, beyond both limits together`;
  if (limit === 0 && followed.some(({ began }) => began)) yield "ran again although it does not allow that";

  // From here on, a run that is cut short has its own reasons to stop trying.
  const mayBeCutShort =
    run.edited ||
    (run.viewWhenBroken && !isFinal(run.viewWhenBroken.nodes.get(attempts.at(-1)?.node.name ?? ""))) ||
    template?.daemon ||
    run.deletedBy !== undefined ||
    policies.activeDeadlineSeconds !== undefined ||
    policies.templates.some(({ failFast }) => failFast);
  const last = attempts.at(-1);
  if (mayBeCutShort || last === undefined || !isFinal(last.node)) return;
  for (const { node, fault } of attempts) {
    if (fault !== undefined && !node.message.includes(`fault: ${fault}`)) {
      yield `failed by fault of the ${fault}, but says "${node.message}"`;
    }
  }
  if (last.fault === "User" && followed.length - replacements < limit) yield "was not retried within its limit";
  if (last.fault === "System" && limit > 0 && followed.length - retries < disruptionLimit) {
    yield "was not replaced within its disruption limit";
  }
}
