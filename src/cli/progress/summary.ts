// How `run` closes: the outcome, the outputs, and where each thing that the run created now stands.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { holdsJob } from "../../model/manifest/workloads/job.ts";
import type { LedgerEntry } from "../../model/run/ledger.ts";
import { isFailure, isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { localCommand } from "../../service/local.ts";
import type { AttachedRun, RunOutcome } from "../../service/run-service.ts";
import { messageOf } from "../../util/errors.ts";
import { groupBy } from "../../util/lists.ts";
import { listSome } from "../../util/words.ts";
import { abandonCommand, countByKind, describeEntries, entriesByState } from "../../views/ledger.ts";
import { describeFailures, describeKeptLogs, describeValue } from "../../views/outcome.ts";
import { printSection } from "../terminal/cells.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { LOOKS } from "../tree/draw.ts";
import { durationSuffix } from "./narration.ts";

type Entries = ReturnType<typeof entriesByState>;

function describeRetained(retained: readonly LedgerEntry[], folders: AttachedRun["paths"]): string[] {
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

function printSettled(out: Terminal, { gone, abandoned }: Entries, things: string): void {
  const teardowns = gone.filter(({ kind }) => kind === "Teardown");
  printSection(out, "Torn down", teardowns.length > 0 ? [listSome(teardowns, ({ name }) => name, ", ")] : []);
  printSection(out, "Removed", things ? [things] : []);
  printSection(out, "Abandoned", describeEntries(abandoned, Date.now()), "yellow");
}

function printCleanup(out: Terminal, entries: Entries, { fate }: RunOutcome, folders: AttachedRun["paths"]): void {
  const { gone, retained, blocked, owed } = entries;
  printSettled(out, entries, countByKind(gone.filter(({ kind }) => kind !== "Teardown")));
  // An unfinished cleanup has not yet come to everything.
  const none = fate.kind === "kept" ? ["nothing"] : [];
  printSection(out, "Retained", retained.length > 0 ? describeRetained(retained, folders) : none);
  printSection(out, "Owed", describeEntries(owed, Date.now()));
  printSection(out, "Blocked", describeEntries(blocked, Date.now()), "red");
}

/** The command that acts on exactly this run, also after another has taken its name. */
function followUp(
  verb: string,
  id: string,
  { metadata: { name, generateName } }: StoredRun,
  ...rest: string[]
): string {
  const isGenerated = typeof generateName === "string" && name !== generateName && name.startsWith(generateName);
  return `  ${localCommand(verb, isGenerated ? name : id, ...rest)}`;
}

export function printSummary(out: Terminal, outcome: RunOutcome, { id, workflow, paths }: AttachedRun): void {
  const { run, fate } = outcome;
  const entries = entriesByState(run);
  out.line("");
  printHeadline(out, outcome);
  printSection(out, "Failed", describeFailures(run, workflow.spec.entrypoint ?? run.metadata.name));
  printSection(out, "Outputs", (run.status?.outputs?.parameters ?? []).map(describeValue));

  if (fate.kind === "deleted") {
    const { gone, retained, owed } = entries;
    const things = countByKind([...gone, ...retained, ...owed].filter(({ kind }) => kind !== "Teardown"));
    printSettled(out, entries, things ? `${things}, and the run itself` : "the run itself");
    return;
  }
  printCleanup(out, entries, outcome, paths);
  printSection(out, "Logs", describeKeptLogs(run, paths.journal));
  if (fate.kind === "unfinished") {
    const cause = fate.cause === undefined ? "" : ` (${messageOf(fate.cause)})`;
    out.line(`\nCleanup is not finished${cause}. The next wakeless command carries on with it, such as:`, "yellow");
    out.line(followUp("terminate", id, run));
    const abandon = abandonCommand(run, entries.blocked, (_, verb, ...rest) => followUp(verb, id, run, ...rest));
    if (abandon === undefined) return;
    out.line("To give up what is blocked, and leave it behind:", "dim");
    out.line(abandon);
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
