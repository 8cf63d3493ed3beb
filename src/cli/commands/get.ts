// `get` and `why`.
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { cleanupMessageOf, cleanupOf, parametersOf } from "../../model/run/summary.ts";
import { type Place, RunService } from "../../service/run-service.ts";
import { spanOf } from "../../util/words.ts";
import { abandonCommand, describeEntries, entriesByState } from "../../views/ledger.ts";
import { linksOf } from "../../views/links.ts";
import { describeValue } from "../../views/outcome.ts";
import { EXIT } from "../exit.ts";
import { readerOf, type GetOptions, type ShowOptions } from "../options.ts";
import { cell, printSection } from "../terminal/cells.ts";
import { printExplanation } from "../terminal/explanation.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject, printRun } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { drawTree } from "../tree/draw.ts";
import { printResources } from "./resources.ts";

function printWayOut({ commands }: Place, run: StoredRun): void {
  const command = abandonCommand(run, entriesByState(run).blocked, commands.wakeless);
  if (command === undefined) return;
  stdout.line("\nWhat is blocked is tried again. Mend the cause, or give it up and leave it behind:", "dim");
  stdout.line(`  ${command}`);
}

function printFacts(place: Place, run: StoredRun, now: number): void {
  const { metadata, status = {} } = run;
  const said = (text: string | undefined): string[] => (text ? [cell(text).text] : []);
  const cleanup = cleanupOf(run);
  printSection(stdout, "Created", [
    `${metadata.creationTimestamp}, ${spanOf(metadata.creationTimestamp, undefined, now)} ago`,
  ]);
  printSection(stdout, "Place", place.namespace === undefined ? [] : [place.description]);
  printSection(stdout, "Message", status.endReason === "ChildFailed" ? [] : said(status.message));
  printSection(stdout, "Inputs", parametersOf(run).map(describeValue));
  printSection(stdout, "Outputs", (status.outputs?.parameters ?? []).map(describeValue));
  // Not shortened, since it is there to be opened.
  printSection(
    stdout,
    "Links",
    linksOf(run).map(({ name, value }) => `${name}: ${value}`),
  );
  const { owed, blocked, abandoned } = entriesByState(run);
  // A run that is going owes each pod that it uses, which is no news.
  const due = isFinal(status.phase) ? owed : owed.filter(({ kind }) => kind === "Teardown");
  // Until it is over, the condition only sums up what follows.
  const summary = due.length + blocked.length > 0 ? undefined : cleanupMessageOf(run);
  printSection(stdout, "Cleanup", said(summary), cleanup === "blocked" ? "red" : undefined);
  printSection(stdout, "Blocked", describeEntries(blocked, now), "red");
  printSection(stdout, "Owed", describeEntries(due, now));
  printSection(stdout, "Abandoned", describeEntries(abandoned, now), "yellow");
  printWayOut(place, run);
  if (status.phase === "Succeeded" && cleanup === "done") return;
  stdout.line(`\nTo see ${isFinal(status.phase) ? "why" : "what it waits for"}:`, "dim");
  stdout.line(`  ${place.commands.wakeless(run, "why")}`);
}

export async function get(reference: string, options: GetOptions): Promise<number> {
  const service = new RunService(await readerOf(options), FEEDBACK);
  const run = await service.find(reference);
  const { output, all: showsAll = false } = options;
  const now = Date.now();
  if (options.resources) {
    const resources = await service.resources(run);
    if (output) printObject(resources, output);
    else if (resources.length === 0) stderr.line(`${run.metadata.name} has made nothing.`);
    else {
      printResources(resources, showsAll, now);
      printWayOut(await service.place(), run);
    }
  } else if (output) printRun(run, output);
  else {
    stdout.write(`${drawTree(stdout, run, now, { showsAll }).join("\n")}\n\n`);
    printFacts(await service.place(), run, now);
  }
  return EXIT.success;
}

export async function why(reference: string, step: string | undefined, options: ShowOptions): Promise<number> {
  const service = new RunService(await readerOf(options), FEEDBACK);
  const explanation = await service.why(await service.find(reference), { step });
  if (options.output) printObject(explanation, options.output);
  else printExplanation(stdout, explanation);
  return EXIT.success;
}
