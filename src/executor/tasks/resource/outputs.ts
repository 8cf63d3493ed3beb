// A resource template's output parameters.
import { fromPlain, parseJson } from "../../../expression/json.ts";
import { toText } from "../../../expression/value.ts";
import type { ExecutorTaskOf } from "../../../model/children/executor-task.ts";
import { parseJsonPath } from "../../../model/manifest/resource/json-path.ts";
import { messageOf } from "../../../util/errors.ts";
import type { LiveObject } from "./objects.ts";

type Outputs = ExecutorTaskOf<"resource">["outputs"];

/** Several objects are read as a `List`, and so is whatever a selector matched. */
export async function outputFiles(
  outputs: Outputs,
  objects: readonly LiveObject[],
  isList: boolean,
): Promise<Record<string, string>> {
  const items = objects.map(({ metadata: { managedFields: _managedFields, ...metadata }, ...rest }) => ({
    ...rest,
    metadata,
  }));
  const subject = isList || items.length > 1 ? { apiVersion: "v1", kind: "List", items } : items[0];
  const files: Record<string, string> = {};
  if (!subject) return files;
  for (const { path, jsonPath = "", jqFilter } of outputs) {
    files[path] = jqFilter ? await filter(subject, jqFilter) : parseJsonPath(jsonPath)(fromPlain(subject));
  }
  return files;
}

/** Throws if a query cannot be understood. */
export async function checkOutputs(outputs: Outputs): Promise<void> {
  for (const { jsonPath = "", jqFilter } of outputs) {
    // jq compiles all of a filter, also a branch that it never takes.
    if (jqFilter) await filter({}, jqFilter, `if false then (${jqFilter}\n) else empty end`);
    else parseJsonPath(jsonPath);
  }
}

/** One line for each result: a string bare, and anything else as JSON. */
async function filter(subject: object, jqFilter: string, program = jqFilter): Promise<string> {
  const { raw } = (await import("jq-wasm")).default;
  // The library leaves jq's exit status in that of the process.
  const { exitCode } = process;
  try {
    // Collected into one array, the results cannot be mistaken for an error message, nor the filter for an option.
    const output = await raw(subject, `[${program}\n]`, ["-c"]);
    if (!output.startsWith("[")) throw new Error(output);
    return [parseJson(output)].flat().map(toText).join("\n").trim();
  } catch (cause) {
    throw new Error(`jqFilter '${jqFilter}': ${messageOf(cause).split("\n")[0]}`, { cause });
  } finally {
    process.exitCode = exitCode;
  }
}
