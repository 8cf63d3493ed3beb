// The commands that set up and run the controller.
import { type Command, Option } from "commander";
import { UsageError } from "../errors.ts";
import { withClusterFlags } from "../flags.ts";
import type { ControllerOptions, InstallOptions } from "../options.ts";
import { examples, type Perform } from "./shared.ts";

export function declareOperating(program: Command, perform: Perform): void {
  declareInstall(program, perform);
  declareController(program, perform);
}

function declareInstall(program: Command, perform: Perform): void {
  const command = program
    .command("install")
    .description("install the custom resource definitions on a cluster")
    .option("--crds-only", "install the definitions and nothing else (required)")
    .option("--korifi", "also install what Korifi's tasks need; implies --crds-only")
    .option("--dry-run", "print the definitions, and change nothing");
  withClusterFlags(command)
    .addHelpText("after", examples("install --crds-only --context staging"))
    .action((options: Partial<InstallOptions>) =>
      perform(async () => {
        if (!options.crdsOnly && !options.korifi) {
          throw new UsageError(
            "install cannot deploy the controller in this version. " +
              "Use `wakeless install --crds-only`, then start `wakeless controller` yourself.",
          );
        }
        return (await import("../commands/install.ts")).install({ ...options, crdsOnly: true });
      }),
    );
}

function declareController(program: Command, perform: Perform): void {
  const command = program
    .command("controller")
    .description("run the controller that drives a cluster's workflows")
    .option("--config <file>", "the controller's configuration, in YAML")
    .option("--korifi", "also run Korifi's TaskWorkloads, in place of its own task runner")
    .addOption(
      new Option("--leader-elect [boolean]", "must be false: run one controller for each instance ID")
        .choices(["true", "false"])
        .preset("true"),
    );
  withClusterFlags(command, "serve only this namespace (default: all)")
    .addHelpText("after", examples("controller", "controller -n ci --config controller.yaml"))
    .action((options: ControllerOptions & { leaderElect?: string }) =>
      perform(async () => {
        if (options.leaderElect === "true") {
          throw new UsageError("--leader-elect=true is not supported. Run one controller, with --leader-elect=false.");
        }
        return (await import("../commands/controller.ts")).controller(options);
      }),
    );
}
