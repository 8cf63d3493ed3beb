// A request that was stored is applied exactly once, and nothing else does what only a request may.
import { type Evidence, type RunFacts, templateOf } from "./evidence.ts";
import { isFinal, type NodeView } from "./run-view.ts";

const PROPERTY = "requests";
export const REQUEST_PREFIX = "requests.wakeless.dev/";

/** What a person has asked of a run, and seen stored. */
export interface Request {
  readonly change: "resume" | "retry" | "abandon";
  /** Only our own clients give it one. */
  readonly id?: string;
  /** How often the run had been retried, in the state that the person saw. */
  readonly retries: number;
  /** The names of the steps to resume. */
  readonly gates: readonly string[];
  /** Another client has since written over it, or had spoilt the status that it is an edit of. */
  mayBeLost: boolean;
}

export function awaitsPerson(run: RunFacts, node: NodeView | undefined): node is NodeView {
  return node?.type === "Suspend" && node.phase === "Running" && !templateOf(run, node)?.suspend?.duration;
}

export function watchRequests(evidence: Evidence): void {
  const report = (problem: string): void => evidence.journal.violation(PROPERTY, problem);
  evidence.onCommit((before, after, run) => {
    const asked = run.requests.filter(({ retries }) => retries === before.retries);
    const retries = after.retries - before.retries;
    if (retries > Number(asked.some(({ change }) => change === "retry"))) report(`${run.name} was retried unasked`);
    for (const node of before.nodes.values()) {
      if (!awaitsPerson(run, node) || after.nodes.get(node.name)?.phase !== "Succeeded") continue;
      if (!asked.some(({ gates }) => gates.includes(node.name))) report(`${node.name} was resumed unasked`);
    }
  });
}

export function checkRequests({ journal }: Evidence, run: RunFacts): void {
  const answers = run.commits.flatMap((state, index) =>
    state.answers.filter(
      ({ id, at }) => !run.commits[index - 1]?.answers.some((old) => old.id === id && old.at === at),
    ),
  );
  for (const { id, change, retries, gates, mayBeLost } of run.requests) {
    const report = (problem: string): void => journal.violation(PROPERTY, `a ${change} of ${run.name} ${problem}`);
    const own = answers.filter((answer) => answer.id === id);
    if (own.length > 1) report(`was answered ${own.length} times`);
    if (mayBeLost || run.deletedBy !== undefined) continue;
    if (id !== undefined && own.length === 0) report("was never answered");
    // A run that is given up refuses everything, and says why.
    if (answers.some(({ refusal }) => refusal?.includes("injected"))) continue;
    // So does one that is asked to resume a step whose time has just run out.
    if (own[0]?.refusal !== undefined && gates.some((name) => isFinal(run.view.nodes.get(name)))) continue;
    const isPending = change === "retry" || gates.some((name) => !isFinal(run.view.nodes.get(name)));
    if (isPending && run.view.retries === retries) report(`was not applied: ${own[0]?.refusal}`);
  }
}
