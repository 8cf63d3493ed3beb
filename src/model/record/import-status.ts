// Makes a record's status from one in Argo's shape: format 1, a projection that a backup kept, or Argo's own. Nothing
// else reads a message or knows an invented artifact. The wordings here are stored data, so they never change.
import { parseGoDuration } from "../../expression/time.ts";
import { parseJsonAs } from "../../util/json.ts";
import { withoutFields } from "../../util/objects.ts";
import type { HttpReport } from "../children/executor-task.ts";
import { HELPER_PREFIX, LABEL } from "../keys.ts";
import { pluginEntryOf } from "../plugin-calls.ts";
import {
  type EndReason,
  nodeStateFields,
  parameterStateFields,
  type Verdict,
  verdictSchema,
  type Wait,
} from "../run/node-state.ts";
import type { LedgerEntry } from "../run/ledger.ts";
import { podNameOf } from "../run/pod-name.ts";
import { importedSpec } from "../run/spec.ts";
import { artifactEntries, runStrategyOf, storedBy, storedByAll } from "../run/stored-objects.ts";
import { OWN_NODE_FIELDS } from "../run/node-schema.ts";
import {
  hasEnded,
  hasPod,
  isFailure,
  isFinal,
  isPlaceholder,
  isTask,
  type NodeStatus,
  type NodeValues,
  OWN_RUN_FIELDS,
  runConditionOf,
  type RunStatus,
  type StoredArtifact,
  type StoredRun,
} from "../run/stored-run.ts";
import { LOG_TAIL_ARTIFACT, type StoredParameter } from "../run/stored-values.ts";
import type { Stop } from "../run/verdict.ts";
import { timeOf } from "../time.ts";
import { DATA_MARK, ITEM_COUNT_SUFFIX, PLUGIN_ARTIFACT, STAND_IN_MARK, WITHHELD_MARK } from "./argo-status.ts";

const VERDICT =
  /\[fault: (\w+), reason: ([^\s,\]]+)(, permanent)?(, never began)?(, written off)?(?:, rule: (\w+))?\]$/;
/** A person chooses the message of a suspended step, and could choose any other verdict. */
const SUSPENSION_VERDICT = /\[fault: User, reason: (?:Stopped|DeadlineExceeded)\]$/;
const ROUTINE = /^(?:Creating pod|Starting pod [^\s:]+|Saving artifacts|ContainerCreating|PodInitializing)$/;
const UNCONFIRMED_SUFFIX = ".unconfirmed";
const MAX_RETRY_AFTER_SECONDS = 300;

const END_REASONS: readonly (readonly [RegExp, EndReason])[] = [
  [/^child '.*' failed$/, "ChildFailed"],
  [/^No more retries left$/, "NoRetriesLeft"],
  [/^No more replacements left/, "NoReplacementsLeft"],
  [/^Max duration limit exceeded/, "MaxDuration"],
  [/^Pod was active on the node longer than the specified deadline/, "Timeout"],
  [/^(?:workflow shutdown|Stopped) with strategy/, "Shutdown"],
  [/^the run was deleted/, "Deleted"],
  [/^interrupted/, "Interrupted"],
  [/^the daemon is no longer needed$/, "Dismissed"],
  [/^main: /, "MainExited"],
];

/** Leaves `status` as it is. Whatever it says in fields of our own is dropped, since any client can write those. */
export function importStatus(
  status: RunStatus,
  metadata: Pick<StoredRun["metadata"], "labels" | "annotations">,
  spec: unknown,
): RunStatus {
  const { phase, message = "", nodes } = status;
  const [discarded = [], outputs] = takeArtifacts(status.outputs, ({ name }) =>
    name.startsWith(`${HELPER_PREFIX}discarded-`),
  );
  const jobFailure = runConditionOf(status, "FailureTarget")?.message;
  const isResubmitted = !phase && Boolean(metadata.labels?.[LABEL.resubmittedFrom]);
  const imported = Object.entries(nodes ?? {}).map(
    ([id, node]) => [id, importNode(node, status, isResubmitted)] as const,
  );
  const result = withFields(withoutFields(status, OWN_RUN_FIELDS), {
    ...importedSpec({ metadata, spec, status }),
    storedWorkflowTemplateSpec: undefined,
    outputs: outputs && importValues(outputs),
    nodes: nodes && Object.fromEntries(imported),
    waiting: phase === "Pending" || phase === "Running" ? runWaitIn(message) : undefined,
    endReason: isFailure(phase) ? endReasonIn(message) : undefined,
    jobFailure: jobFailure ? { reason: jobFailure.split(":", 1)[0] ?? "", message: jobFailure } : undefined,
  });
  const unconfirmed = Object.values(nodes ?? {}).flatMap((node) => storedBy(node).filter(isUnconfirmed));
  const entries = [
    ...importArtifacts({ spec, status: result }, [...discarded, ...unconfirmed]),
    ...importPluginTasks(result),
  ];
  return entries.length > 0 ? { ...result, ledger: Object.fromEntries(entries) } : result;
}

