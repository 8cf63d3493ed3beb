// Which nodes a retry takes back. What has succeeded stays, and so does a failure that later work was built on.
import { nodeStateFields } from "../../model/run/node-state.ts";
import { exitHandlerName, isGroup, isUnfinished, NodeTree } from "../../model/run/node-tree.ts";
import {
  heldBackFields,
  isTask,
  type NodeStatus,
  type NodeValues,
  type RunStatus,
  stepNameOf,
  type StoredRun,
  valuesOf,
} from "../../model/run/stored-run.ts";
import { compareTimes } from "../../model/time.ts";
import { append, groupBy } from "../../util/lists.ts";
import { withoutFields } from "../../util/objects.ts";
import { listSome } from "../../util/words.ts";
import { globalArtifactsOf, globalParametersOf } from "../state/node-table.ts";
import type { Loss } from "./losses.ts";

/** A group that must go on, because what it evaluated for itself no longer holds. Its steps may stay. */
export interface Outdated extends Loss {
  /** The loop whose list it forgets. */
  readonly loop?: string;
  readonly forgetsTarget?: boolean;
}

/** For each template, the inputs that keep their values if it goes on. */
export type KeptInputs = ReadonlyMap<NodeStatus, NodeStatus["keptInputs"]>;

export interface RetryPlanRequest {
  readonly takesBackFailures: boolean;
  /** To run again, however they ended. */
  readonly restarted?: readonly NodeStatus[];
  readonly losses: readonly Loss[];
  readonly outdated?: readonly Outdated[];
  readonly keptInputs?: KeptInputs;
}

export interface RetryPlan {
  readonly removed: ReadonlySet<NodeStatus>;
  /** Groups that go on, and daemons that start again without taking back what came after them. */
  readonly reopened: ReadonlySet<NodeStatus>;
  /** Failures that stay, although the group around them goes on. */
  readonly kept: readonly NodeStatus[];
  /** Those for which a step runs again that would have stayed. */
  readonly losses: readonly Loss[];
  readonly outdated: readonly Outdated[];
  readonly keptInputs: KeptInputs | undefined;
}

/** The nodes that something which succeeded comes after, directly or not. */
function builtUpon(tree: NodeTree): Set<NodeStatus> {
  const isSuccess = (node: NodeStatus): boolean => node.phase === "Succeeded" && !isGroup(node);
  const predecessors = new Map<NodeStatus, NodeStatus[]>();
  const leadsToSuccess = new Set<NodeStatus>();
  for (const node of tree.nodes.filter((each) => !isSuccess(each))) {
    const following = tree.next(node).filter((next) => !tree.isHook(next));
    if (following.some(isSuccess)) leadsToSuccess.add(node);
    else for (const next of following) append(predecessors, next, node);
  }
  // A set's iterator also visits what is added meanwhile.
  for (const node of leadsToSuccess) for (const earlier of predecessors.get(node) ?? []) leadsToSuccess.add(earlier);
  const found = new Set<NodeStatus>();
  for (const [node, next] of tree.successions()) if (isSuccess(next) || leadsToSuccess.has(next)) found.add(node);
  return found;
}

class RetryPlanner {
  readonly removed = new Set<NodeStatus>();
  readonly reopened = new Set<NodeStatus>();
  readonly kept: NodeStatus[] = [];
  readonly #tree: NodeTree;
  readonly #builtUpon: ReadonlySet<NodeStatus>;

  constructor(tree: NodeTree) {
    this.#tree = tree;
    this.#builtUpon = builtUpon(tree);
  }

