import { existsSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../../src/util/errors.ts";
import { parseArgoResults } from "./argo-results.ts";
import {
  parseIndex,
  PLACE_NAMES,
  type PlaceName,
  type Row,
  type Selection,
  selectRows,
  withArgoResults,
} from "./rows.ts";

export const USAGE_STATUS = 2;
/** A row mostly waits, for a pod to start or a step to wake. */
const ROWS_PER_CORE = 3;

interface Flags extends Selection {
  readonly on: PlaceName[];
  readonly jobs: number;
  readonly timeout: number;
}

export interface Options extends Flags {
  readonly folder: string;
  readonly everyRow: Row[];
  /** Those to run. */
  readonly rows: Row[];
}

/** Exits with a message on bad usage, before any cluster is started. */
export function readOptions(): Options {
  const command: Command = new Command("npm run conformance --")
    .description(
      "Lints and runs a folder of example manifests, and checks them against its index.tsv, against Argo's results, and across places.",
    )
    .argument("<folder>")
    .option("--on <places>", `comma-separated: ${PLACE_NAMES.join(", ")}; with none, it only lints`, parsePlaces, [])
    .option("--core", "only the rows marked core")
    .option("--quick", "leave out the rows marked SLOW")
    .option("--only <pattern>", "only the paths that match this regular expression", parsePattern)
    .option(
      "--jobs <count>",
      "rows at a time, not counting slow ones",
      parseCount,
      ROWS_PER_CORE * availableParallelism(),
    )
    .option("--timeout <seconds>", "for each run, on top of twice its SLOW time", parseCount, 300)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : USAGE_STATUS))
    .parse();
  const flags = command.opts<Flags>();
  // npm runs scripts from the project's root, and says here where the user was.
  const folder = resolve(process.env.INIT_CWD ?? "", ...command.args);
  const read = <T>(file: string, parse: (text: string) => T): T => {
    try {
      return parse(readFileSync(file, "utf8"));
    } catch (error) {
      command.error(`error: cannot read ${file}: ${messageOf(error)}`);
    }
  };
  const [index, results] = [join(folder, "index.tsv"), join(folder, "argo-results.jsonl")];
  const everyRow = withArgoResults(read(index, parseIndex), existsSync(results) ? read(results, parseArgoResults) : []);
  const rows = selectRows(everyRow, flags);
  if (rows.length === 0) command.error(`error: no row of ${index} is selected`);
  return { ...flags, folder, everyRow, rows };
}

function parsePlaces(text: string): PlaceName[] {
  return [...new Set(text.split(","))].map((name) => {
    const place = PLACE_NAMES.find((known) => known === name);
    if (!place) throw new InvalidArgumentError(`"${name}" is not one of ${PLACE_NAMES.join(", ")}.`);
    return place;
  });
}

function parsePattern(text: string): RegExp {
  try {
    return new RegExp(text);
  } catch (error) {
    throw new InvalidArgumentError(String(error));
  }
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 999999.");
  return Number(text);
}