/** The same for a Korifi task, whose pods expire later. Format 1 tells only whether it has kept any. */
export function importTaskStatus(stored: RunStatus, runName: string): RunStatus {
  const status = importStatus(stored, {}, undefined);
  if (!runConditionOf(status, "CleanedUp")?.message?.startsWith("Retained")) return status;
  const since = timeOf(status.finishedAt) ?? 0;
  const names = Object.values(status.nodes ?? {}).flatMap((node) => (hasPod(node) ? podNameOf(runName, node) : []));
  const entries = names.map((name) => [`Pod/${name}`, { kind: "Pod", name, state: "retained", since }] as const);
  return { ...status, ledger: Object.fromEntries(entries) };
}

/** `others` are those that no node has among its outputs. A placeholder's are another run's. */
function importArtifacts(
  run: { spec: unknown; status: RunStatus },
  others: readonly StoredArtifact[],
): [string, LedgerEntry][] {
  const { phase, nodes = {}, startedAt, finishedAt, artifactGCStatus } = run.status;
  const own = Object.values(nodes).filter((node) => !isPlaceholder(node));
  const stored = [...storedByAll(own), ...others.map((artifact) => ({ artifact }))];
  const entries = artifactEntries(run, stored, { since: timeOf(finishedAt ?? startedAt) ?? 0, isNew: true });
  if (!isFinal(phase) || entries.length === 0) return entries;
  const fallback = runStrategyOf(run);
  return entries.map(([key, entry]) => {
    const strategy = entry.artifactGC?.strategy ?? fallback;
    if (artifactGCStatus?.strategiesProcessed?.[strategy]) {
      return [key, { ...entry, state: "abandoned", reason: "artifactGC gave it up" }];
    }
    const isRetained = strategy === "OnWorkflowDeletion";
    return [key, isRetained ? { ...entry, state: "retained", reason: `artifactGC is ${strategy}` } : entry];
  });
}

/** A run ended with a task open only if it had given up on the plugin. */
function importPluginTasks({ phase, nodes = {} }: RunStatus): [string, LedgerEntry][] {
  return Object.values(nodes).flatMap((node) => {
    const [key, entry] = pluginEntryOf(node, timeOf(node.startedAt) ?? 0) ?? [];
    if (!key || !entry) return [];
    return [[key, isFinal(phase) ? { ...entry, state: "abandoned", reason: "its plugin was missing" } : entry]];
  });
}

function isUnconfirmed({ name }: StoredArtifact): boolean {
  return name.endsWith(UNCONFIRMED_SUFFIX);
}

export function importValues(values: NodeValues): NodeValues {
  return values.parameters ? { ...values, parameters: values.parameters.map(importParameter) } : values;
}

/** Format 1 stopped a pod with a message, and no reason. */
export function importStop(message: string): Stop {
  return { message, reason: endReasonIn(message) };
}

/** Format 1's HTTP pods made no report, and printed this in place of a body that must not be passed on. */
export function importHttpReport(printed: string): HttpReport {
  return { whyWithheld: /^outputs\.result is withheld: (.{1,200})/.exec(printed)?.[1] };
}

function endReasonIn(message: string): EndReason | undefined {
  return END_REASONS.find(([pattern]) => pattern.test(message))?.[1];
}

