// How the command is split into files. Compiling is most of a short command's time, so each loads only its own code.
// Every file costs too, so for those that must start fastest the files are few.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { CodeSplittingGroup } from "rolldown";

/** Throws for a module that has moved. */
function modules(...paths: string[]): string[] {
  return paths.map((path) => realpathSync(join(import.meta.dirname, "../../src", path)));
}

const MAIN = modules("cli/main.ts");
const RUN = modules(
  "cli/commands/start.ts",
  "service/starting.ts",
  "backends/local/backend.ts",
  "backends/local/attach.ts",
  "backends/local/runtimes/host/host.ts",
);
const TRANSFERS = modules("executor/transfers/fetch.ts", "executor/transfers/save.ts");
const TASKS = modules("executor/tasks/in-pod.ts");

/** One file for the modules that each of these programs imports, directly or not. */
function commonTo(name: string, ...programs: string[][]): CodeSplittingGroup {
  return {
    debugName: name,
    name(id, context) {
      const importers = new Set([id]);
      for (const each of importers)
        for (const next of context.getModuleInfo(each)?.importers ?? []) importers.add(next);
      return programs.every((roots) => roots.some((root) => importers.has(root))) ? name : null;
    },
  };
}

/** A module goes into the first that takes it. The bundler splits up the rest. */
export const CHUNKS = [
  commonTo("main", MAIN),
  // An executor's container needs none of the engine.
  commonTo("shared-with-transfers", RUN, TRANSFERS),
  commonTo("shared-with-tasks", RUN, TASKS),
  commonTo("run", RUN),
];
