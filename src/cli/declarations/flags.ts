// What the declarations of commands share: flags, and the readers of their values. Each action imports its own module,
// so a command loads only what it needs.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { LabelSelector } from "../../model/manifest/schema/kubernetes.ts";
import { RUNTIME_CHOICES } from "../../service/local.ts";
import { AGE_EXAMPLES, parseAge } from "../../util/age.ts";

/** Carries out a command whose flags have been read. The work resolves to the exit status. */
export type Perform = (work: () => Promise<number>) => Promise<void>;

/** An action that loads a command's function, and gives it the arguments and then the flags. */
export function lazily<Args extends unknown[]>(
  perform: Perform,
  load: () => Promise<(...args: Args) => Promise<number>>,
): (...args: Args) => Promise<void> {
  return (...args) => perform(async () => (await load())(...args));
}

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

const TERM =
  /^(?<not>!)?\s*(?<key>[\w./-]+)(?:\s*(?<sign>==?|!=)\s*(?<value>[\w.-]*)|\s+(?<set>in|notin)\s*\((?<values>[\w.,\s-]*)\))?$/;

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
  const pairs = text.split(",").map((pair): [string, string] => {
    const [, key, value = ""] = /^([^=]+)=([^=]*)$/.exec(pair) ?? [];
    if (key === undefined) throw new InvalidArgumentError("Write KEY=VALUE, joined by commas.");
    return [key, value];
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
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

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  wakeless ${line}`).join("\n")}`;
}

function readTerm(term: string): Requirement {
  const { not, key, sign, value = "", set, values = "" } = TERM.exec(term.trim())?.groups ?? {};
  if (key === undefined || (not && (sign ?? set))) {
    throw new InvalidArgumentError(
      `Write KEY=VALUE, KEY!=VALUE, KEY, !KEY, "KEY in (A,B)" or "KEY notin (A,B)", joined by commas.`,
    );
  }
  if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  if (set)
    return { key, operator: set === "in" ? "In" : "NotIn", values: values.split(",").map((each) => each.trim()) };
  return { key, operator: not ? "DoesNotExist" : "Exists" };
}

/** As kubectl spells it. A repeated flag adds to the earlier one. */
export function readLabelSelector(text: string, earlier?: LabelSelector): LabelSelector {
  return { matchExpressions: [...(earlier?.matchExpressions ?? []), ...text.split(/,(?![^()]*\))/).map(readTerm)] };
}
