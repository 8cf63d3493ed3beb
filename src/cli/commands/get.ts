import { onlyBlamesChild } from "../../model/run/messages.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { cleanupMessageOf, cleanupOf, parametersOf } from "../../model/run/summary.ts";
import { spanOf } from "../../util/words.ts";
import type { RunReader } from "../../views/run-reader.ts";
import { EXIT } from "../exit.ts";
import type { GetOptions } from "../options.ts";
import { describeValue } from "../progress/values.ts";
import { findRun } from "../reading/find.ts";
import { openReader } from "../reading/open-source.ts";
import { cell, printSection } from "../terminal/cells.ts";
import { printObject } from "../terminal/print-object.ts";
import { stdout } from "../terminal/terminal.ts";
import { drawTree } from "../tree/draw.ts";

function printFacts(source: RunReader, run: StoredRun, now: number): void {
  const { metadata, status = {} } = run;
  const said = (text: string | undefined): string[] => (text ? [cell(text).text] : []);
  const cleanup = cleanupOf(run);
  printSection(stdout, "Created", [
    `${metadata.creationTimestamp}, ${spanOf(metadata.creationTimestamp, undefined, now)} ago`,
  ]);
  printSection(stdout, "Place", source.namespace === undefined ? [] : [source.description]);
  printSection(stdout, "Message", onlyBlamesChild(status.message) ? [] : said(status.message));
  printSection(stdout, "Inputs", parametersOf(run).map(describeValue));
  printSection(stdout, "Outputs", (status.outputs?.parameters ?? []).map(describeValue));
  printSection(stdout, "Cleanup", said(cleanupMessageOf(run)), cleanup === "blocked" ? "red" : undefined);
  if (status.phase === "Succeeded" && cleanup === "done") return;
  stdout.line(`\nTo see ${isFinal(status.phase) ? "why" : "what it waits for"}:`, "dim");
  stdout.line(`  ${source.commandFor(run, "why")}`);
}

export async function get(reference: string, options: GetOptions): Promise<number> {
  const source = await openReader(options);
  const { run } = await findRun(source, reference);
  if (options.output) {
    printObject(run, options.output);
    return EXIT.success;
  }
  const now = Date.now();
  stdout.write(`${drawTree(stdout, run, now, { showsAll: options.all }).join("\n")}\n\n`);
  printFacts(source, run, now);
  return EXIT.success;
}
