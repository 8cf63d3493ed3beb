// The commands that change runs.
import type { Command } from "commander";
import type { RunChange } from "../../local/store/requests.ts";
import { readAge, withClusterFlags } from "../flags.ts";
import type { DeleteOptions } from "../options.ts";
import { examples, type Perform } from "./shared.ts";

const CHANGE_SUMMARIES: Record<RunChange, string> = {
  stop: "stop runs, and let their exit handlers run",
  terminate: "stop runs at once, without their exit handlers",
  delete: "delete runs, with everything that they retain",
};

export function declareChanges(program: Command, perform: Perform): void {
  for (const change of ["stop", "terminate", "delete"] as const) declareChange(program, perform, change);
}

function declareChange(program: Command, perform: Perform, change: RunChange): void {
  const command = program
    .command(change)
    .description(CHANGE_SUMMARIES[change])
    .argument(change === "delete" ? "[name...]" : "<name...>", "local runs, or with a cluster option runs there")
    .addHelpText("after", "\n@latest names the newest run.")
    .addHelpText("after", examples(`${change} @latest`, `${change} build-x7k2p -n ci`));
  if (change === "delete") {
    command.option("--older <age>", "delete the runs that ended longer ago than this, such as 7d", readAge);
  }
  withClusterFlags(command)
    .option("-y, --yes", "act on @latest without asking")
    .action((names: string[], options: DeleteOptions) =>
      perform(async () => (await import("../commands/change.ts")).changeRuns(change, names, options)),
    );
}
