// One try of a teardown: an ordinary call of its template, whose nodes are kept in its entry. So the run's own nodes,
// progress and outputs stay as they were when it ended.
import { extendScope, type Variables } from "../../expression/layers.ts";
import { TemplateError } from "../../model/errors.ts";
import { sourceOf } from "../../model/manifest/rules/imports.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import type { NodeStatus, RunStatus } from "../../model/run/stored-run.ts";
import { teardownNodeName } from "../../model/run/teardown-nodes.ts";
import { compareTimes } from "../../model/time.ts";
import { Cancellation } from "../context/cancellation.ts";
import { Capacity } from "../context/capacity.ts";
import type { Done, Frame, Invocation, RunContext } from "../context/frame.ts";
import { endWithError, nodeFieldsOf } from "../graph/call.ts";
import { runTemplate } from "../graph/template.ts";
import { type Environment, globalOutputs, globalScope } from "../scope/globals.ts";
import { inputScope, parameterVariables } from "../scope/inputs.ts";
import { sourcesIn } from "../scope/templates.ts";
import { globalArtifactsOf, globalParametersOf, type NodeHome, NodeTable, type Place } from "../state/node-table.ts";
import type { Find } from "../state/object-reader.ts";
import type { RunState } from "../state/run-state.ts";
import { deletingTemplate } from "../tasks/object-deletion.ts";
import type { TeardownEntry } from "./due.ts";

/** What all of a run's tries share. */
export interface Workshop extends Omit<RunContext, "capacity" | "work" | "handlers" | "deadlineAt" | "runTemplate"> {
  readonly env: Environment;
  /** `workflow.failures`. */
  readonly failures: () => string;
}

/** Begins the try that the entry names, or goes on with it. */
export function runTry({ env, failures, ...shared }: Workshop, key: string, entry: TeardownEntry, done: Done): void {
  const { record, reader, workQueue } = shared;
  const home = homeIn(shared, key, entry);
  const state: RunState = { ...shared, nodes: new NodeTable(home, () => workQueue.now) };
  // Nothing cuts a teardown short: not Terminate, not a deadline, and not the run's deletion.
  const cancellation = new Cancellation();
  const spec = { ...shared.spec, shutdown: undefined, volumes: volumesFor(shared, entry) };
  const run: RunContext = {
    ...shared,
    ...state,
    spec,
    capacity: new Capacity(state),
    work: cancellation,
    handlers: cancellation,
    deadlineAt: undefined,
    runTemplate,
  };
  const { outcome, formerParameters } = entry;
  const ending: Variables = parameterVariables("workflow.parameters", formerParameters ?? []);
  ending.delete("workflow.parameters");
  ending.set("workflow.status", outcome ?? "").set("workflow.failures", failures);
  const globals = extendScope(extendScope(globalScope(record, spec, env), ending), globalOutputs(home));
  const inTeardown = { outcome, formerParameters };
  const frame: Frame = { run, globals, cancellation, depth: 0, source: sourceOf(entry.call.within), inTeardown };
  const name = teardownNodeName(record.run.metadata.name, key, entry.run?.index ?? 0);
  const displayName = `teardown of ${entry.name}`;
  const place: Place = { name, displayName, boundaryID: undefined, within: undefined, predecessors: () => [] };
  reader.withObjects(
    (find) => invocationOf(frame, place, entry, find),
    undefined,
    (invocation) => {
      if (invocation instanceof TemplateError) endWithError(frame, place, invocation, done);
      else if (invocation) runTemplate(invocation, done);
    },
  );
}

function invocationOf(frame: Frame, place: Place, { call, inputs }: TeardownEntry, find: Find): Invocation {
  const { record, templates } = frame.run;
  const target = { ...call, inline: call.deletion && deletingTemplate(call.deletion, inputs) };
  const { template, source } = templates.find(target, frame.source, sourcesIn(record.run.metadata.namespace, find));
  return {
    frame: { ...frame, source },
    place,
    template,
    scope: inputScope(extendScope(frame.globals, new Map([["node.name", place.name]])), inputs),
    nodeFields: { ...nodeFieldsOf(frame, target), inputs },
    wantsResult: false,
    deleting: call.deletion,
  };
}

/** A retry of the run forgets its claims until it has made sure of them again. */
function volumesFor(
  { record, spec }: Pick<Workshop, "record" | "spec">,
  entry: TeardownEntry,
): WorkflowSpec["volumes"] {
  const claims = (entry.claims ?? []).map((claimName) => ({
    name: claimName.slice(`${record.run.metadata.name}-`.length),
    persistentVolumeClaim: { claimName },
  }));
  return [...(spec.volumes ?? []), ...claims];
}

/** A table changes its nodes in place, and an entry must not change. So the entry gets a copy of each version. */
function homeIn({ ledger, record }: Pick<RunState, "ledger" | "record">, key: string, first: TeardownEntry): NodeHome {
  const stored = Object.entries(first.run?.nodes ?? {});
  const inOrder = stored.map(([, node]) => node).sort((one, other) => compareTimes(one.finishedAt, other.finishedAt));
  const latest = <Named extends { name: string }>(of: (node: NodeStatus) => Named[]): Named[] => [
    ...new Map(inOrder.flatMap(of).map((each) => [each.name, each])).values(),
  ];
  const status: RunStatus = {
    nodes: Object.fromEntries(stored.map(([id, node]) => [id, copyOf(node)])),
    outputs: { parameters: latest(globalParametersOf), artifacts: latest(globalArtifactsOf) },
  };
  return {
    run: record.run,
    status,
    update: (fields) => void Object.assign(status, fields),
    noteChange(id) {
      const [entry, node] = [ledger.get(key), status.nodes?.[id]];
      if (entry?.kind !== "Teardown" || !entry.run || entry.run.index !== first.run?.index || !node) return;
      ledger.set(key, { ...entry, run: { ...entry.run, nodes: { ...entry.run.nodes, [id]: copyOf(node) } } });
    },
  };
}

function copyOf(node: NodeStatus): NodeStatus {
  return { ...node, children: node.children && [...node.children] };
}
