// The commands that change runs.
import type { Command } from "commander";
import {
  archiveFlag,
  collect,
  examples,
  lazily,
  outputFlag,
  type Perform,
  readAge,
  readCount,
  readNonEmpty,
  runtimeFlag,
  withClusterFlags,
  withParameterFlags,
} from "./flags.ts";

const SELECTOR = "--node-field-selector <selector>";

const changing = (): Promise<typeof import("../commands/change.ts")> => import("../commands/change.ts");
const repeating = (): Promise<typeof import("../commands/start.ts")> => import("../commands/start.ts");

/** Comes last, since the flags that follow it would be shown as cluster options. */
function withTargets(command: Command, argument: string, ...uses: string[]): Command {
  return withClusterFlags(command)
    .option("-y, --yes", "act on @latest without asking")
    .argument(argument, "on this machine, or with a cluster option there; @latest names the newest run")
    .addHelpText("after", examples(...uses.map((use) => `${command.name()} ${use}`)));
}

export function declareChanges(program: Command, perform: Perform): void {
  declareEndings(program, perform);
  declareSuspension(program, perform);
  declareRepeats(program, perform);
}

function declareEndings(program: Command, perform: Perform): void {
  const stop = program
    .command("stop")
    .description("stop runs, and let their exit handlers run")
    .option(SELECTOR, "only fail the suspended steps that match, such as displayName=approve", readNonEmpty)
    .option("--message <text>", "why those steps failed", readNonEmpty);
  withTargets(stop, "<name...>", "@latest", "build-x7k2p -n ci").action(
    lazily(perform, async () => (await changing()).stopRuns),
  );

  const terminate = program.command("terminate").description("stop runs at once, without their exit handlers");
  withTargets(terminate, "<name...>", "@latest", "build-x7k2p -n ci").action(
    lazily(perform, async () => (await changing()).terminateRuns),
  );
}

export function declareDelete(program: Command, perform: Perform): void {
  const remove = program
    .command("delete")
    .description("delete runs, with everything that they retain")
    .option("--older <age>", "delete the runs that ended longer ago than this, such as 7d", readAge)
    .option("-f, --file <file>", "the Secrets that a local run's teardowns or artifactGC need (repeatable)", collect)
    .option("--force", "delete a local run even if that leaves containers, artifacts or teardowns behind");
  withTargets(remove, "[name...]", "@latest", "--older 7d -n ci").action(
    lazily(perform, async () => (await changing()).deleteRuns),
  );
}

export function declareAbandon(program: Command, perform: Perform): void {
  const abandon = program
    .command("abandon")
    .description("give up a cleanup that is blocked, and leave the thing behind");
  withTargets(abandon, "<run>", "@latest", "etl-x7k2p make-database -n ci", "etl-x7k2p Pod/etl-x7k2p-load-4021 -n ci")
    .argument("[owed...]", "a step, or KIND/NAME as in `get --resources` (default: all that is blocked)")
    .action(lazily(perform, async () => (await changing()).abandon));
}

function declareSuspension(program: Command, perform: Perform): void {
  const suspend = program.command("suspend").description("let runs start no more steps until they are resumed");
  withTargets(suspend, "<name...>", "@latest").action(lazily(perform, async () => (await changing()).suspendRuns));

  const resume = program
    .command("resume")
    .description("resume suspended runs, and their suspended steps")
    .option(SELECTOR, "resume only the steps that match, such as displayName=approve", readNonEmpty);
  withParameterFlags(resume, "an output of the suspended steps");
  const approval = "release --node-field-selector displayName=approve -p verdict=yes";
  withTargets(resume, "<name...>", "@latest", approval).action(
    lazily(perform, async () => (await changing()).resumeRuns),
  );
}

function withRepeatFlags(command: Command): Command {
  return withParameterFlags(command)
    .addOption(outputFlag("the Workflow"))
    .option("-w, --wait", "wait until the run has ended, and exit with its outcome; a local run always does")
    .option("--watch", "show its steps as they go; implies --wait")
    .option("--log", "print the steps' output; implies --wait")
    .optionsGroup("Local options:")
    .option("-f, --file <file>", "the run's Secrets, which are never kept, or new ConfigMaps (repeatable)", collect)
    .addOption(runtimeFlag("where steps run (default: as before)"))
    .option("--max-pods <count>", "how many steps may run at once (default: as before)", readCount);
}

function declareRepeats(program: Command, perform: Perform): void {
  const retry = program
    .command("retry")
    .description("continue a failed or interrupted run, keeping the steps that succeeded")
    .option("--restart-successful", "also run again the steps that --node-field-selector chooses, and all after them")
    .option(SELECTOR, "those steps, such as templateName=build", readNonEmpty);
  const restart = "release --restart-successful --node-field-selector displayName=build";
  withTargets(withRepeatFlags(retry), "<name>", "@latest -p region=eu", restart).action(
    lazily(perform, async () => (await repeating()).retry),
  );

  const resubmit = program.command("resubmit").description("start a new run like an earlier one");
  withTargets(
    withRepeatFlags(resubmit).addOption(archiveFlag()),
    "<name>",
    "@latest",
    "build-x7k2p -n ci -p branch=main --log",
  ).action(lazily(perform, async () => (await repeating()).resubmit));
}
