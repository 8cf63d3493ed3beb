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
  const names = [];
  for (let end = 0; end < name.length; end++) if (isSeparator(name[end])) names.push(name.slice(0, end));
  return names;
}

function isSeparator(character: string | undefined): boolean {
  return character === "." || character === "[" || character === "(";
}

/** Whether the node belongs to an attempt or a replacement of some step inside `outer`. */
export function isInAttemptBelow(outer: NodeStatus, { name }: NodeStatus): boolean {
  return /\(\d+\)/.test(name.slice(outer.name.length));
}

type Succession = readonly [node: NodeStatus, successor: NodeStatus];

export class NodeTree {
  readonly nodes: readonly NodeStatus[];
  readonly #byId = new Map<string, NodeStatus>();
  readonly #byName = new Map<string, NodeStatus>();
  /** The node whose name is the longest beginning of this one's: a group, a pod, or the owner of a hook. */
  readonly #parents = new Map<NodeStatus, NodeStatus>();
  readonly #members = new Map<NodeStatus, NodeStatus[]>();
  #successions: readonly Succession[] | undefined;

  constructor(nodes: readonly NodeStatus[]) {
    this.nodes = nodes;
    for (const node of nodes) {
      this.#byId.set(node.id, node);
      this.#byName.set(node.name, node);
    }
    for (const node of nodes) {
      const parent = this.#findParent(node);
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
    return (node.children ?? []).map((id) => this.#byId.get(id)).filter((next) => next !== undefined);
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
    if (!this.#members.has(node)) return node;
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
  successions(): readonly Succession[] {
    if (this.#successions) return this.#successions;
    const pairs: Succession[] = [];
    for (const node of this.nodes) {
      for (const successor of this.next(node)) {
        let left: NodeStatus | undefined = node;
        for (; left && !this.isWithin(successor, left); left = this.#parents.get(left)) pairs.push([left, successor]);
      }
    }
    return (this.#successions = pairs);
  }

  /** Whether `outer` is in the node's lineage. */
  isWithin(node: NodeStatus, outer: NodeStatus): boolean {
    let each: NodeStatus | undefined = node;
    while (each && each !== outer) each = this.#parents.get(each);
    return each !== undefined;
  }

  #findParent({ name }: NodeStatus): NodeStatus | undefined {
    for (let end = name.length - 1; end > 0; end--) {
      const parent = isSeparator(name[end]) && this.#byName.get(name.slice(0, end));
      if (parent) return parent;
    }
    return undefined;
  }
}
