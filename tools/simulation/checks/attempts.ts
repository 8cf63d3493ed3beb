// The attempts of templates that have a teardown, and which of them began after which had ended.
import { type Evidence, type RunFacts, templateOf } from "./evidence.ts";
import { isFinal, type NodeView, type RunView } from "./run-view.ts";

/** A node, from its beginning to its end. If a retry of the run takes it up again, that is another. */
export interface Attempt {
  node: NodeView;
  /** Counted in commits. */
  readonly beganAt: number;
  endedAt?: number;
}

const PART = /\[\d+\]|\([^)]*\)|\.[^.[(]+/g;
const PLACE_IN_SEQUENCE = /^[[(](\d+)[\])]$/;

export class Attempts {
  readonly #byRun = new Map<RunFacts, Attempt[]>();

  constructor(evidence: Evidence) {
    evidence.onCommit((before, after, run) => {
      if (run.policies.templates.some(({ teardown }) => teardown)) this.#note(before, after, run);
    });
  }

  of(run: RunFacts): readonly Attempt[] {
    return this.#byRun.get(run) ?? [];
  }

  latest(run: RunFacts, nodeName: string): Attempt | undefined {
    return this.of(run).findLast(({ node }) => node.name === nodeName);
  }

  /** All attempts of the same step, also those under other attempts of the templates around it. */
  alike(run: RunFacts, { node: { name } }: Attempt): Attempt[] {
    const pathOf = (nodeName: string): string => nodeName.replaceAll(/\(\d+\)/g, "");
    return this.of(run).filter(({ node }) => pathOf(node.name) === pathOf(name));
  }

  #note(before: RunView, after: RunView, run: RunFacts): void {
    const now = run.commits.length;
    for (const node of after.nodes.values()) {
      const former = before.nodes.get(node.name);
      if (node === former || !["Pod", "Steps", "DAG"].includes(node.type) || !templateOf(run, node)?.teardown) continue;
      const isNew = !former || (isFinal(former) && !isFinal(node)) || former.startedAt !== node.startedAt;
      const latest = this.latest(run, node.name);
      // A template that goes on began before the steps that it keeps.
      const beganAt = (former && node.type !== "Pod" ? latest?.beganAt : undefined) ?? now;
      const attempt = (isNew ? undefined : latest) ?? { node, beganAt };
      if (!this.of(run).includes(attempt)) this.#byRun.set(run, [...this.of(run), attempt]);
      attempt.node = node;
      if (isFinal(node)) attempt.endedAt ??= now;
    }
  }
}

/** Within one commit only the spec tells what came first. */
export function follows(run: RunFacts, later: Attempt, { node, endedAt = Infinity }: Attempt): boolean {
  return later.beganAt > endedAt || (later.beganAt === endedAt && waitsFor(run, later.node.name, node.name));
}

/** As the next group of steps, the next attempt, a task that depends on it, or an exit handler. */
function waitsFor({ policies }: RunFacts, laterName: string, earlierName: string): boolean {
  const [laterParts, earlierParts] = [laterName.match(PART) ?? [], earlierName.match(PART) ?? []];
  const fork = laterParts.findIndex((part, index) => part !== earlierParts[index]);
  const [later = "", earlier = ""] = [laterParts[fork], earlierParts[fork]];
  if (later === ".onExit") return earlier !== ".hooks";
  if (Number(PLACE_IN_SEQUENCE.exec(later)?.[1]) > Number(PLACE_IN_SEQUENCE.exec(earlier)?.[1])) return true;
  const task = policies.templates.flatMap(({ dag }) => dag?.tasks ?? []).find(({ name }) => `.${name}` === later);
  return task?.dependencies?.includes(earlier.slice(1)) ?? false;
}
