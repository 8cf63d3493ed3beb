import { LABEL } from "../../model/keys.ts";
import { matchesSelector, requirementsOf } from "../../model/manifest/selector.ts";
import { readableMessage } from "../../model/run/messages.ts";
import type { RunSummary } from "../../model/run/summary.ts";
import { localCommand, surveyKeptRuns } from "../../service/local.ts";
import { RunService } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { counted, spanOf } from "../../util/words.ts";
import { describeBytes } from "../../views/audit.ts";
import { EXIT } from "../exit.ts";
import { readerOf, type ListOptions } from "../options.ts";
import { cell, type Cell, printTable } from "../terminal/cells.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";

const MAX_ARCHIVED = 1000;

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

/** An archive that cannot be read does not keep the live runs back. */
async function withArchived(
  service: RunService,
  live: RunSummary[],
  options: ListOptions,
  now: number,
): Promise<RunSummary[]> {
  const { since, older, status, selector } = options;
  const phases = ["Succeeded", "Failed", "Error"].filter((phase) => status?.includes(phase.toLowerCase()) ?? true);
  if (phases.length === 0) return live;
  const byPhase = status ? [{ key: LABEL.phase, operator: "In", values: phases }] : [];
  const query = {
    selector: { matchExpressions: [...requirementsOf(selector), ...byPhase] },
    createdAfter: since === undefined ? undefined : now - since,
    finishedBefore: older === undefined ? undefined : now - older,
  };
  const archived = await service.listArchived(query, MAX_ARCHIVED).catch((error: unknown) => {
    FEEDBACK.report({ severity: "warning", message: `only live runs are listed: ${messageOf(error)}` });
    return [];
  });
  if (archived.length === 0) return live;
  if (archived.length === MAX_ARCHIVED) {
    const message = `of the archive, only the newest ${MAX_ARCHIVED} runs that match are listed. --older reaches further back.`;
    FEEDBACK.report({ severity: "notice", message });
  }
  const uids = new Set(live.map(({ uid }) => uid));
  return [...live, ...archived.filter(({ uid }) => !uids.has(uid))].sort((a, b) =>
    b.createdAt.localeCompare(a.createdAt),
  );
}

export async function list(options: ListOptions): Promise<number> {
  const service = new RunService(await readerOf(options), FEEDBACK);
  const [{ home, description }, live] = [await service.place(), await service.list()];
  const now = Date.now();
  const all = await withArchived(service, live, options, now);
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
