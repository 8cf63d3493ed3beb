// What ran, and in which order, by the steps' own account: each appends to one shared file, and the workflow's exit
// handler adds "exit <status>" and hands the file back as an output.
import { join } from "node:path";
import { temporaryFolder } from "../support/cli.ts";
import { claim, parameters, shell, workflow } from "../support/workflows.ts";
import { outputsOf } from "./graph.ts";
import type { Place } from "./place.ts";

/** A step or task that notes `text` (by default its name) and then runs `after`. */
export function noting(name: string, { text = name, after = "true", ...fields }: Record<string, unknown> = {}) {
  return { name, template: "note", arguments: parameters({ text, after }), ...fields };
}

/** For `after`: adds a line. */
export function note(text: string) {
  return `echo "${text}" >> "$JOURNAL"`;
}

/** For `after`: blocks until that many lines match. Steps that wait for each other prove that they overlap. */
export function until(pattern: string, count = 1) {
  return `until [ "$(grep -c '${pattern}' "$JOURNAL")" -ge ${count} ]; do sleep 0.1; done`;
}

export async function runJournaled(place: Place, templates: Parameters<typeof workflow>[0], spec = {}) {
  const path = place.isolated ? "/journal/lines" : join(temporaryFolder(), "lines");
  const container = {
    env: [{ name: "JOURNAL", value: path }],
    ...(place.isolated && { volumeMounts: [{ name: "journal", mountPath: "/journal" }] }),
  };
  const noteTemplate = shell("note", `${note("{{inputs.parameters.text}}")}; {{inputs.parameters.after}}`, {
    container,
    inputs: { parameters: [{ name: "text" }, { name: "after", default: "true" }] },
  });
  const readTemplate = shell("read-journal", note("exit {{workflow.status}}"), {
    container,
    outputs: { parameters: [{ name: "lines", valueFrom: { path } }] },
  });
  const volumes = place.isolated ? { volumeClaimTemplates: [claim("journal")] } : {};
  const run = await place.run(
    workflow([...templates, noteTemplate, readTemplate], { onExit: "read-journal", ...volumes, ...spec }),
  );
  const journal: string[] = outputsOf(run, `${run.metadata.name}.onExit`).lines?.split("\n") ?? [];
  return { run, journal };
}

/** The most steps that were ever between their "start" and "end" lines. */
export function greatestOverlap(journal: readonly string[]) {
  const changes = journal.map((line) => Number(line.startsWith("start")) - Number(line.startsWith("end")));
  let running = 0;
  return Math.max(...changes.map((change) => (running += change)));
}
