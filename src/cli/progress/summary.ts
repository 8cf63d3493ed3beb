// How `run` closes: the outcome, the outputs, and where each thing that the run created now stands.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { holdsJob } from "../../model/manifest/workloads/job.ts";
import { NOUNS, type ReportEntry, type ReportKind } from "../../model/run/cleanup-report.ts";
import { isFailure, isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { localCommand } from "../../service/local.ts";
import type { AttachedRun, RunOutcome } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { groupBy } from "../../util/lists.ts";
import { counted, firstFew } from "../../util/words.ts";
import { describeFailures, describeKeptLogs, describeValue } from "../../views/outcome.ts";
import { printSection } from "../terminal/cells.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";
import { durationSuffix } from "./narration.ts";

const MAX_BLOCKED_SHOWN = 10;

function countByKind(entries: readonly { kind: ReportKind }[]): string {
  return [...groupBy(entries, ({ kind }) => kind)].map(([kind, all]) => counted(all.length, NOUNS[kind])).join(", ");
}

function describeRetained(retained: readonly ReportEntry[], folders: AttachedRun["paths"]): string[] {
  const others = retained.filter(({ kind }) => kind !== "PersistentVolumeClaim");
  const pods = retained.filter(({ kind }) => kind === "Pod");
  const claims = retained.filter(({ kind }) => kind === "PersistentVolumeClaim");
  const logs = pods.map(({ name }) => folders.logsOf(name)).find((folder) => existsSync(folder));
  return [
    ...[...groupBy(others, ({ reason }) => reason)].map(([reason, all]) => `${countByKind(all)}: ${reason}`),
    ...(logs ? [`  logs in ${dirname(logs)}`] : []),
    ...claims.flatMap(({ name, reason }) => [
      `claim ${name}: ${reason}`,
      ...(existsSync(folders.claim(name)) ? [`  files in ${folders.claim(name)}`] : []),
    ]),
  ];
}

function describeBlocked(blocked: readonly ReportEntry[]): string[] {
  return firstFew(blocked, ({ kind, name, reason }) => `${NOUNS[kind]} ${name}: ${reason}`, MAX_BLOCKED_SHOWN);
}

function printHeadline(out: Terminal, { run, fate }: RunOutcome): void {
  const { status = {}, metadata } = run;
  if (!isFinal(status.phase)) {
    out.line(`✗ Run ${metadata.name} was ${fate.kind === "deleted" ? "deleted" : "left"} before it ended`, "red");
    return;
  }
  const { mark, style } = LOOKS[status.phase];
  const head = `${mark} Run ${metadata.name} ${status.phase}${durationSuffix(status)}`;
  out.line(status.message && status.endReason !== "ChildFailed" ? `${head}: ${status.message}` : head, style);
}

function printCleanup(out: Terminal, { cleanup, fate }: RunOutcome, folders: AttachedRun["paths"]): void {
  const { removed, retained, blocked } = cleanup;
  printSection(out, "Removed", removed.length > 0 ? [countByKind(removed)] : []);
  // An unfinished cleanup has not yet come to everything.
  const none = fate.kind === "kept" ? ["nothing"] : [];
  printSection(out, "Retained", retained.length > 0 ? describeRetained(retained, folders) : none);
  printSection(out, "Blocked", describeBlocked(blocked), "red");
}

/** The command that acts on exactly this run, also after another has taken its name. */
function followUp(verb: string, id: string, { metadata: { name, generateName } }: StoredRun): string {
  const isGenerated = typeof generateName === "string" && name !== generateName && name.startsWith(generateName);
  return `  ${localCommand(verb, isGenerated ? name : id)}`;
}

export function printSummary(out: Terminal, outcome: RunOutcome, { id, workflow, paths }: AttachedRun): void {
  const { run, cleanup, fate } = outcome;
  out.line("");
  printHeadline(out, outcome);
  printSection(out, "Failed", describeFailures(run, workflow.spec.entrypoint ?? run.metadata.name));
  printSection(out, "Outputs", (run.status?.outputs?.parameters ?? []).map(describeValue));

  if (fate.kind === "deleted") {
    const things = countByKind([...cleanup.removed, ...cleanup.retained, ...cleanup.blocked]);
    printSection(out, "Removed", [things ? `${things}, and the run itself` : "the run itself"]);
    return;
  }
  printCleanup(out, outcome, paths);
  printSection(out, "Logs", describeKeptLogs(run, paths.journal));
  if (fate.kind === "unfinished") {
    const cause = fate.cause === undefined ? "" : ` (${messageOf(fate.cause)})`;
    out.line(`\nCleanup is not finished${cause}. The next wakeless command carries on with it, such as:`, "yellow");
    out.line(followUp("terminate", id, run));
  } else {
    const hasFailed = isFailure(run.status?.phase);
    out.line(hasFailed ? "\nTo see why it failed:" : "\nTo read its logs again:", "dim");
    out.line(followUp(hasFailed ? "why" : "logs", id, run));
    if (hasFailed && !holdsJob(run.metadata)) {
      out.line("To run again only what has not succeeded:", "dim");
      out.line(followUp("retry", id, run));
    }
    out.line(`${fate.expiry()}. To remove it now:`, "dim");
    out.line(followUp("delete", id, run));
  }
}