  takeBackFailures(node: NodeStatus): void {
    const tree = this.#tree;
    const last = tree.lastAttemptOf(node);
    if (!isUnfinished(node.type === "Retry" ? node : last)) {
      // A handler that was cut short runs again, although its step does not.
      for (const hook of tree.membersOf(node)) if (tree.isHook(hook)) this.takeBackFailures(hook);
    } else if (this.#builtUpon.has(node)) this.kept.push(node);
    else if (!isGroup(last)) this.removed.add(node);
    else {
      this.reopened.add(node);
      // Only the last attempt of a template goes on. The earlier ones are history.
      const members = last === node ? tree.membersOf(node) : [last];
      for (const member of members) this.takeBackFailures(member);
    }
  }

  /** Says whether it runs again, which a part of an earlier attempt does not. */
  restart(chosen: NodeStatus): boolean {
    const tree = this.#tree;
    let node = chosen;
    let around = tree.lineageOf(chosen).slice(1);
    // A container or an attempt cannot run without the rest of its step.
    for (let [parent] = around; parent && !tree.isHook(node); [parent] = around) {
      if (isGroup(parent) && parent.type !== "Retry") break;
      [node, around] = [parent, around.slice(1)];
    }
    const groups = around.filter(isGroup);
    const isHistory = groups.some(
      (group) => group.type === "Retry" && !around.includes(tree.lastAttemptOf(group)) && !tree.isHook(node),
    );
    if (isHistory) return false;
    this.removed.add(node);
    for (const group of groups) this.reopened.add(group);
    return true;
  }

  /** Says whether that is news. What an attempt made that another has replaced is missed by nobody. */
  makeGood({ node }: Loss): boolean {
    return !this.removed.has(node) && !this.#tree.wasTriedAgain(node) && this.restart(node);
  }

  /** Says whether that is news. */
  reopen({ node }: Outdated): boolean {
    if (this.removed.has(node) || this.reopened.has(node)) return false;
    for (const group of this.#tree.lineageOf(node).filter(isGroup)) this.reopened.add(group);
    return true;
  }

  /** What came after something that is done again may come out differently, so it goes too. */
  spread(): void {
    const tree = this.#tree;
    const { removed, reopened } = this;
    for (const [node, successor] of tree.successions()) if (reopened.has(node)) removed.add(successor);
    for (const node of reopened) for (const hook of tree.membersOf(node)) if (tree.isHook(hook)) removed.add(hook);
    for (const node of removed) {
      reopened.delete(node);
      for (const member of tree.membersOf(node)) removed.add(member);
      for (const next of tree.next(node)) removed.add(next);
    }
  }

  /** A daemon ended with its template, or before it, and is needed again if that goes on. */
  restartDaemons(): void {
    const tree = this.#tree;
    // The last attempt of one that has served may never have been ready itself.
    const served = new Set(tree.nodes.filter(({ daemoned }) => daemoned).map(stepNameOf));
    if (served.size === 0) return;
    for (const node of tree.nodes) {
      if (!isTask(node) || !served.has(stepNameOf(node)) || this.removed.has(node)) continue;
      const lineage = tree.lineageOf(node);
      const depth = lineage.findIndex(({ id }) => id === node.boundaryID);
      const [template, within] = [lineage[depth], lineage.slice(0, depth)];
      const wasReplaced = within.some((each) => !within.includes(tree.lastAttemptOf(each)));
      if (!template || !this.reopened.has(template) || wasReplaced) continue;
      for (const each of [node, ...within.filter(isGroup)]) this.reopened.add(each);
    }
  }
}

export function planRetry(
  { metadata, status }: StoredRun,
  request: RetryPlanRequest,
  tree = new NodeTree(Object.values(status?.nodes ?? {})),
): RetryPlan {
  const planner = new RetryPlanner(tree);
  const [root, exitHandler] = [tree.named(metadata.name), tree.named(exitHandlerName(metadata.name))];
  if (root && request.takesBackFailures) planner.takeBackFailures(root);
  if (exitHandler) planner.removed.add(exitHandler);
  for (const node of request.restarted ?? [])
    if (!exitHandler || !tree.isWithin(node, exitHandler)) planner.restart(node);
  planner.spread();
  const losses = request.losses.filter((loss) => planner.makeGood(loss));
  if (losses.length > 0) planner.spread();
  const { outdated = [], keptInputs } = request;
  for (const each of outdated) {
    const { node, loop = node.displayName, why } = each;
    if (planner.reopen(each)) losses.push({ node: { ...node, displayName: loop }, why });
  }
  if (outdated.length > 0) planner.spread();
  planner.restartDaemons();
  const { removed, reopened, kept } = planner;
  return {
    removed,
    reopened,
    losses,
    outdated,
    keptInputs,
    kept: kept.filter((node) => !removed.has(node) && !reopened.has(node)),
  };
}

/** One sentence for each reason. */
export function describeLosses(losses: readonly Loss[]): string[] {
  return [...groupBy(losses, ({ why }) => why)].map(([reason, alike]) => {
    const steps = listSome(alike, ({ node }) => node.displayName ?? node.name, ", ");
    return `${steps} and the steps that follow run again, because ${reason}`;
  });
}

/** The part of the run's status that changes. Leaves `run` as it is. */
export function takenBack(
  run: StoredRun,
  { removed, reopened, outdated, keptInputs }: RetryPlan,
  startedAt: RunStatus["startedAt"],
): Pick<RunStatus, "nodes" | "outputs"> {
  const goneIds = new Set(Array.from(removed, ({ id }) => id));
  const prune = (ids: readonly string[]): string[] => ids.filter((id) => !goneIds.has(id));
  const outdatedIn = groupBy(outdated, ({ node }) => node);
  const remaining = Object.values(run.status?.nodes ?? {})
    .filter((node) => !removed.has(node))
    .map((node) => {
      const copy = { ...node };
      if (node.children) copy.children = prune(node.children);
      if (node.outboundNodes) copy.outboundNodes = prune(node.outboundNodes);
      if (!reopened.has(node)) return copy;
      const forgetful = { ...forgetting(copy, outdatedIn.get(node)), keptInputs: keptInputs?.get(node) };
      return reopen(forgetful, startedAt ?? node.startedAt);
    });
  const forgotten = [...removed, ...reopened];
  return {
    outputs: withoutGlobals(run.status?.outputs, forgotten, remaining),
    nodes: Object.fromEntries(remaining.map((node) => [node.id, node])),
  };
}

function forgetting(node: NodeStatus, outdated: readonly Outdated[] = []): NodeStatus {
  const lists = node.lists?.filter(({ loop }) => outdated.every((each) => each.loop !== loop));
  return { ...node, lists, target: outdated.some(({ forgetsTarget }) => forgetsTarget) ? undefined : node.target };
}

/** A global output that a forgotten step has set goes back to what the last of the remaining steps gave, if any did. */
function withoutGlobals(
  outputs: NodeValues | undefined,
  forgotten: readonly NodeStatus[],
  remaining: readonly NodeStatus[],
): NodeValues | undefined {
  const restored = <Value extends { name: string }>(
    values: Value[] | undefined,
    globalsOf: (node: NodeStatus) => Value[],
  ): Value[] | undefined => {
    if (!values) return undefined;
    const touched = new Set(forgotten.flatMap(globalsOf).map(({ name }) => name));
    const inOrder = (touched.size > 0 ? remaining : [])
      .filter((node) => globalsOf(node).length > 0)
      .sort((one, other) => compareTimes(one.finishedAt, other.finishedAt));
    const last = new Map(inOrder.flatMap(globalsOf).map((value) => [value.name, value]));
    const left = values.flatMap((value) => (touched.has(value.name) ? (last.get(value.name) ?? []) : value));
    return left.length > 0 ? left : undefined;
  };
  return valuesOf(restored(outputs?.parameters, globalParametersOf), restored(outputs?.artifacts, globalArtifactsOf));
}

function reopen(node: NodeStatus, startedAt: NodeStatus["startedAt"]): NodeStatus {
  const {
    finishedAt: _end,
    message: _message,
    outputs: _outputs,
    outboundNodes: _outbound,
    ...rest
  } = withoutFields(node, nodeStateFields);
  const unsampled = { hooksSampledIn: undefined, hookDecisions: undefined };
  if (isGroup(node)) return { ...rest, ...unsampled, phase: "Running", startedAt };
  const { hostNodeName: _host, progress: _progress, ...unstarted } = rest;
  // It only keeps its place, so that it waits for its locks and its slot like any new step.
  return { ...unstarted, ...heldBackFields(), startedAt };
}
