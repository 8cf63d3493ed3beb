import { hasEnded, isFailure, type NodeStatus } from "../../model/run/stored-run.ts";
import type { Explanation, RunReader } from "../../views/run-reader.ts";
import { Outline } from "../../views/steps/outline.ts";
import { describeDelay } from "../../views/why/dependencies.ts";
import { EXIT } from "../exit.ts";
import type { ShowOptions } from "../options.ts";
import { printExplanation } from "../reading/explanation.ts";
import { findRun, findStep } from "../reading/find.ts";
import { openReader } from "../reading/open-source.ts";
import { printObject } from "../terminal/print-object.ts";
import { stdout } from "../terminal/terminal.ts";

/** Of several that go by one name. */
function mostTelling(outline: Outline, nodes: readonly NodeStatus[]): NodeStatus | undefined {
  const current = nodes.filter((node) => !outline.wasReplaced(outline.tree.lastAttemptOf(node)));
  const lastOf = (node: NodeStatus): NodeStatus => (node.type === "Retry" ? node : outline.tree.lastAttemptOf(node));
  return (
    current.find((node) => isFailure(lastOf(node).phase)) ??
    current.find((node) => !hasEnded(lastOf(node))) ??
    nodes.at(-1)
  );
}

async function explainStep(source: RunReader, outline: Outline, reference: string): Promise<Explanation> {
  const { nodes, upcoming } = findStep(outline, reference);
  const several = nodes.length > 1 ? [`${nodes.length} steps go by the name ${reference}.`] : [];
  const { sentences, blocker } = upcoming
    ? describeDelay(outline, upcoming, Date.now())
    : { sentences: several, blocker: mostTelling(outline, nodes) };
  const explanation = await source.explain(outline.run, blocker?.id);
  return { ...explanation, sentences: [...sentences, ...explanation.sentences] };
}

export async function why(reference: string, step: string | undefined, options: ShowOptions): Promise<number> {
  const source = await openReader(options);
  const { run } = await findRun(source, reference);
  // A run that has no node yet holds all of its steps up alike.
  const isAboutRun = step === undefined || Object.keys(run.status?.nodes ?? {}).length === 0;
  const explanation = await (isAboutRun ? source.explain(run, undefined) : explainStep(source, new Outline(run), step));
  if (options.output) printObject(explanation, options.output);
  else printExplanation(stdout, explanation);
  return EXIT.success;
}
