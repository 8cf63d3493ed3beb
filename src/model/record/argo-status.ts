// A run in Argo's shape, as a Workflow's status shows it. `importStatus` is the way back.
//
// A backup has nothing but that status. So what a restored run needs, and no message tells, rides in fields that every
// client of Argo's keeps: a parameter's `valueFrom.event`, which means nothing on a node, and artifacts of our own.
import { withoutFields } from "../../util/objects.ts";
import { HELPER_PREFIX } from "../keys.ts";
import { shownSpec } from "../run/spec.ts";
import { OWN_NODE_FIELDS } from "../run/node-schema.ts";
import {
  hasEnded,
  isTask,
  type NodeStatus,
  type NodeValues,
  OWN_RUN_FIELDS,
  type RunStatus,
  type StoredRun,
} from "../run/stored-run.ts";
import { LOG_TAIL_ARTIFACT, type StoredParameter } from "../run/stored-values.ts";
import { wholeSeconds } from "../time.ts";

export const PLUGIN_ARTIFACT = `${HELPER_PREFIX}plugin`;
export const WITHHELD_MARK = "withheld";
export const DATA_MARK = "data ";
export const STAND_IN_MARK = "stand-in";
/** After a loop's name: an open group's input that says `N/M`, for N of its M items. */
export const ITEM_COUNT_SUFFIX = ".items";

export interface ArgoOptions {
  /** Argo's times are whole seconds. */
  readonly milliseconds?: boolean;
}

export function toArgoRun(run: StoredRun, options?: ArgoOptions): StoredRun {
  if (!run.status) return run;
  const status = toArgoRunFields(run.status, options);
  const nodes = run.status.nodes && Object.entries(run.status.nodes);
  if (!nodes) return { ...run, status };
  const shown = nodes.map(([id, node]) => [id, toArgoNode(node, options)] as const);
  return { ...run, status: { ...status, nodes: Object.fromEntries(shown) } };
}

/** All but the nodes. */
export function toArgoRunFields({ nodes: _nodes, ...status }: RunStatus, options?: ArgoOptions): RunStatus {
  const shown = withoutFields<RunStatus>(status, OWN_RUN_FIELDS);
  const spec = shownSpec(status);
  if (spec) shown.storedWorkflowTemplateSpec = spec;
  if (shown.outputs) shown.outputs = toArgoValues(shown.outputs);
  return withArgoTimes(shown, options);
}

/** Shares with `node` the values that it does not change. */
export function toArgoNode(node: NodeStatus, options?: ArgoOptions): NodeStatus {
  const { logTail, pluginCall, itemCounts } = node;
  const shown = withoutFields(node, OWN_NODE_FIELDS);
  if (shown.inputs) shown.inputs = toArgoValues(shown.inputs);
  if (shown.outputs) shown.outputs = toArgoValues(shown.outputs);
  if (logTail !== undefined) shown.outputs = withRawArtifact(shown.outputs, LOG_TAIL_ARTIFACT, logTail);
  if (isTask(node) && node.endReason === "OwnError" && node.message?.endsWith("]")) {
    // An error may quote a step's words, which must not come back from a backup as a verdict.
    if (node.message.includes("[fault: ")) shown.message = `${node.message}.`;
  }
  if (pluginCall) {
    shown.inputs = withRawArtifact(shown.inputs, PLUGIN_ARTIFACT, JSON.stringify(pluginCall));
    shown.taskResultSynced = false;
  }
  if (itemCounts && !hasEnded(node)) {
    const counts = itemCounts.map((each) => ({
      name: each.loop + ITEM_COUNT_SUFFIX,
      value: `${each.counted}/${each.all}`,
    }));
    shown.inputs = { ...shown.inputs, parameters: [...(shown.inputs?.parameters ?? []), ...counts] };
  }
  return withArgoTimes(shown, options);
}

export function toArgoValues(values: NodeValues): NodeValues {
  const { parameters } = values;
  const hasOwnFields = parameters?.some(
    (each) => (each.whyWithheld ?? each.dataSpans ?? each.hasStandIn) !== undefined,
  );
  return hasOwnFields ? { ...values, parameters: parameters?.map(toArgoParameter) } : values;
}

function toArgoParameter({ whyWithheld, dataSpans = [], hasStandIn, ...shown }: StoredParameter): StoredParameter {
  if (whyWithheld !== undefined) return { ...shown, description: whyWithheld, valueFrom: { event: WITHHELD_MARK } };
  const marks = [...dataSpans.map((span) => span.join("-")), ...(hasStandIn ? [STAND_IN_MARK] : [])];
  return marks.length === 0 ? shown : { ...shown, valueFrom: { event: DATA_MARK + marks.join(" ") } };
}

function withRawArtifact(values: NodeValues | undefined, name: string, data: string): NodeValues {
  return { ...values, artifacts: [...(values?.artifacts ?? []), { name, raw: { data } }] };
}

function withArgoTimes<T extends NodeStatus | RunStatus>(shown: T, { milliseconds }: ArgoOptions = {}): T {
  if (milliseconds) return shown;
  if (shown.startedAt) shown.startedAt = wholeSeconds(shown.startedAt);
  if (shown.finishedAt) shown.finishedAt = wholeSeconds(shown.finishedAt);
  return shown;
}
