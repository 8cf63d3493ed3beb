// Which nodes a retry takes back. What has succeeded stays, and so does a failure that later work was built on.
import { isTask, type NodeStatus, stepNameOf } from "../status/stored-run.ts";
import { type Anatomy, isGroup, isUnfinished } from "./anatomy.ts";

export interface Redoing {
  readonly removed: ReadonlySet<NodeStatus>;
  /** Groups that go on, and daemons that start again without taking back what came after them. */
  readonly reopened: ReadonlySet<NodeStatus>;
  /** Failures that stay, although the group around them goes on. */
  readonly kept: readonly NodeStatus[];
}

/** The nodes that something which succeeded comes after, directly or not. */
function builtUpon(anatomy: Anatomy): Set<NodeStatus> {
  const predecessors = new Map<NodeStatus, NodeStatus[]>(anatomy.nodes.map((node) => [node, []]));
  for (const node of anatomy.nodes) {
    for (const next of anatomy.next(node)) if (!anatomy.isHook(next)) predecessors.get(next)?.push(node);
  }
  // A set's iterator also visits what is added meanwhile.
  const leadsToSuccess = new Set(anatomy.nodes.filter((node) => node.phase === "Succeeded" && !isGroup(node)));
  for (const node of leadsToSuccess) for (const earlier of predecessors.get(node) ?? []) leadsToSuccess.add(earlier);
  const found = new Set<NodeStatus>();
  for (const [node, successor] of anatomy.successions()) if (leadsToSuccess.has(successor)) found.add(node);
  return found;
}

class Survey implements Redoing {
  readonly removed = new Set<NodeStatus>();
  readonly reopened = new Set<NodeStatus>();
  readonly kept: NodeStatus[] = [];
  readonly #anatomy: Anatomy;
  readonly #builtUpon: ReadonlySet<NodeStatus>;

  constructor(anatomy: Anatomy) {
    this.#anatomy = anatomy;
    this.#builtUpon = builtUpon(anatomy);
  }

  takeBackFailures(node: NodeStatus): void {
    const anatomy = this.#anatomy;
    const last = anatomy.lastAttemptOf(node);
    if (!isUnfinished(node.type === "Retry" ? node : last)) {
      // A handler that was cut short runs again, although its step does not.
      for (const hook of anatomy.membersOf(node)) if (anatomy.isHook(hook)) this.takeBackFailures(hook);
    } else if (this.#builtUpon.has(node)) this.kept.push(node);
    else if (!isGroup(last)) this.removed.add(node);
    else {
      this.reopened.add(node);
      // Only the last attempt of a template goes on. The earlier ones are history.
      const members = last === node ? anatomy.membersOf(node) : [last];
      for (const member of members) this.takeBackFailures(member);
    }
  }

  restart(chosen: NodeStatus): void {
    const anatomy = this.#anatomy;
    let node = chosen;
    let around = anatomy.lineageOf(chosen).slice(1);
    // A container or an attempt cannot run without the rest of its step.
    for (let [parent] = around; parent && !anatomy.isHook(node); [parent] = around) {
      if (isGroup(parent) && parent.type !== "Retry") break;
      [node, around] = [parent, around.slice(1)];
    }
    const groups = around.filter(isGroup);
    const isHistory = groups.some(
      (group) => group.type === "Retry" && !around.includes(anatomy.lastAttemptOf(group)) && !anatomy.isHook(node),
    );
    if (isHistory) return;
    this.removed.add(node);
    for (const group of groups) this.reopened.add(group);
  }

  /** What came after something that is done again may come out differently, so it goes too. */
  spread(): void {
    const anatomy = this.#anatomy;
    const { removed, reopened } = this;
    for (const [node, successor] of anatomy.successions()) if (reopened.has(node)) removed.add(successor);
    for (const node of reopened)
      for (const hook of anatomy.membersOf(node)) if (anatomy.isHook(hook)) removed.add(hook);
    for (const node of removed) {
      reopened.delete(node);
      for (const other of [...anatomy.membersOf(node), ...anatomy.next(node)]) removed.add(other);
    }
  }

  /** A daemon ended with its template, or before it, and is needed again if that goes on. */
  reviveDaemons(): void {
    const anatomy = this.#anatomy;
    // The last attempt of one that has served may never have been ready itself.
    const served = new Set(anatomy.nodes.filter(({ daemoned }) => daemoned).map(stepNameOf));
    for (const node of anatomy.nodes) {
      if (!isTask(node) || !served.has(stepNameOf(node)) || this.removed.has(node)) continue;
      const lineage = anatomy.lineageOf(node);
      const depth = lineage.findIndex(({ id }) => id === node.boundaryID);
      const [template, within] = [lineage[depth], lineage.slice(0, depth)];
      const wasReplaced = within.some((each) => !within.includes(anatomy.lastAttemptOf(each)));
      if (!template || !this.reopened.has(template) || wasReplaced) continue;
      for (const each of [node, ...within.filter(isGroup)]) this.reopened.add(each);
    }
  }
}

export function surveyRedoing(anatomy: Anatomy, runName: string, restarted: readonly NodeStatus[]): Redoing {
  const survey = new Survey(anatomy);
  const [root, exitHandler] = [anatomy.named(runName), anatomy.named(`${runName}.onExit`)];
  const isExiting = (node: NodeStatus): boolean => anatomy.lineageOf(node).some((each) => each === exitHandler);
  if (root) survey.takeBackFailures(root);
  if (exitHandler) survey.removed.add(exitHandler);
  for (const node of restarted) if (!isExiting(node)) survey.restart(node);
  survey.spread();
  survey.reviveDaemons();
  const { removed, reopened, kept } = survey;
  return { removed, reopened, kept: kept.filter((node) => !removed.has(node) && !reopened.has(node)) };
}