function importParameter(claimed: StoredParameter): StoredParameter {
  const parameter = withoutFields(claimed, parameterStateFields);
  const { valueFrom, description, ...plain } = parameter;
  const mark = valueFrom?.["event"];
  if (mark === WITHHELD_MARK && plain.value === undefined) return { ...plain, whyWithheld: String(description) };
  if (typeof mark !== "string" || !mark.startsWith(DATA_MARK)) return parameter;
  const dataSpans = Array.from(
    mark.matchAll(/(\d+)-(\d+)/g),
    ([, start, end]) => [Number(start), Number(end)] as const,
  );
  return { ...plain, dataSpans, ...(mark.endsWith(STAND_IN_MARK) && { hasStandIn: true }) };
}

function importNode(claimed: NodeStatus, status: RunStatus, isResubmitted: boolean): NodeStatus {
  const node = withoutFields(claimed, OWN_NODE_FIELDS);
  const state = hasEnded(node) ? endOf(node) : stateOf(node, status, isResubmitted);
  return withFields(node, { ...valuesIn(node, status), ...state });
}

/** Its inputs and outputs, and what rode in them. */
function valuesIn(node: NodeStatus, { phase }: RunStatus): Partial<NodeStatus> {
  const [tails, withoutTail] = takeArtifacts(node.outputs, ({ name, raw }) => name === LOG_TAIL_ARTIFACT && !!raw);
  const [, outputs] = takeArtifacts(withoutTail, isUnconfirmed);
  const [calls, inputs] = takeArtifacts(node.inputs, ({ name }) => node.type === "Plugin" && name === PLUGIN_ARTIFACT);
  const isOpen = calls && node.taskResultSynced === false;
  // These groups have no inputs of their own.
  const counts = node.type === "StepGroup" || node.type === "TaskGroup" ? itemCountsIn(inputs) : [];
  return {
    inputs: inputs && counts.length === 0 ? importValues(inputs) : undefined,
    outputs: outputs && importValues(outputs),
    logTail: tails?.[0]?.raw?.data,
    pluginCall: isOpen ? parseJsonAs(nodeStateFields.pluginCall, calls.at(-1)?.raw?.data) : undefined,
    taskResultSynced: calls ? undefined : node.taskResultSynced,
    // A run with no phase has been retried, and counts anew.
    itemCounts: phase && counts.length > 0 ? counts : undefined,
  };
}

function itemCountsIn(inputs: NodeValues | undefined): NonNullable<NodeStatus["itemCounts"]> {
  return (inputs?.parameters ?? []).flatMap(({ name, value = "" }) => {
    const [, counted, all] = (name.endsWith(ITEM_COUNT_SUFFIX) && /^(\d+)\/(\d+)$/.exec(value)) || [];
    return all ? { loop: name.slice(0, -ITEM_COUNT_SUFFIX.length), counted: Number(counted), all: Number(all) } : [];
  });
}

function endOf(node: NodeStatus): Partial<NodeStatus> {
  const { type, phase, message = "" } = node;
  if (!isFailure(phase)) {
    if (type === "Suspend" && phase === "Succeeded" && node.progress !== "1/1") {
      return { endReason: "ByHand", newlyResumed: true };
    }
    if (type === "Skipped" && message.startsWith("original pod: ")) return { endReason: "CarriedOver" };
    return hasPod(node) && message.startsWith("its outputs were not read") ? { endReason: "OutputsUnread" } : {};
  }
  const verdict = verdictIn(node);
  if (type === "Suspend" && phase === "Failed" && !verdict) return { endReason: "ByHand" };
  // A node that only passes an Error on has no message.
  if (phase === "Error" && message && !verdict && type !== "Retry" && type !== "Container")
    return { endReason: "OwnError" };
  const endReason = endReasonIn(message) ?? (verdict?.reason === "Stopped" ? "Cancelled" : undefined);
  return { verdict, endReason, retryAfter: type === "HTTP" ? retryAfterIn(node) : undefined };
}

function verdictIn(node: NodeStatus): Verdict | undefined {
  const { type, message = "" } = node;
  const match = isTask(node) && (type !== "Suspend" || SUSPENSION_VERDICT.test(message)) && VERDICT.exec(message);
  if (!match) return undefined;
  const [, fault, reason, permanent, neverBegan, writtenOff, rule] = match;
  const flags = {
    ...(permanent && { permanent: true }),
    ...(neverBegan && { neverBegan: true }),
    ...(writtenOff && { cleanupOnFailure: true }),
  };
  return verdictSchema.safeParse({ fault, reason, ...flags, ...(rule && { rule }) }).data;
}

