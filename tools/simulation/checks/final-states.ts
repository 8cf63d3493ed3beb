// Checked on each commit to a record: what has ended stays as it ended.
import { type Evidence, takesBack } from "./evidence.ts";
import type { Excuses } from "./exemptions.ts";
import { isFinal, type NodeView, type RunView } from "./run-view.ts";

export function watchFinalStates(evidence: Evidence): void {
  const compare = (
    name: string,
    before: NodeView | RunView,
    after: NodeView | RunView | undefined,
    excuses: Excuses,
  ): void => {
    if (before === after || !isFinal(before)) return;
    const [was, is] = [summarize(before), summarize(after)];
    if (was !== is) evidence.journal.violation("final states", `${name} changed from ${was} to ${is}`, excuses);
  };

  evidence.onCommit((before, after, { name }) => {
    if (after.retries > before.retries) return;
    const excuses = { "steps repeated after a retry": takesBack(before, after) };
    compare(`the run ${name}`, before, after, {});
    for (const node of before.nodes.values()) compare(node.name, node, after.nodes.get(node.name), excuses);
    const unfinished = isFinal(after) ? [...after.nodes.values()].find((node) => !isFinal(node)) : undefined;
    if (unfinished !== undefined) {
      evidence.journal.violation("final states", `${name} has ended, but ${unfinished.name} is ${unfinished.phase}`);
    }
  });
}

function summarize(state: NodeView | RunView | undefined): string {
  if (state === undefined) return "nothing";
  const { result, exitCode, parameters } = ("outputs" in state ? state.outputs : undefined) ?? {};
  const { phase, message, finishedAt } = state;
  return JSON.stringify({ phase, message, finishedAt, result, exitCode, parameters });
}
