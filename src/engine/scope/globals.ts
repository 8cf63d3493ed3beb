// The `workflow.*` variables.
import { extendScope, type Layer, layerOf, type Variables } from "../../expression/layers.ts";
import { Draft, type Scope } from "../../expression/scope.ts";
import { asData, authored } from "../../expression/text.ts";
import { strftime } from "../../expression/time.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { isEventData } from "../../model/manifest/schema/parameters.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { exitHandlerName } from "../../model/run/node-tree.ts";
import { podNameOf, templateNameOf } from "../../model/run/pod-name.ts";
import { isFailure, type RunStatus } from "../../model/run/stored-run.ts";
import { storedInput, type StoredParameter } from "../../model/run/stored-values.ts";
import { timeOf, wholeSeconds } from "../../model/time.ts";
import type { NodeTable } from "../state/node-table.ts";
import type { RunRecord } from "../state/record.ts";
import { artifactVariables } from "./artifacts.ts";
import { parameterVariables } from "./inputs.ts";
import { outputVariables } from "./outputs.ts";

const TIME_LETTERS = "sBbmAadHIMSYypZzL";

export type Environment = Pick<Scope, "now" | "random" | "allowance">;

export function globalScope(record: RunRecord, spec: WorkflowSpec, env: Environment): Scope {
  return extendScope({ ...globalOutputs(record), ...env }, workflowVariables(record, spec, env));
}

/** People hand a run's annotations on to the runs that it makes, where these would be untrue. */
const BOOKKEEPING = new Set<string>([ANNOTATION.statusOf, ANNOTATION.admitted, ANNOTATION.projection]);

/** All but the global outputs. */
export function workflowVariables(record: RunRecord, spec: WorkflowSpec, env: Environment): Variables {
  const { name, namespace, uid, labels = {}, annotations = {} } = record.run.metadata;
  const values = parameterValues(spec.arguments, record.status.evaluatedParameters);
  const parameters = parameterVariables("workflow.parameters", values);
  // A binding may have filled them from its event.
  const textOf = LABEL.eventBinding in labels ? asData : authored;
  const variables: Variables = new Map([
    ...parameters,
    ...mapVariables("workflow.labels", labels, textOf),
    ...mapVariables("workflow.annotations", annotations, textOf),
    ...creationVariables(record.run.metadata.creationTimestamp),
  ]);
  variables
    .set("workflow.name", name)
    .set("workflow.namespace", namespace)
    .set("workflow.uid", uid)
    .set("workflow.serviceAccountName", new Draft(authored(spec.serviceAccountName ?? "default")))
    .set("workflow.mainEntrypoint", new Draft(authored(spec.entrypoint ?? "")))
    .set("workflow.status", "Running")
    .set("workflow.duration", () => ((env.now() - (timeOf(record.status.startedAt) ?? env.now())) / 1000).toFixed(6));
  if (!variables.has("workflow.parameters.json")) {
    variables.set("workflow.parameters.json", parameters.get("workflow.parameters") ?? "[]");
  }
  if (spec.priority !== undefined) variables.set("workflow.priority", String(spec.priority));
  const scheduledTime = annotations[ANNOTATION.scheduledTime];
  if (scheduledTime !== undefined) variables.set("workflow.scheduledTime", scheduledTime);
  return variables;
}

export function parameterValues(
  args: WorkflowSpec["arguments"],
  evaluatedParameters: RunStatus["evaluatedParameters"],
): StoredParameter[] {
  const evaluated = new Map(evaluatedParameters?.map(({ name, text }) => [name, storedInput(name, text)]));
  return (args?.parameters ?? []).map((parameter) => {
    const { name, value } = parameter;
    return isEventData(parameter) ? storedInput(name, asData(value ?? "")) : (evaluated.get(name) ?? { name, value });
  });
}

/** What the workflow's exit handler sees besides. */
export function outcomeVariables(phase: string, nodes: NodeTable, runName: string): Variables {
  return new Map([
    ["workflow.status", phase],
    ["workflow.failures", describeFailures(nodes, runName)],
  ]);
}

export function describeFailures(nodes: NodeTable, runName: string): string {
  const failures = [...nodes.all()]
    .filter((node) => isFailure(node.phase) && !node.name.startsWith(exitHandlerName(runName)))
    .map((node) => ({
      displayName: node.displayName ?? "",
      message: node.message ?? "",
      templateName: templateNameOf(node) ?? "",
      phase: node.phase,
      podName: podNameOf(runName, node),
      finishedAt: node.finishedAt && wholeSeconds(node.finishedAt),
    }));
  // Argo quotes the JSON once more, and scripts rely on that.
  return JSON.stringify(JSON.stringify(failures.length > 0 ? failures : null));
}

function mapVariables(prefix: string, entries: Record<string, string>, textOf: typeof authored): Variables {
  const sorted = Object.entries(entries)
    .filter(([key]) => !BOOKKEEPING.has(key))
    .toSorted(([a], [b]) => (a < b ? -1 : 1));
  const json = JSON.stringify(Object.fromEntries(sorted));
  return new Map<string, string | Draft>([
    [prefix, json],
    [`${prefix}.json`, json],
    ...sorted.map(([key, value]) => [`${prefix}.${key}`, new Draft(textOf(value))] as const),
  ]);
}

function creationVariables(timestamp: string): Variables {
  const prefix = "workflow.creationTimestamp";
  const createdAt = timeOf(timestamp) ?? 0;
  const variables: Variables = new Map([
    [prefix, timestamp],
    [`${prefix}.RFC3339`, timestamp],
  ]);
  for (const letter of TIME_LETTERS) variables.set(`${prefix}.${letter}`, () => strftime(createdAt, letter));
  return variables;
}

/** Read from the status each time, since steps set them as the run goes on. */
export function globalOutputs(record: Pick<RunRecord, "status">): Layer {
  const current = (): Layer => {
    const { outputs } = record.status;
    const artifacts = artifactVariables("workflow.outputs.artifacts", outputs?.artifacts);
    return layerOf(new Map([...artifacts, ...outputVariables("workflow.outputs", outputs)]));
  };
  return {
    get: (name) => (name.startsWith("workflow.outputs.") ? current().get(name) : undefined),
    namesUnder: (prefix) => (prefix.startsWith("workflow") ? current().namesUnder(prefix) : []),
  };
}
