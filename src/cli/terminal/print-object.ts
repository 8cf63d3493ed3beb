import { toYaml } from "../../model/manifest/yaml/write.ts";
import { toArgoRun } from "../../model/record/argo-status.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { OutputFormat } from "../options.ts";
import { stdout } from "./terminal.ts";

/** JSON leaves these as they are, though a terminal obeys them. */
const UNESCAPED_CONTROL = /[\u007f-\u009f]/g;

/** Prints an object for a program to read. Nothing else may go to standard output beside it. */
export function printObject(object: unknown, format: OutputFormat): void {
  const text = format === "json" ? `${JSON.stringify(object, undefined, 2)}\n` : toYaml(object);
  stdout.write(text.replace(UNESCAPED_CONTROL, (character) => `\\u00${character.charCodeAt(0).toString(16)}`));
}

/** In Argo's shape, which is what scripts read, but with the record's exact times. */
export function printRun(run: StoredRun, format: OutputFormat): void {
  printObject(toArgoRun(run, { milliseconds: true }), format);
}
