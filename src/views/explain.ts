// Joins a pure answer with the end of the log that it refers to.
import type { Commands, Facts } from "../model/run/facts.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { Explanation, RunReader } from "./run-reader.ts";
import { Outline } from "./steps/outline.ts";
import { answer } from "./why/answer.ts";

const LOG_LINES = 10;
const LOG_PATIENCE_MS = 5000;

async function lastLines(source: RunReader, run: StoredRun, nodeId: string): Promise<string[]> {
  const request = { nodeId, follow: false, tailLines: LOG_LINES };
  let text = "";
  try {
    for await (const piece of source.logs(run, request, AbortSignal.timeout(LOG_PATIENCE_MS))) {
      if ("text" in piece) text += piece.text;
    }
  } catch {
    // The answer stands without them, and `logs` says what is wrong.
  }
  return text.trim() === "" ? [] : text.trimEnd().split(/\r?\n/).slice(-LOG_LINES);
}

export async function explainWith(
  source: RunReader,
  { run, facts, commands }: { run: StoredRun; facts: Facts; commands: Commands },
  nodeId: string | undefined,
): Promise<Explanation> {
  const outline = new Outline(run);
  const asked = outline.tree.nodes.find(({ id }) => id === nodeId);
  const { sentences, next, node, logOf } = answer({ run, outline, facts, commands }, asked);
  // In a container set it is a member that failed.
  const member =
    logOf && outline.membersOf(logOf).find(({ type, phase }) => type === "Container" && phase === logOf.phase);
  const logLines = logOf ? await lastLines(source, run, (member ?? logOf).id) : [];
  return { sentences, nodeId: node?.id, logLines, next };
}
