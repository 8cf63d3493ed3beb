// Why a run failed. A DAG has no message of its own, so the cause is looked for in the steps.
import { describeLosses } from "../../engine/edits/retry-plan.ts";
import type { Retried } from "../../engine/edits/retry.ts";
import { isFailure, type StoredRun } from "../../model/run/stored-run.ts";
import { keptTail, LOG_TAIL_ARTIFACT } from "../../model/run/stored-values.ts";
import { counted } from "../../util/words.ts";
import { causesIn } from "../../views/steps/causes.ts";
import { stepLabel } from "../../views/steps/label.ts";
import { Outline } from "../../views/steps/outline.ts";
import { stderr } from "../terminal/terminal.ts";

const MAX_STEPS_SHOWN = 5;
const MAX_LOG_LINES_SHOWN = 5;
const MAX_LINE_LENGTH = 300;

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
    .filter((node) => node.name !== metadata.name || node.message !== status.message || keptTail(node));
  const lines = failed.slice(0, MAX_STEPS_SHOWN).flatMap((node) => {
    const log = keptTail(node)?.trimEnd().split("\n").slice(-MAX_LOG_LINES_SHOWN) ?? [];
    return [
      `${stepLabel(node.name, metadata.name, entrypoint)}: ${shortLine(node.message || node.phase)}`,
      ...log.map((line) => `  | ${shortLine(line.trimEnd())}`),
    ];
  });
  return failed.length > MAX_STEPS_SHOWN ? [...lines, `and ${failed.length - MAX_STEPS_SHOWN} more`] : lines;
}

export function describeKeptLogs({ status }: StoredRun, journalPath: string): string[] {
  const count = Object.values(status?.nodes ?? {}).filter(keptTail).length;
  if (count === 0) return [];
  return [
    `the last lines of ${counted(count, "failed pod")} are kept as ${LOG_TAIL_ARTIFACT} artifacts (-o json prints them)`,
    `  in ${journalPath}`,
  ];
}

/** Says where a retry does not simply keep what succeeded and repeat what failed. */
export function noteRetry({ keptFailures: nodes, losses }: Retried): void {
  for (const loss of describeLosses(losses)) stderr.line(`notice: ${loss}`, "yellow");
  if (nodes.length === 0) return;
  const names = nodes.slice(0, MAX_STEPS_SHOWN).map(({ displayName }) => displayName);
  const list = names.join(", ") + (nodes.length > names.length ? ` and ${nodes.length - names.length} more` : "");
  const advice = "--restart-successful with --node-field-selector runs them again";
  stderr.line(`notice: later steps have built on the failure of ${list}, which stays. ${advice}`, "yellow");
}
