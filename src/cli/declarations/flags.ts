// What the declarations of commands share: flags, and the readers of their values. Each action imports its own module,
// so a command loads only what it needs.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { LabelSelector } from "../../model/manifest/schema/kubernetes.ts";
import { parsePairs, parseSelector, requirementsOf, SELECTOR_FORMS } from "../../model/manifest/selector.ts";
import { RUNTIME_CHOICES } from "../../service/local.ts";
import { AGE_EXAMPLES, parseAge } from "../../util/age.ts";
import type { Address } from "../../util/endpoints.ts";

/** Carries out a command whose flags have been read. The work resolves to the exit status. */
export type Perform = (work: () => Promise<number>) => Promise<void>;

/** An action that loads a command's function, and gives it the arguments and then the flags. */
export function lazily<Args extends unknown[]>(
  perform: Perform,
  load: () => Promise<(...args: Args) => Promise<number>>,
): (...args: Args) => Promise<void> {
  return (...args) => perform(async () => (await load())(...args));
}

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
    )
    .option("-l, --labels <key=value,...>", "label the run (repeatable)", readLabels)
    .option("--serviceaccount <name>", "run its pods under this service account", readNonEmpty)
    .option("--priority <number>", "its place among the runs that wait; higher goes first", readPriority);
}

function readLabels(text: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const labels = parsePairs(text);
  if (!labels) throw new InvalidArgumentError("Write KEY=VALUE, joined by commas.");
  return { ...earlier, ...labels };
}

function readPriority(text: string): number {
  const priority = /^-?\d+$/.test(text) ? Number(text) : NaN;
  if (!(Math.abs(priority) < 2 ** 31)) throw new InvalidArgumentError("Give a whole number that fits 32 bits.");
  return priority;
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

export function readAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([\da-fA-F:.]+)]|([\w.-]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!(Number(port) <= 65_535)) throw new InvalidArgumentError("Give an address such as :9090 or 127.0.0.1:9090.");
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

export function archiveFlag(
  help = "where to find runs that the cluster no longer has: a server's address, or postgres://...",
): Option {
  return new Option("--archive <url>", help).env("WAKELESS_ARCHIVE");
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  wakeless ${line}`).join("\n")}`;
}

/** A repeated flag adds to the earlier one. */
export function readLabelSelector(text: string, earlier?: LabelSelector): LabelSelector {
  const selector = parseSelector(text);
  if (!selector) throw new InvalidArgumentError(`Write ${SELECTOR_FORMS}.`);
  return { matchExpressions: [...requirementsOf(earlier), ...requirementsOf(selector)] };
}
