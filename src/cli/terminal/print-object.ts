import { stringify } from "yaml";
import type { OutputFormat } from "../options.ts";
import { stdout } from "./terminal.ts";

/** Both formats leave these as they are, though a terminal obeys them. Both put them only within double quotes. */
const UNESCAPED_CONTROL = /[\u007f-\u009f]/g;

/** Prints an object for a program to read. Nothing else may go to standard output beside it. */
export function printObject(object: unknown, format: OutputFormat): void {
  // kubectl reads YAML 1.1, in which a string such as "yes" needs its quotes.
  const text =
    format === "json"
      ? `${JSON.stringify(object, undefined, 2)}\n`
      : stringify(object, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 });
  stdout.write(text.replace(UNESCAPED_CONTROL, (character) => `\\u00${character.charCodeAt(0).toString(16)}`));
}
