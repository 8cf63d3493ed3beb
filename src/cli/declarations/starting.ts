// The commands that take manifests.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Rule, RULES } from "../../model/manifest/problem.ts";
import {
  collect,
  examples,
  lazily,
  outputFlag,
  type Perform,
  readCount,
  readNonEmpty,
  runtimeFlag,
  withClusterFlags,
  withWorkflowFlags,
} from "./flags.ts";

const FILES_HELP = "manifests: one thing to run, and what it refers to; - is standard input";

export function declareRun(program: Command, perform: Perform): void {
  withWorkflowFlags(program.command("run"))
    .summary("run a workflow, Job or task on this machine")
    .description(
      "Run a Workflow, a template, a CronWorkflow, a Job or a TaskWorkload once on this machine, and wait for it. " +
        "Further documents supply templates, ConfigMaps, Secrets and claims. " +
        "Ctrl-C stops the run and lets its exit handler run; a second one terminates it.",
    )
    .argument("<file...>", FILES_HELP)
    .addOption(runtimeFlag("where steps run; auto tries container, then sandbox").default("auto"))
    .option("--max-pods <count>", "how many steps may run at once", readCount)
    .option("--disrupt <step[:times]>", "evict this step while it runs, once or that many times (repeatable)", collect)
    .option("--context <name>", "the kubeconfig context whose cluster resource templates may touch", readNonEmpty)
    .option("--kubeconfig <file>", "where that context is (default: KUBECONFIG, or ~/.kube/config)", readNonEmpty)
    .addOption(outputFlag("the final Workflow"))
    .addHelpText(
      "after",
      examples("run build.yaml -p branch=main", "run build.yaml secrets.yaml --runtime sandbox", "run - -o json"),
    )
    .action(lazily(perform, async () => (await import("../commands/start.ts")).run));
}

function readRules(text: string, earlier: readonly Rule[] = []): Rule[] {
  const rules = text.split(",").map((name) => RULES.find((rule) => rule === name.trim()));
  if (rules.includes(undefined)) throw new InvalidArgumentError(`The rules are ${RULES.join(", ")}.`);
  return [...earlier, ...rules.filter((rule) => rule !== undefined)];
}

export function declareLint(program: Command, perform: Perform): void {
  const command = program
    .command("lint")
    .summary("check manifests without running them")
    .description(
      "Check manifests offline, with the validation that a run gets. With -A, -n or -k in place of files, check the templates and schedules that are on a cluster.",
    )
    .argument("[path...]", "files, or folders to search for .yaml, .yml and .json files; - is standard input")
    .option("--ignore <rules>", "do not report the findings of these rules, separated by commas; repeatable", readRules)
    .addOption(outputFlag("the findings"));
  withClusterFlags(command)
    .addOption(new Option("-A, --all-namespaces", "check what is in every namespace").conflicts("namespace"))
    .addHelpText("after", examples("lint build.yaml", "lint workflows/ -o json", "lint -A"))
    .action(lazily(perform, async () => (await import("../commands/lint.ts")).lint));
}

export function declareSubmit(program: Command, perform: Perform): void {
  const command = withWorkflowFlags(program.command("submit"))
    .summary("create a workflow on a cluster")
    .description(
      "Create a workflow on a cluster. Templates among the files are created first, unless they are there. " +
        "With no file, --from names an object on the cluster.",
    )
    .argument("[file...]", FILES_HELP)
    .option("-w, --wait", "wait until the run has ended, and exit with its outcome")
    .option("--watch", "show its steps as they go; implies --wait")
    .option("--log", "print the steps' output; implies --wait")
    .addOption(
      new Option("--dry-run", "check and print the workflow, and create nothing").conflicts(["wait", "watch", "log"]),
    )
    .addOption(outputFlag("the Workflow"));
  withClusterFlags(command)
    .addHelpText(
      "after",
      examples("submit build.yaml -n ci --watch", "submit --from workflowtemplate/build -p branch=main"),
    )
    .action(lazily(perform, async () => (await import("../commands/start.ts")).submit));
}
