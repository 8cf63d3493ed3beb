// Templates that reach beyond this machine's steps, and what a local run must be given for them.
import { Part } from "../../backends/local/runtimes/compatibility/part.ts";
import { borrowedParts, callsIn } from "../../backends/local/runtimes/compatibility/references.ts";
import type { Problem } from "../../model/manifest/problem.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";

interface Means {
  readonly hasCluster: boolean;
  readonly pluginNames: readonly string[];
}

function lacksOf(template: Part, means: Means): Problem[] {
  if (!template.isSet) return [];
  const problems = callsIn(template).flatMap((call) => lacksOf(call.at("inline"), means));
  const refuse = (field: string, message: string): void =>
    void problems.push({ severity: "error", path: template.at(field).path, message });
  if (template.at("resource").isSet && !means.hasCluster) {
    refuse("resource", "in a local run a resource template needs --context, to name the cluster that it may touch");
  }
  for (const name of template.at("plugin").keys()) {
    if (means.pluginNames.includes(name)) continue;
    refuse("plugin", `no plugin "${name}" is registered: a program gives its plugins to the library's run()`);
  }
  return problems;
}

export function checkReach(written: WorkflowSpec, supplied: readonly unknown[], means: Means): Problem[] {
  const spec = new Part(written, ["spec"]);
  const templates = spec.at("templates").items();
  const borrowed = borrowedParts(spec, supplied).flatMap(({ part, owner, reference }) =>
    lacksOf(part, means).map((problem) => ({ ...problem, path: reference, message: `${owner}: ${problem.message}` })),
  );
  return [...templates.flatMap((template) => lacksOf(template, means)), ...borrowed];
}
