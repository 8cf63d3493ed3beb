// What a container does, read from its script. The scripts are a sliver of shell, so that a real cluster runs them too:
//
//   sleep SECONDS         echo TEXT [> PATH]    seq COUNT [> PATH]    exit CODE
//   trap 'exit 0' TERM    trap '' TERM          : IGNORED WORDS       $RANDOM (here, unique to the process)
//
// Some commands exist only here. `flaky PROBABILITY` may exit 1, and `hog` is killed for its memory. `make NAME` and
// `remove NAME [ID]` act on the outside world, where `stuck OBSTACLE` exits 1 until a person has cleared that away.
import type { Random } from "../../random.ts";
import { SECOND_MS } from "../../virtual-time.ts";

const MIN_DURATION_MS = 20;

export interface Exit {
  readonly code: number;
  readonly reason: "Completed" | "Error" | "OOMKilled";
  readonly stdout: string;
  readonly files: ReadonlyMap<string, string>;
}

export interface Effect {
  readonly verb: "make" | "remove" | "stuck";
  readonly name: string;
  /** Of the things with that name, only the one with this ID. */
  readonly id: number | undefined;
}

export interface Program {
  /** Each with how long after the start it comes. */
  readonly effects: readonly (readonly [delayMs: number, effect: Effect])[];
  readonly durationMs: number;
  /** How it ends if left alone. */
  readonly exit: Exit;
  /** Its exit code on SIGTERM. Undefined if it carries on. */
  readonly codeOnTerm: number | undefined;
}

export function exitWith(code: number): Exit {
  return { code, reason: code === 0 ? "Completed" : "Error", stdout: "", files: new Map() };
}

export function effectsOf(script: string): Effect[] {
  return script.split(/[;\n]/).flatMap((line) => {
    const [verb, name = "", id] = line.trim().split(" ");
    return verb === "make" || verb === "remove" || verb === "stuck" ? { verb, name, id: Number(id) || undefined } : [];
  });
}

export function interpret(script: string, pid: number, random: Random): Program {
  let durationMs = MIN_DURATION_MS;
  let codeOnTerm: number | undefined = 143;
  let stdout = "";
  const files = new Map<string, string>();
  const effects: [number, Effect][] = [];
  const ending = (exit: Exit): Program => ({ effects, durationMs, codeOnTerm, exit: { ...exit, stdout, files } });

  for (const line of script.replaceAll("$RANDOM", String(pid)).split(/[;\n]/)) {
    const [command = "", ...words] = line.trim().split(" ");
    const operand = words.join(" ");
    if (command === "exit") return ending(exitWith(Number(operand)));
    if (command === "hog") return ending({ ...exitWith(137), reason: "OOMKilled" });
    const [effect] = effectsOf(line);
    if (effect) effects.push([durationMs, effect]);
    else if (command === "flaky") {
      if (random.chance(Number(operand))) return ending(exitWith(1));
    } else if (command === "sleep") durationMs += Number(words[0]) * SECOND_MS;
    else if (command === "trap") codeOnTerm = operand.startsWith("''") ? undefined : 0;
    else if (command === "echo" || command === "seq") {
      const [word, path] = operand.split(" > ");
      const text = command === "echo" ? word : Array.from({ length: Number(word) }, (_, i) => i + 1).join("\n");
      if (path === undefined) stdout += `${text}\n`;
      else files.set(path, `${text}\n`);
    } else if (command !== ":" && command !== "") return ending(exitWith(127));
  }
  return ending(exitWith(0));
}
