// Why a run failed. A DAG has no message of its own, so the cause is looked for in the steps.
import { LOG_TAIL_ARTIFACT } from "../../engine/cleanup/kept-logs.ts";
import { isGroup } from "../../engine/edits/anatomy.ts";
import { isFailure, type NodeStatus, type StoredRun } from "../../engine/status/stored-run.ts";
import { counted, stderr } from "../terminal.ts";
import { stepLabel } from "../../reading/steps/label.ts";

const MAX_STEPS_SHOWN = 5;
const MAX_LOG_LINES_SHOWN = 5;
const MAX_LINE_LENGTH = 300;

function keptLogOf(node: NodeStatus): string | undefined {
  return node.outputs?.artifacts?.find(({ name }) => name === LOG_TAIL_ARTIFACT)?.raw?.data;
}

function shortLine(text: string): string {
  const line = text.replaceAll(/\s*\n\s*/g, " ");
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
}

/** The failed steps, without those in an attempt that a later one replaced. */
function failedLeavesOf(nodes: readonly NodeStatus[]): NodeStatus[] {
  const names = new Set(nodes.map(({ name }) => name));
  const retried = new Set(nodes.filter(({ type }) => type === "Retry").map(({ name }) => name));
  const wasReplaced = (name: string): boolean =>
    [...name.matchAll(/\((\d+)\)/g)].some(({ index, 1: attempt }) => {
      const owner = name.slice(0, index);
      return retried.has(owner) && names.has(`${owner}(${Number(attempt) + 1})`);
    });
  // A pod's message says which of its containers failed.
  const isLeaf = (node: NodeStatus): boolean => node.type !== "Container" && (!isGroup(node) || !node.children?.length);
  return nodes.filter((node) => isFailure(node.phase) && isLeaf(node) && !wasReplaced(node.name));
}

/** The first few steps to fail, each with the end of its log if that was kept. */
export function describeFailures({ metadata, status = {} }: StoredRun, entrypoint: string): string[] {
  if (!isFailure(status.phase)) return [];
  const failed = failedLeavesOf(Object.values(status.nodes ?? {}))
    // The headline says all there is to say of a run that is one step.
    .filter((node) => node.name !== metadata.name || node.message !== status.message || keptLogOf(node))
    .sort((a, b) => (a.finishedAt ?? "").localeCompare(b.finishedAt ?? ""));
  const lines = failed.slice(0, MAX_STEPS_SHOWN).flatMap((node) => {
    const log = keptLogOf(node)?.trimEnd().split("\n").slice(-MAX_LOG_LINES_SHOWN) ?? [];
    return [
      `${stepLabel(node.name, metadata.name, entrypoint)}: ${shortLine(node.message || node.phase)}`,
      ...log.map((line) => `  | ${shortLine(line.trimEnd())}`),
    ];
  });
  return failed.length > MAX_STEPS_SHOWN ? [...lines, `and ${failed.length - MAX_STEPS_SHOWN} more`] : lines;
}

export function describeKeptLogs({ status }: StoredRun, journalPath: string): string[] {
  const count = Object.values(status?.nodes ?? {}).filter(keptLogOf).length;
  if (count === 0) return [];
  return [
    `the last lines of ${counted(count, "failed pod")} are kept as ${LOG_TAIL_ARTIFACT} artifacts (-o json prints them)`,
    `  in ${journalPath}`,
  ];
}

export function noteKeptFailures(nodes: readonly NodeStatus[]): void {
  if (nodes.length === 0) return;
  const names = nodes.slice(0, MAX_STEPS_SHOWN).map(({ displayName }) => displayName);
  const list = names.join(", ") + (nodes.length > names.length ? ` and ${nodes.length - names.length} more` : "");
  const advice = "--restart-successful with --node-field-selector runs them again";
  stderr.line(`notice: later steps have built on the failure of ${list}, which stays. ${advice}`, "yellow");
}
