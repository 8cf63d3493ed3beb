import { stringify } from "yaml";
import type { OutputFormat } from "./options.ts";
import { stdout } from "./terminal.ts";

export { printDiagnostic } from "./remarks.ts";

/** Prints an object for a program to read. Nothing else may go to standard output beside it. */
export function printObject(object: unknown, format: OutputFormat): void {
  if (format === "json") stdout.write(`${JSON.stringify(object, undefined, 2)}\n`);
  // kubectl reads YAML 1.1, in which a string such as "yes" needs its quotes.
  else stdout.write(stringify(object, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 }));
}