function retryAfterIn({ message = "", finishedAt }: NodeStatus): number | undefined {
  const seconds = /^the server asks for a wait of (\d+)s: /.exec(message)?.[1];
  // `finishedAt` is rounded down to a second.
  return seconds
    ? (timeOf(finishedAt) ?? 0) + Math.min(Number(seconds) + 1, MAX_RETRY_AFTER_SECONDS) * 1000
    : undefined;
}

/** Of a node that has not ended. */
function stateOf(node: NodeStatus, status: RunStatus, isResubmitted: boolean): Partial<NodeStatus> {
  const { type, phase, message = "" } = node;
  const isPending = phase === "Pending";
  if (isPending && node.synchronizationStatus) return { heldBack: true, waiting: lockWaitIn(message) };
  if (message === "") return isPending && isResubmitted ? { placeholder: true } : {};
  if (type === "Suspend") {
    const resumesAt = timeOf(/^Suspended until ([^\s.]+)/.exec(message)?.[1]);
    return { resumesAt, refusal: /An answer was refused: .*/s.exec(message)?.[0], waiting: { for: "other" } };
  }
  const known = hasPod(node) ? podWaitIn(message) : (lockWaitIn(message) ?? backoffOf(node, status));
  const waiting = known ?? (ROUTINE.test(message) ? undefined : ({ for: "other" } as const));
  if (!isPending || !hasPod(node)) return { waiting };
  const needsPod = /^Creating pod(?:: |$)/.test(message) || undefined;
  return { waiting, needsPod, podUid: /^Starting pod ([^\s:]+)(?::|$)/.exec(message)?.[1] };
}

function podWaitIn(message: string): Wait | undefined {
  const [, refused, quota] = /^Creating pod: .*?(exceeded quota: ([^\s,]+).*)$/s.exec(message) ?? [];
  if (refused && quota) return { for: "quota", quota, obstacle: refused };
  const [, problem, word = "", time] = /^(([^:]*).*) \(since (\S+)\)$/s.exec(message) ?? [];
  const since = timeOf(time);
  const reason = word === "ErrImagePull" ? "ImagePullBackOff" : word;
  if (problem && since !== undefined) return { for: "start", reason, obstacle: problem, since };
  if (message.startsWith("SchedulingGated")) return { for: "gate" };
  const [, stage, obstacle] = /^(Creating pod|Unschedulable): (.+)$/s.exec(message) ?? [];
  return obstacle ? { for: stage === "Unschedulable" ? "scheduling" : "creation", obstacle } : undefined;
}

function lockWaitIn(message: string): Wait | undefined {
  const [, lock, limit] = /^Waiting for (.+) lock\. Lock status: \d+\/(\d+)$/s.exec(message) ?? [];
  return lock === undefined ? undefined : { for: "lock", lock, limit: Number(limit) };
}

function backoffOf({ type, message = "", children }: NodeStatus, { nodes }: RunStatus): Wait | undefined {
  const waitMs = type === "Retry" ? parseGoDuration(/^Backoff for (\S+)/.exec(message)?.[1] ?? "") : undefined;
  const failedAt = timeOf(nodes?.[children?.at(-1) ?? ""]?.finishedAt) ?? 0;
  return waitMs === undefined ? undefined : { for: "backoff", until: failedAt + waitMs };
}

function runWaitIn(message: string): Wait | undefined {
  if (message.includes("too many workflows are already running")) return { for: "admission" };
  const work = /^Waiting (.+?): /s.exec(message)?.[1];
  return lockWaitIn(message) ?? (work === undefined ? undefined : { for: "work", work });
}

/** The chosen artifacts, if there are any, and the values without them. */
function takeArtifacts(
  values: NodeValues | undefined,
  isChosen: (artifact: StoredArtifact) => boolean,
): [StoredArtifact[] | undefined, NodeValues | undefined] {
  if (!values?.artifacts?.some(isChosen)) return [undefined, values];
  const { artifacts, ...rest } = values;
  const others = artifacts.filter((artifact) => !isChosen(artifact));
  const left = others.length > 0 ? { ...rest, artifacts: others } : rest;
  return [artifacts.filter(isChosen), Object.keys(left).length > 0 ? left : undefined];
}

function withFields<T extends Record<string, unknown>>(target: T, fields: Partial<T>): T {
  return withoutFields({ ...target, ...fields }, {});
}
