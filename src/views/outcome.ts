// A run's outcome in short lines: its values, and why it failed. A DAG has no message of its own, so the cause is looked
// for in the steps.
import { isFailure, type NodeStatus, type StoredRun } from "../model/run/stored-run.ts";
import { LOG_TAIL_ARTIFACT, type StoredParameter, whyWithheld } from "../model/run/stored-values.ts";
import { counted, firstFew } from "../util/words.ts";
import { causesIn } from "./steps/causes.ts";
import { stepLabel } from "./steps/label.ts";
import { Outline } from "./steps/outline.ts";

const MAX_STEPS_SHOWN = 5;
const MAX_LOG_LINES_SHOWN = 5;
const MAX_LINE_LENGTH = 300;
const MAX_VALUE_LENGTH = 200;

function shortLine(text: string): string {
  const line = text.replaceAll(/\s*\n\s*/g, " ");
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
}

/** The first few steps to fail, each with the end of its log if that was kept. */
export function describeFailures(run: StoredRun, entrypoint: string): string[] {
  const { metadata, status = {} } = run;
  if (!isFailure(status.phase)) return [];
  const failed = causesIn(new Outline(run))
    // The headline says all there is to say of a run that is one step.
    .filter((node) => node.name !== metadata.name || node.message !== status.message || node.logTail);
  const describe = (node: NodeStatus): string[] => {
    const log = node.logTail?.trimEnd().split("\n").slice(-MAX_LOG_LINES_SHOWN) ?? [];
    return [
      `${stepLabel(node.name, metadata.name, entrypoint)}: ${shortLine(node.message || node.phase)}`,
      ...log.map((line) => `  | ${shortLine(line.trimEnd())}`),
    ];
  };
  return firstFew(failed, describe, MAX_STEPS_SHOWN);
}

export function describeKeptLogs({ status }: StoredRun, journalPath: string): string[] {
  const count = Object.values(status?.nodes ?? {}).filter(({ logTail }) => logTail).length;
  if (count === 0) return [];
  return [
    `the last lines of ${counted(count, "failed pod")} are kept as ${LOG_TAIL_ARTIFACT} artifacts (-o json prints them)`,
    `  in ${journalPath}`,
  ];
}

export function describeValue(parameter: StoredParameter): string {
  const { name, value = "" } = parameter;
  const why = whyWithheld(parameter);
  if (why !== undefined) return `${name} is withheld: ${why}`;
  const shown = value.slice(0, MAX_VALUE_LENGTH).replaceAll("\n", "\\n");
  return value.length > MAX_VALUE_LENGTH ? `${name} = ${shown}… (-o json gives all of it)` : `${name} = ${shown}`;
}
