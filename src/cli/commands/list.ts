import { matchesSelector } from "../../model/manifest/selector.ts";
import { readableMessage } from "../../model/run/messages.ts";
import type { RunSummary } from "../../model/run/summary.ts";
import { localCommand, surveyKeptRuns } from "../../service/local.ts";
import { RunService } from "../../service/run-service.ts";
import { counted, spanOf } from "../../util/words.ts";
import { describeBytes } from "../../views/audit.ts";
import { EXIT } from "../exit.ts";
import { callerOf, type ListOptions } from "../options.ts";
import { cell, type Cell, printTable } from "../terminal/cells.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";

function matches(run: RunSummary, { status, selector, since, older }: ListOptions, now: number): boolean {
  const statuses = [run.phase.toLowerCase(), run.isSuspended && "suspended", run.cleanup === "blocked" && "blocked"];
  return (
    (status?.some((wanted) => statuses.includes(wanted)) ?? true) &&
    matchesSelector(selector, run.labels) &&
    (since === undefined || now - Date.parse(run.createdAt) <= since) &&
    (older === undefined || now - Date.parse(run.finishedAt ?? "") >= older)
  );
}

function rowOf(run: RunSummary, now: number): Cell[] {
  const state = run.isSuspended ? "Suspended" : run.phase;
  const message = readableMessage(run);
  const isBlocked = run.cleanup === "blocked";
  return [
    cell(run.name),
    cell(state, LOOKS[state].style),
    cell(spanOf(run.createdAt, undefined, now)),
    cell(spanOf(run.startedAt, run.finishedAt, now) || "-"),
    cell(run.progress ?? "-"),
    cell(
      [isBlocked && `cleanup is blocked by ${run.blockage}`, message].filter(Boolean).join("; "),
      isBlocked ? "red" : undefined,
    ),
  ];
}

async function tellOfKeptRuns(): Promise<void> {
  const { count, bytes } = await surveyKeptRuns();
  if (count === 0) return;
  const room = `${describeBytes(bytes)} in ${counted(count, "run")}`;
  stderr.line(`Kept from expiry, for artifacts that no artifactGC collects: ${room}.`, "dim");
  stderr.line(`To free it: ${localCommand("delete", "NAME")}, or ${localCommand("delete", "--older", "7d")}`, "dim");
}

export async function list(options: ListOptions): Promise<number> {
  const service = new RunService(callerOf(options), FEEDBACK);
  const [{ home, description }, all] = [await service.place(), await service.list()];
  const now = Date.now();
  const runs = all.filter((run) => matches(run, options, now));
  const { output, allNamespaces } = options;
  const isLocal = home !== undefined;
  if (output === "name") {
    for (const { namespace, name } of runs) stdout.line(allNamespaces ? `${namespace}/${name}` : name);
  } else if (output) {
    printObject(runs, output);
  } else if (runs.length > 0) {
    const headings = ["NAME", "STATUS", "AGE", "DURATION", "PROGRESS", "MESSAGE"];
    const rows = runs.map((run) => [...(allNamespaces ? [cell(run.namespace)] : []), ...rowOf(run, now)]);
    printTable(stdout, allNamespaces ? ["NAMESPACE", ...headings] : headings, rows);
  } else {
    const hint = isLocal && all.length === 0 ? " `wakeless run FILE` starts one, and -k lists those of a cluster." : "";
    stderr.line(`No run ${isLocal ? "on" : "in"} ${description}${all.length > 0 ? " matches" : ""}.${hint}`);
  }
  if (!output && runs.some(({ cleanup }) => cleanup === "blocked"))
    stderr.line("For a blocked cleanup, `wakeless why NAME` gives the way out.", "dim");
  if (isLocal && !output) await tellOfKeptRuns();
  return EXIT.success;
}
