// Times whole commands, from their start to their exit.
import { spawnSync } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Figure, median, rounded } from "../figure.ts";

export interface Contender {
  readonly name: string;
  /** Does the work once, checks that it was done, and returns how long it took. */
  timeMs(): number;
}

/** `NODE_EXTRA_CA_CERTS` and its like slow every start of Node, which would flatter a ratio to one. */
const PLAIN_ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(NODE_|WAKELESS_|MAKEFLAGS$)/.test(name)),
);

/** Throws unless the command exits with 0. What it prints goes to a file in `folder`, so that no reader competes. */
export function runCommand(
  folder: string,
  [program, ...args]: readonly [string, ...string[]],
  env: Record<string, string> = {},
): { elapsedMs: number; output: string } {
  const outputPath = join(folder, "output");
  const fd = openSync(outputPath, "w");
  const startedAt = performance.now();
  const { status, error } = spawnSync(program, args, {
    cwd: folder,
    env: { ...PLAIN_ENVIRONMENT, ...env },
    stdio: ["ignore", fd, fd],
  });
  const elapsedMs = performance.now() - startedAt;
  closeSync(fd);
  const output = readFileSync(outputPath, "utf8");
  if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error?.message ?? output.slice(-2000)}`);
  return { elapsedMs, output };
}

/** The contenders take turns, so that a change in the machine's load reaches them all. */
export function* compare(baseline: Contender, subjects: readonly Contender[], rounds: number): Generator<Figure> {
  const times = Array.from({ length: rounds }, () => [baseline, ...subjects].map((each) => each.timeMs()));
  const medianMs = (column: number): number => median(times.flatMap((round) => round[column] ?? []));
  for (const [index, { name }] of subjects.entries()) {
    const [subjectMs, baselineMs] = [medianMs(index + 1), medianMs(0)];
    const detail = `${rounded(subjectMs)} ms; ${baseline.name}: ${rounded(baselineMs)} ms`;
    yield { name, value: subjectMs / baselineMs, unit: "x", detail };
  }
}
