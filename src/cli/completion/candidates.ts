// What could come next on a command line, read from the declarations themselves. It never asks a cluster.
import type { Command, Option } from "commander";
import { localRunNames, peekAtLocalRun } from "../../service/local.ts";
import { LATEST } from "../../util/reference.ts";
import { meansCluster } from "../options.ts";

const RUN_ARGUMENTS = ["run", "name"];

function optionNamed(command: Command, word: string): Option | undefined {
  return command.options.find(({ long, short }) => word === long || word === short);
}

function readWords(
  command: Command,
  words: readonly string[],
): { operands: string[]; given: Option[]; open: Option | undefined } {
  const operands: string[] = [];
  const given: Option[] = [];
  let open: Option | undefined;
  for (const word of words) {
    const option = open ? undefined : optionNamed(command, word.split("=")[0] ?? "");
    if (option) given.push(option);
    else if (!open && !word.startsWith("-")) operands.push(word);
    open = option?.required && !word.includes("=") ? option : undefined;
  }
  return { operands, given, open };
}

async function stepsOf(reference: string): Promise<string[]> {
  const run = await peekAtLocalRun(reference);
  const { name, nodes = {} } = { ...run?.metadata, ...run?.status };
  return Object.values(nodes).flatMap(
    ({ displayName = "" }) => /^[\w-]+/.exec(displayName)?.filter((step) => step !== name) ?? [],
  );
}

async function owedBy(reference: string): Promise<string[]> {
  const entries = Object.values((await peekAtLocalRun(reference))?.status?.ledger ?? {});
  return entries.flatMap(({ kind, name, state }) => {
    if (state === "gone" || state === "abandoned") return [];
    return kind === "Teardown" ? name : `${kind}/${name}`;
  });
}

async function possibilities(program: Command, words: readonly string[], current: string): Promise<readonly string[]> {
  const help = program.createHelp();
  const command = program.commands.find((each) => each.name() === words[0]);
  if (!command && !current.startsWith("-")) return help.visibleCommands(program).map((each) => each.name());
  const chosen = command ?? program;
  const { operands, given, open } = readWords(chosen, words.slice(1));
  if (open) return open.argChoices ?? [];
  const [, flag] = /^(--[^=]+)=/.exec(current) ?? [];
  if (flag !== undefined) return optionNamed(chosen, flag)?.argChoices?.map((choice) => `${flag}=${choice}`) ?? [];
  if (current.startsWith("-")) return help.visibleOptions(chosen).flatMap(({ long }) => long ?? []);

  const argument =
    chosen.registeredArguments[operands.length] ?? chosen.registeredArguments.find(({ variadic }) => variadic);
  const flags = Object.fromEntries(given.map((option) => [option.attributeName(), true]));
  const isLocal = !process.env["WAKELESS_CONTEXT"] && !meansCluster(flags);
  if (RUN_ARGUMENTS.includes(argument?.name() ?? "")) {
    return [LATEST, ...(isLocal ? await localRunNames() : [])];
  }
  if (argument?.name() === "owed" && isLocal) return owedBy(operands[0] ?? "");
  return argument?.name() === "step" && isLocal ? stepsOf(operands[0] ?? "") : (argument?.argChoices ?? []);
}

/** `words` follow the program's name. The last is the one being typed, and may be empty. */
export async function candidatesFor(program: Command, words: readonly string[]): Promise<string[]> {
  const current = words.at(-1) ?? "";
  return [...new Set(await possibilities(program, words.slice(0, -1), current))].filter((word) =>
    word.startsWith(current),
  );
}
