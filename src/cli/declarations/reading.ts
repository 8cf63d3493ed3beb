// The commands that read runs.
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  archiveFlag,
  examples,
  lazily,
  outputFlag,
  type Perform,
  readAge,
  readCount,
  readLabelSelector,
  readNonEmpty,
  withClusterFlags,
} from "./flags.ts";

const STATUSES = ["pending", "running", "suspended", "succeeded", "failed", "error", "blocked"];
const RUN_HELP = "on this machine, or with a cluster option there; @latest names the newest run";
const STEP_HELP = "a step's name or path, a loop's item as name(2), a template, a node ID or a pod";

function readStatuses(text: string, earlier: readonly string[] = []): string[] {
  const statuses = text.toLowerCase().split(",");
  if (statuses.every((status) => STATUSES.includes(status))) return [...earlier, ...statuses];
  throw new InvalidArgumentError(`Choose from ${STATUSES.join(", ")}.`);
}

function readAttempt(text: string): number | "last" {
  if (text === "last") return text;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give "last", or a number. The first attempt is 0, as in build(0).');
}

function withRun(command: Command, ...uses: string[]): Command {
  return withClusterFlags(command)
    .addOption(archiveFlag())
    .argument("<run>", RUN_HELP)
    .addHelpText("after", examples(...uses.map((use) => `${command.name()} ${use}`)));
}

function declareList(program: Command, perform: Perform): void {
  const list = program
    .command("list")
    .description("list runs, newest first")
    .addOption(
      new Option("--status <statuses>", "only these, joined by commas").choices(STATUSES).argParser(readStatuses),
    )
    .option("-l, --selector <selector>", "only runs with these labels, such as team=data,tier!=test", readLabelSelector)
    .option("--since <age>", "only runs that were created within this time, such as 2h", readAge)
    .option("--older <age>", "only runs that ended longer ago than this, such as 7d", readAge)
    .addOption(outputFlag("their summaries or names").choices(["json", "yaml", "name"]));
  withClusterFlags(list)
    .addOption(new Option("-A, --all-namespaces", "list the runs of every namespace").conflicts("namespace"))
    .addOption(archiveFlag())
    .addHelpText("after", examples("list", "list --status failed,error --since 1d", "list -A -l team=data -o json"))
    .action(lazily(perform, async () => (await import("../commands/list.ts")).list));
}

export function declareReading(program: Command, perform: Perform): void {
  declareList(program, perform);

  const get = program
    .command("get")
    .description("show a run's steps, its outputs and what is left of it")
    .option("--all", "show every item of a wide loop, and every attempt")
    .option("--resources", "list its ledger: each thing that it made, and whether that is gone")
    .addOption(outputFlag("the Workflow, or the ledger,"));
  withRun(get, "@latest", "build-x7k2p -n ci -o yaml", "@latest --resources").action(
    lazily(perform, async () => (await import("../commands/get.ts")).get),
  );

  const watch = program
    .command("watch")
    .description("follow a run until it ends, and exit with its outcome")
    .addOption(outputFlag("the final Workflow"));
  withRun(watch, "@latest", "build-x7k2p -n ci").action(
    lazily(perform, async () => (await import("../commands/watch.ts")).watch),
  );

  const logs = program
    .command("logs")
    .description("print what a run's steps printed, also after their pods are gone")
    .option("-f, --follow", "go on until the step, or the run, has ended")
    .option(
      "--attempt <number>",
      "only this attempt of each step: 0 is the first, as in build(0); or last",
      readAttempt,
    )
    .option("-c, --container <name>", "a sidecar or an init container, in place of the main one", readNonEmpty)
    .option("--tail <lines>", "only the last lines of each log", readCount);
  withRun(logs, "@latest --follow", "build-x7k2p test --attempt last -n ci", "@latest 'shard(3)' --tail 20")
    .argument("[step]", STEP_HELP, readNonEmpty)
    .action(lazily(perform, async () => (await import("../commands/logs.ts")).logs));

  const why = program
    .command("why")
    .description("say what a run or a step waits for, or why it failed, and what to do")
    .addOption(outputFlag("the answer"));
  withRun(why, "@latest", "build-x7k2p deploy -n ci")
    .argument("[step]", STEP_HELP, readNonEmpty)
    .action(lazily(perform, async () => (await import("../commands/get.ts")).why));
}
