// Why a run or a step is as it is: the view's answer to the backend's facts, with the end of the log that it refers to.
import type { RunReader } from "../backends/backend.ts";
import { logPlaceOf } from "../model/run/logs.ts";
import { hasEnded, isFailure, type NodeStatus, type StoredRun } from "../model/run/stored-run.ts";
import { withTries } from "../model/run/teardown-nodes.ts";
import { findStep } from "../views/steps/find.ts";
import { Outline } from "../views/steps/outline.ts";
import { answer } from "../views/why/answer.ts";
import { describeDelay } from "../views/why/dependencies.ts";
import { type Explanation, quoted } from "../views/why/parts.ts";

const LOG_LINES = 10;
const LOG_PATIENCE_MS = 5000;

async function lastLines(backend: RunReader, run: StoredRun, nodeId: string): Promise<string[]> {
  const request = { nodeId, follow: false, tailLines: LOG_LINES };
  const place = logPlaceOf(run, request);
  if ("missing" in place) return [];
  let text = "";
  try {
    for await (const piece of backend.logs(run, place, request, AbortSignal.timeout(LOG_PATIENCE_MS))) {
      if ("text" in piece) text += piece.text;
    }
  } catch {
    // The answer stands without them, and `logs` says what is wrong.
  }
  return text.trim() === "" ? [] : text.trimEnd().split(/\r?\n/).slice(-LOG_LINES);
}

async function explainNode(backend: RunReader, outline: Outline, asked: NodeStatus | undefined): Promise<Explanation> {
  const { run } = outline;
  const [facts, commands] = [await backend.facts(run), backend.place.commands];
  const { sentences, next, node, logOf } = answer({ run, outline, facts, commands }, asked);
  // In a container set it is a member that failed.
  const member =
    logOf && outline.membersOf(logOf).find(({ type, phase }) => type === "Container" && phase === logOf.phase);
  const logLines = logOf ? await lastLines(backend, run, (member ?? logOf).id) : [];
  return { sentences, nodeId: node?.id, logLines, next };
}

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

/** `step` is what a person calls it. */
export type Question = { readonly step?: string | undefined } | { readonly nodeId: string };

export async function explain(backend: RunReader, run: StoredRun, question: Question): Promise<Explanation> {
  // A run's own outcome owes nothing to its teardowns.
  const outline = new Outline("nodeId" in question || question.step !== undefined ? withTries(run) : run);
  const all = outline.tree.nodes;
  if ("nodeId" in question) {
    const asked = all.find(({ id }) => id === question.nodeId);
    return explainNode(backend, outline, asked);
  }
  // A run that has no node yet holds all of its steps up alike.
  if (question.step === undefined || all.length === 0) return explainNode(backend, outline, undefined);

  const { nodes, upcoming, teardown } = findStep(outline, question.step);
  if (teardown) {
    const { state, reason = "it runs once the run has ended, in its turn" } = teardown.entry;
    const explanation = await explainNode(backend, new Outline(run), undefined);
    return {
      ...explanation,
      sentences: [`${teardown.label} is ${state}: ${quoted(reason)}`, ...explanation.sentences],
    };
  }
  const several = nodes.length > 1 ? [`${nodes.length} steps go by the name ${question.step}.`] : [];
  const { sentences, blocker } = upcoming
    ? describeDelay(outline, upcoming, Date.now())
    : { sentences: several, blocker: mostTelling(outline, nodes) };
  const explanation = await explainNode(backend, outline, blocker);
  return { ...explanation, sentences: [...sentences, ...explanation.sentences] };
}
