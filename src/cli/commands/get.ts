// `get` and `why`.
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { cleanupMessageOf, cleanupOf, parametersOf } from "../../model/run/summary.ts";
import { type Place, RunService } from "../../service/run-service.ts";
import { spanOf } from "../../util/words.ts";
import { describeValue } from "../../views/outcome.ts";
import { EXIT } from "../exit.ts";
import { callerOf, type GetOptions, type ShowOptions } from "../options.ts";
import { cell, printSection } from "../terminal/cells.ts";
import { printExplanation } from "../terminal/explanation.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject, printRun } from "../terminal/print-object.ts";
import { stdout } from "../terminal/terminal.ts";
import { drawTree } from "../tree/draw.ts";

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
  printSection(stdout, "Cleanup", said(cleanupMessageOf(run)), cleanup === "blocked" ? "red" : undefined);
  if (status.phase === "Succeeded" && cleanup === "done") return;
  stdout.line(`\nTo see ${isFinal(status.phase) ? "why" : "what it waits for"}:`, "dim");
  stdout.line(`  ${place.commands.wakeless(run, "why")}`);
}

export async function get(reference: string, options: GetOptions): Promise<number> {
  const service = new RunService(callerOf(options), FEEDBACK);
  const run = await service.find(reference);
  if (options.output) {
    printRun(run, options.output);
    return EXIT.success;
  }
  const now = Date.now();
  stdout.write(`${drawTree(stdout, run, now, { showsAll: options.all }).join("\n")}\n\n`);
  printFacts(await service.place(), run, now);
  return EXIT.success;
}

export async function why(reference: string, step: string | undefined, options: ShowOptions): Promise<number> {
  const service = new RunService(callerOf(options), FEEDBACK);
  const explanation = await service.why(await service.find(reference), { step });
  if (options.output) printObject(explanation, options.output);
  else printExplanation(stdout, explanation);
  return EXIT.success;
}
