// How a run's nodes nest. `children` only says what comes next, so containment is read from the names.
import { append } from "../../util/lists.ts";
import { attemptName, hasEnded, isFailure, type NodeStatus, type NodeType, stepNameOf } from "./stored-run.ts";

const GROUP_TYPES: readonly NodeType[] = ["Steps", "StepGroup", "DAG", "TaskGroup", "Retry"];

export function isGroup({ type }: NodeStatus): boolean {
  return GROUP_TYPES.includes(type);
}

export function isUnfinished(node: NodeStatus): boolean {
  return isFailure(node.phase) || !hasEnded(node);
}

export function exitHandlerName(owner: string): string {
  return `${owner}.onExit`;
}

/** The names of the nodes that may contain this one, outermost first. Its own name starts with each of them. */
export function enclosingNames({ name }: NodeStatus): string[] {
  return Array.from(name.matchAll(/[.[(]/g), ({ index }) => name.slice(0, index));
}

/** Whether the node belongs to an attempt or a replacement of some step inside `outer`. */
export function isInAttemptBelow(outer: NodeStatus, { name }: NodeStatus): boolean {
  return /\(\d+\)/.test(name.slice(outer.name.length));
}

export class NodeTree {
  readonly nodes: readonly NodeStatus[];
  readonly #byId: ReadonlyMap<string, NodeStatus>;
  readonly #byName: ReadonlyMap<string, NodeStatus>;
  /** The node whose name is the longest beginning of this one's: a group, a pod, or the owner of a hook. */
  readonly #parents = new Map<NodeStatus, NodeStatus>();
  readonly #members = new Map<NodeStatus, NodeStatus[]>();

  constructor(nodes: readonly NodeStatus[]) {
    this.nodes = nodes;
    this.#byId = new Map(nodes.map((node) => [node.id, node]));
    this.#byName = new Map(nodes.map((node) => [node.name, node]));
    for (const node of nodes) {
      const parentName = enclosingNames(node).findLast((name) => this.#byName.has(name));
      const parent = parentName === undefined ? undefined : this.#byName.get(parentName);
      if (!parent) continue;
      this.#parents.set(node, parent);
      append(this.#members, parent, node);
    }
  }

  named(name: string): NodeStatus | undefined {
    return this.#byName.get(name);
  }

  /** Its steps, attempts, replacements, containers and hooks. */
  membersOf(node: NodeStatus): readonly NodeStatus[] {
    return this.#members.get(node) ?? [];
  }

  next(node: NodeStatus): NodeStatus[] {
    return (node.children ?? []).flatMap((id) => this.#byId.get(id) ?? []);
  }

  /** The node, then its parent, and so on up to the root. */
  lineageOf(node: NodeStatus): NodeStatus[] {
    const lineage = [];
    for (let each: NodeStatus | undefined = node; each; each = this.#parents.get(each)) lineage.push(each);
    return lineage;
  }

  isHook(node: NodeStatus): boolean {
    const parent = this.#parents.get(node);
    return parent !== undefined && node.nodeFlag?.hooked === true && node.name[parent.name.length] === ".";
  }

  /** The last attempt of a Retry node, or the last replacement of a disrupted step. Otherwise the node itself. */
  lastAttemptOf(node: NodeStatus): NodeStatus {
    let last = node;
    for (let index = node.type === "Retry" ? 0 : 1; ; index++) {
      const attempt = this.#byName.get(attemptName(node.name, index));
      if (!attempt) return last;
      last = attempt;
    }
  }

  /** Whether another attempt or a replacement came after this one. */
  wasTriedAgain(node: NodeStatus): boolean {
    const step = stepNameOf(node);
    const index = step === node.name ? 0 : Number.parseInt(node.name.slice(step.length + 1), 10);
    return this.#byName.has(attemptName(step, index + 1));
  }

  /** Pairs of a node and its successor. A step's successor also comes after every group that holds the step. */
  *successions(): Generator<[NodeStatus, NodeStatus]> {
    for (const node of this.nodes) {
      const lineage = this.lineageOf(node);
      for (const successor of this.next(node)) {
        const around = this.lineageOf(successor);
        for (const left of lineage) if (!around.includes(left)) yield [left, successor];
      }
    }
  }
}
