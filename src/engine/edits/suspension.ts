// Suspending and resuming, as changes to a stored run. Argo's clients make the same ones.
//
// A request says which steps it means by a selector, or not at all. It is aimed once, at the run as its sender saw it,
// and from then on names those very waits. So an edit that arrives late, or is applied again, cannot answer another.
import { ActionRefusal } from "../../model/errors.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { outsideEnum } from "../../model/manifest/rules/parameters.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import { isFinal, type NodeStatus, type NodeValues, type StoredRun } from "../../model/run/stored-run.ts";
import {
  type AwaitedOutput,
  awaitedOutputsOf,
  endedByHand,
  type Gate,
  gateOf,
  isSuspendedNode,
  type Resumption,
  type Setting,
  type SuppliedOutputs,
  type SuspensionEdit,
  type SuspensionRequest,
} from "../../model/run/suspension.ts";
import { wholeSeconds } from "../../model/time.ts";
import { parseNodeSelector } from "./node-selector.ts";

type Parameter = NonNullable<NodeValues["parameters"]>[number];

function chooseNodes({ status }: StoredRun, selector: string | undefined): NodeStatus[] {
  const suspended = Object.values(status?.nodes ?? {}).filter(isSuspendedNode);
  if (selector === undefined) return suspended;
  const chosen = suspended.filter(parseNodeSelector(selector));
  if (chosen.length > 0) return chosen;
  const names = [...new Set(suspended.map(({ displayName }) => displayName))].slice(0, 10);
  throw new ActionRefusal(`no suspended step matches ${selector}. Suspended: ${names.join(", ") || "none"}`);
}

function awaitedNamesOf(node: NodeStatus): string[] {
  return awaitedOutputsOf(node).map(({ name }) => name);
}

function checkAwaited(outputs: SuppliedOutputs, awaited: readonly string[]): void {
  const [stray] = outputs.find(([name]) => !awaited.includes(name)) ?? [];
  if (stray === undefined) return;
  throw new ActionRefusal(`no suspended step awaits an output "${stray}"${didYouMean(stray, awaited)}`);
}

function checkLive({ status }: StoredRun): void {
  if (isFinal(status?.phase)) throw new ActionRefusal("it has already ended");
}

/** One for each step that the selector means in `seen`. */
export function aimSetting(
  seen: StoredRun,
  selector: string,
  { outputs, ...ending }: Pick<Setting, "phase" | "message"> & { readonly outputs: SuppliedOutputs },
): Setting[] {
  checkLive(seen);
  return chooseNodes(seen, selector).map((node) => {
    checkAwaited(outputs, awaitedNamesOf(node));
    return { change: "set", gate: { ...gateOf(node), outputs }, ...ending };
  });
}

/** The edit that means what `request` means in `seen`. One that is aimed already stays as it is. */
export function aim(seen: StoredRun, request: SuspensionRequest): SuspensionEdit {
  if (request.change === "suspend" || "gates" in request) return request;
  checkLive(seen);
  const nodes = chooseNodes(seen, request.selector);
  if (request.change === "fail") return { change: "fail", gates: nodes.map(gateOf), message: request.message };
  checkAwaited(request.outputs, nodes.flatMap(awaitedNamesOf));
  const gates = nodes.map((node) => ({
    ...gateOf(node),
    outputs: request.outputs.filter(([name]) => awaitedNamesOf(node).includes(name)),
  }));
  const unpauses = request.selector === undefined && isDataMap(seen.spec) && Boolean(seen.spec.suspend);
  return { change: "resume", unpauses, gates };
}

export function nodeAt({ status }: StoredRun, { id, startedAt }: Gate): NodeStatus {
  const node = status?.nodes && Object.hasOwn(status.nodes, id) ? status.nodes[id] : undefined;
  const name = node?.displayName ?? id;
  if (!node || !isSuspendedNode(node)) throw new ActionRefusal(`${name} is no longer waiting, so nothing was changed`);
  const began = gateOf(node).startedAt;
  // A client that may not read the record aims by the Workflow's status.
  if (startedAt === began || startedAt === wholeSeconds(began)) return node;
  throw new ActionRefusal(`${name} is no longer waiting for this answer: a retry has started it anew`);
}

function valueFor({ displayName }: NodeStatus, output: AwaitedOutput, values: ReadonlyMap<string, string>): string {
  const { name, fallback, choices } = output;
  const value = values.get(name) ?? fallback;
  if (value === undefined) {
    const problem = `raw output parameter '${name}' has not been set and does not have a default value`;
    const among = choices ? `, one of ${choices.join(", ")}` : "";
    throw new ActionRefusal(`${displayName}: ${problem}. Give it with -p ${name}=VALUE${among}`);
  }
  if (!choices || choices.includes(value)) return value;
  throw new ActionRefusal(`${displayName}: ${outsideEnum(value, { name, enum: choices })}`);
}

function suppliedTo(node: NodeStatus, outputs: SuppliedOutputs): NodeStatus {
  checkAwaited(outputs, awaitedNamesOf(node));
  const given = new Map(outputs);
  const values = new Map(awaitedOutputsOf(node).map((output) => [output.name, valueFor(node, output, given)]));
  const parameters = node.outputs?.parameters?.map((parameter): Parameter => {
    const { valueFrom: _source, enum: _choices, ...rest } = parameter;
    return values.has(parameter.name) ? { ...rest, value: values.get(parameter.name) } : parameter;
  });
  return parameters ? { ...node, outputs: { ...node.outputs, parameters } } : node;
}

function withEnded(run: StoredRun, nodes: readonly NodeStatus[], ending: Partial<NodeStatus>): StoredRun {
  if (nodes.length === 0) return run;
  const ended = Object.fromEntries(nodes.map((node) => [node.id, { ...node, ...ending }]));
  return { ...run, status: { ...run.status, nodes: { ...run.status?.nodes, ...ended } } };
}

function resume(run: StoredRun, { unpauses, gates }: Resumption, now: number): StoredRun {
  const supplied = gates.map((gate) => suppliedTo(nodeAt(run, gate), gate.outputs));
  const resumed = withEnded(run, supplied, endedByHand("Succeeded", undefined, now));
  const { suspend, ...spec } = isDataMap(run.spec) ? run.spec : {};
  if (unpauses && !suspend && gates.length === 0) throw new ActionRefusal("it is no longer suspended");
  return unpauses && suspend ? { ...resumed, spec } : resumed;
}

/**
 * Changes all that the request means, or nothing. Leaves `run` as it is, and returns that very object if there is
 * nothing to change.
 */
export function editSuspension(run: StoredRun, request: SuspensionRequest, now: number): StoredRun {
  checkLive(run);
  const edit = aim(run, request);
  switch (edit.change) {
    case "suspend":
      return !isDataMap(run.spec) || run.spec.suspend ? run : { ...run, spec: { ...run.spec, suspend: true } };
    case "resume":
      return resume(run, edit, now);
    case "fail": {
      const nodes = edit.gates.map((gate) => nodeAt(run, gate));
      return withEnded(run, nodes, endedByHand("Failed", edit.message ?? "stopped by hand", now));
    }
  }
}
