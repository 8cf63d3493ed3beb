// Flags that several commands share, and the readers of flag values.
import { type Command, InvalidArgumentError, Option } from "commander";
import { RUNTIME_CHOICES } from "../../backends/local/runtimes/runtime.ts";
import { AGE_EXAMPLES, parseAge } from "../../util/age.ts";

export function readCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number of 1 or more.");
  return Number(text);
}

export function readAge(text: string): number {
  const ageMs = parseAge(text);
  if (ageMs === undefined) throw new InvalidArgumentError(`Give an age such as ${AGE_EXAMPLES}.`);
  return ageMs;
}

/** An empty value is usually an unset shell variable, and must not fall back to a default target. */
export function readNonEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must not be empty.");
  return text;
}

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function outputFlag(what: string): Option {
  return new Option("-o, --output <format>", `print ${what}, and nothing else, on standard output`).choices([
    "json",
    "yaml",
  ]);
}

export function runtimeFlag(description: string): Option {
  return new Option("--runtime <name>", description).choices(RUNTIME_CHOICES);
}

export function withParameterFlags(command: Command, what = "a workflow parameter"): Command {
  return command
    .option("-p, --parameter <name=value>", `set ${what} (repeatable)`, collect)
    .option("--parameter-file <file>", "read parameters from a YAML or JSON map; -p wins over it", readNonEmpty);
}

export function withWorkflowFlags(command: Command): Command {
  return withParameterFlags(command)
    .option("--from <kind/name>", "run this workflowtemplate, clusterworkflowtemplate or cronwf", readNonEmpty)
    .option("--entrypoint <template>", "start from this template", readNonEmpty)
    .option("--name <name>", "name the run", readNonEmpty)
    .addOption(
      new Option("--generate-name <prefix>", "name the run with this prefix and a random suffix")
        .argParser(readNonEmpty)
        .conflicts("name"),
    );
}

export function withClusterFlags(command: Command, namespaceHelp = "the namespace (default: the context's)"): Command {
  return command
    .optionsGroup("Cluster options:")
    .option("-k, --kube", "use the cluster of the current context")
    .option("--kubeconfig <file>", "the kubeconfig file (default: KUBECONFIG, or ~/.kube/config)", readNonEmpty)
    .option("--context <name>", "the kubeconfig context (default: WAKELESS_CONTEXT, or the current one)", readNonEmpty)
    .option("-n, --namespace <name>", namespaceHelp, readNonEmpty)
    .option("--instance-id <id>", "the controller instance, where several share a cluster", readNonEmpty)
    .hook("preAction", () => {
      const context = process.env["WAKELESS_CONTEXT"];
      if (context && command.getOptionValue("context") === undefined) command.setOptionValue("context", context);
    });
}
