// Every command and flag. Each action imports its own module, so that a command loads only what it uses.
import { Command, Option } from "commander";
import packageJson from "../../package.json" with { type: "json" };
import type { RunChange } from "../local/store/requests.ts";
import { UsageError } from "./errors.ts";
import { collect, outputFlag, readAge, readCount, withClusterFlags, withWorkflowFlags } from "./flags.ts";
import type {
  ControllerOptions,
  DeleteOptions,
  InstallOptions,
  LintOptions,
  RunOptions,
  SubmitOptions,
} from "./options.ts";

/** Carries out a command whose flags have been read. The work resolves to the exit status. */
type Perform = (work: () => Promise<number>) => Promise<void>;

const FILES_HELP = "manifests, with exactly one Workflow among them; - is standard input";

const FOOTER = `
Exit status:
  0 success, 1 the run failed or lint found an error, 2 bad input or usage,
  3 could not do the job, 130 or 143 after a signal

Environment:
  WAKELESS_HOME     where local runs are kept
  WAKELESS_RETAIN   how long an ended local run is kept (default: 7d)
  WAKELESS_CONTEXT  the default for --context`;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  wakeless ${line}`).join("\n")}`;
}

function declareRun(program: Command, perform: Perform): void {
  withWorkflowFlags(program.command("run"))
    .summary("run a workflow, Job or task on this machine")
    .description(
      "Run a Workflow, a Job or a TaskWorkload on this machine and wait for it. " +
        "Further documents supply ConfigMaps, Secrets and claims. " +
        "Ctrl-C stops the run and lets its exit handler run; a second one terminates it.",
    )
    .argument("<file...>", FILES_HELP)
    .addOption(
      new Option("--runtime <name>", "where steps run; auto tries container, then sandbox")
        .choices(["auto", "container", "sandbox", "host"])
        .default("auto"),
    )
    .option("--max-pods <count>", "how many steps may run at once", readCount)
    .option("--disrupt <step[:times]>", "evict this step while it runs, once or that many times (repeatable)", collect)
    .addOption(outputFlag("the final Workflow"))
    .addHelpText(
      "after",
      examples("run build.yaml -p branch=main", "run build.yaml secrets.yaml --runtime sandbox", "run - -o json"),
    )
    .action((files: string[], options: RunOptions) =>
      perform(async () => (await import("./commands/run.ts")).run(files, options)),
    );
}

function declareLint(program: Command, perform: Perform): void {
  program
    .command("lint")
    .summary("check manifests without running them")
    .description("Check manifests offline, with the validation that a run gets.")
    .argument("<path...>", "files, or folders to search for .yaml, .yml and .json files; - is standard input")
    .addOption(outputFlag("the findings"))
    .addHelpText("after", examples("lint build.yaml", "lint workflows/ -o json"))
    .action((paths: string[], options: LintOptions) =>
      perform(async () => (await import("./commands/lint.ts")).lint(paths, options)),
    );
}

function declareSubmit(program: Command, perform: Perform): void {
  const command = withWorkflowFlags(program.command("submit"))
    .description("create a workflow on a cluster")
    .argument("<file...>", FILES_HELP)
    .option("-w, --wait", "wait until the run has ended, and exit with its outcome")
    .option("--log", "print the steps' output; implies --wait")
    .addOption(new Option("--dry-run", "check and print the workflow, and create nothing").conflicts(["wait", "log"]))
    .addOption(outputFlag("the Workflow"));
  withClusterFlags(command)
    .addHelpText("after", examples("submit build.yaml -n ci --log", "submit build.yaml -p branch=main --dry-run"))
    .action((files: string[], options: SubmitOptions) =>
      perform(async () => (await import("./commands/submit.ts")).submit(files, options)),
    );
}

const CHANGE_SUMMARIES: Record<RunChange, string> = {
  stop: "stop runs, and let their exit handlers run",
  terminate: "stop runs at once, without their exit handlers",
  delete: "delete runs, with everything that they retain",
};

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
      perform(async () => (await import("./commands/change.ts")).changeRuns(change, names, options)),
    );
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
        return (await import("./commands/install.ts")).install({ ...options, crdsOnly: true });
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
        return (await import("./commands/controller.ts")).controller(options);
      }),
    );
}

export function createProgram(perform: Perform): Command {
  const program = new Command("wakeless")
    .description("Runs Argo Workflows manifests on this machine or on Kubernetes, and leaves nothing behind.")
    .version(packageJson.version, "-v, --version", "print the version")
    .addHelpText("after", FOOTER)
    .exitOverride();

  program.commandsGroup("Start here:").helpCommand("help [command]", "show a command's flags and examples");
  declareRun(program, perform);
  declareLint(program, perform);
  program.commandsGroup("Change runs:");
  for (const change of ["stop", "terminate", "delete"] as const) declareChange(program, perform, change);
  program.commandsGroup("On a cluster:");
  declareSubmit(program, perform);
  declareInstall(program, perform);
  declareController(program, perform);
  return program;
}
