// A run's nodes as a person thinks of them: in the order in which they ran, with attempts told from steps.
import { isGroup, NodeTree } from "../../model/run/node-tree.ts";
import { isTask, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { groupBy } from "../../util/lists.ts";
import { labelOf, loopItemOf } from "./label.ts";

const ATTEMPT_SUFFIX = /^\((\d+)\)$/;

/** Made on first use: it takes as long as a short step. */
let collator: Intl.Collator | undefined;

export function compareNames(one: string, other: string): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(one, other);
}

/** How many nodes come before each one, by the longest way. Stored times are too coarse to give the order. */
function ranksOf(tree: NodeTree): Map<NodeStatus, number> {
  const waitsFor = new Map<NodeStatus, number>();
  for (const next of tree.nodes.flatMap((node) => tree.next(node))) waitsFor.set(next, (waitsFor.get(next) ?? 0) + 1);
  const ranks = new Map<NodeStatus, number>();
  const ready = tree.nodes.filter((node) => !waitsFor.has(node));
  for (const node of ready) {
    for (const next of tree.next(node)) {
      ranks.set(next, Math.max(ranks.get(next) ?? 0, (ranks.get(node) ?? 0) + 1));
      waitsFor.set(next, (waitsFor.get(next) ?? 0) - 1);
      if (waitsFor.get(next) === 0) ready.push(next);
    }
  }
  return ranks;
}

export class Outline {
  readonly run: StoredRun;
  readonly tree: NodeTree;
  readonly #ranks: ReadonlyMap<NodeStatus, number>;

  constructor(run: StoredRun) {
    this.run = run;
    this.tree = new NodeTree(Object.values(run.status?.nodes ?? {}));
    this.#ranks = ranksOf(this.tree);
  }

  get root(): NodeStatus | undefined {
    return this.tree.named(this.run.metadata.name);
  }

  label(node: { readonly name: string }): string {
    return labelOf(this.run, node);
  }

  parentOf(node: NodeStatus): NodeStatus | undefined {
    return this.tree.lineageOf(node)[1];
  }

  /** In order, with hooks last. */
  membersOf(node: NodeStatus): NodeStatus[] {
    const place = (member: NodeStatus): number =>
      this.tree.isHook(member) ? this.tree.nodes.length : (this.#ranks.get(member) ?? 0);
    return this.tree.membersOf(node).toSorted((a, b) => place(a) - place(b) || compareNames(a.name, b.name));
  }

  /** Argo does not mark the run's exit handler as a hook. */
  isHook(node: NodeStatus): boolean {
    return this.tree.isHook(node) || (node.name === `${this.run.metadata.name}.onExit` && !node.boundaryID);
  }

  hooksOf(node: NodeStatus): NodeStatus[] {
    return this.membersOf(node).filter((member) => this.isHook(member));
  }

  /** Its members, but for hooks. */
  partsOf(node: NodeStatus): NodeStatus[] {
    return this.membersOf(node).filter((member) => !this.isHook(member));
  }

  /** The steps of one group of a steps template. There a loop has no node, only its items have. */
  stepsIn(group: NodeStatus): { loop: string | undefined; nodes: NodeStatus[] }[] {
    const byStep = groupBy(this.partsOf(group), (part) => loopItemOf(part)?.loop ?? part);
    return Array.from(byStep, ([key, nodes]) => ({ loop: typeof key === "string" ? key : undefined, nodes }));
  }

  /** The node and all that is beneath it, in order. With no node, the whole run. */
  within(node?: NodeStatus): NodeStatus[] {
    const tops = node ? [node] : this.tree.nodes.filter((each) => !this.parentOf(each));
    const found: NodeStatus[] = [];
    for (let stack = tops.reverse(), next = stack.pop(); next; next = stack.pop()) {
      found.push(next);
      for (const member of this.membersOf(next).reverse()) stack.push(member);
    }
    return found;
  }

  /** The node that stands for all of a step's attempts: its Retry node, or else its first attempt. */
  stepOf(node: NodeStatus): NodeStatus {
    const parent = this.parentOf(node);
    const isAttempt = parent && (parent.type === "Retry" || isTask(parent));
    return isAttempt && ATTEMPT_SUFFIX.test(node.name.slice(parent.name.length)) ? parent : node;
  }

  /** Oldest first. A step that was tried once is its own only attempt. */
  attemptsOf(step: NodeStatus): NodeStatus[] {
    if (step.type !== "Retry" && !isTask(step)) return [step];
    const later = this.membersOf(step).filter((member) => this.stepOf(member) === step);
    return step.type === "Retry" ? later : [step, ...later];
  }

  /** Whether it belongs to an attempt that has a successor. Nothing above `top` counts. */
  wasReplaced(node: NodeStatus, top?: NodeStatus): boolean {
    const lineage = this.tree.lineageOf(node);
    const below = top ? lineage.slice(0, lineage.indexOf(top) + 1) : lineage;
    return below.some((each, index) => {
      const step = this.stepOf(each);
      // A replacement hangs beneath the attempt that it replaces.
      const inner = below[index - 1];
      if (inner && this.stepOf(inner) === each) return false;
      if (step === each && !isTask(each)) return false;
      return !(each === top && step !== each) && this.tree.lastAttemptOf(step) !== each;
    });
  }

  /** Whether nothing beneath it does its work. */
  isLeaf(node: NodeStatus): boolean {
    return node.type !== "Container" && (!isGroup(node) || !node.children?.length || this.#isEmpty(node));
  }

  #isEmpty(node: NodeStatus): boolean {
    return node.type !== "Retry" && this.tree.membersOf(node).every((member) => this.tree.isHook(member));
  }
}
