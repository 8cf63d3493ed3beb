// What a local run costs, beside the least that does the same work.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULT_MAX_PODS } from "../../../src/backends/local/kubelet/scheduler.ts";
import { messageOf } from "../../../src/util/errors.ts";
import type { Figure } from "../figure.ts";
import { LocalHome } from "./local-home.ts";
import { compare, type Contender, runCommand } from "./timing.ts";

const TRIVIAL = ["true"];
const MANY_STEPS = 1000;
const EARLIER_RUNS = 500;
const WIDE_STEPS = 12 * DEFAULT_MAX_PODS;
/** A short command varies more, and costs little to repeat. */
const SHORT_ROUNDS_PER_REPEAT = 7;

const BARE_LOOP = `
const { spawn } = require("node:child_process");
const env = { ...process.env };
let left = ${MANY_STEPS};
function next() {
  if (left-- > 0) spawn("true", { stdio: "inherit", env }).on("exit", (code) => (code === 0 ? next() : process.exit(1)));
}
for (let lane = 0; lane < ${DEFAULT_MAX_PODS}; lane++) next();`;

function works(what: string, attempt: () => unknown, unavailable: RegExp): boolean {
  try {
    attempt();
    return true;
  } catch (error) {
    if (!unavailable.test(messageOf(error))) throw error;
    console.error(`Leaving out ${what}: ${messageOf(error)}`);
    return false;
  }
}

function command(folder: string, name: string, commandLine: [string, ...string[]]): Contender {
  return { name, timeMs: () => runCommand(folder, commandLine).elapsedMs };
}

function oneStep(folder: string, hasSandbox: boolean, repeats: number): Iterable<Figure> {
  const [home, crowded] = [new LocalHome(folder), new LocalHome(folder)];
  crowded.run("host", 1, TRIVIAL);
  crowded.multiply(EARLIER_RUNS);
  const subjects = [
    { name: "One step, host", timeMs: () => home.run("host", 1, TRIVIAL) },
    { name: `One step, host, beside ${EARLIER_RUNS} runs`, timeMs: () => crowded.run("host", 1, TRIVIAL) },
    ...(hasSandbox ? [{ name: "One step, sandbox", timeMs: () => home.run("sandbox", 1, TRIVIAL) }] : []),
  ];
  const baseline = command(folder, "node -e 0", [process.execPath, "-e", "0"]);
  return compare(baseline, subjects, repeats * SHORT_ROUNDS_PER_REPEAT);
}

function manySteps(folder: string, hasSandbox: boolean, repeats: number): Iterable<Figure> {
  const targets = Array.from({ length: MANY_STEPS }, (_, index) => `step${index}`).join(" ");
  writeFileSync(join(folder, "Makefile"), `.PHONY: all ${targets}\nall: ${targets}\n${targets}:\n\ttrue\n`);
  const steps = `${MANY_STEPS.toLocaleString("en-US")} steps`;
  const make = command(folder, `${steps}, make -j${DEFAULT_MAX_PODS}`, ["make", `-j${DEFAULT_MAX_PODS}`]);
  const home = new LocalHome(folder);
  const subjects = [
    { name: `${steps}, host`, timeMs: () => home.run("host", MANY_STEPS, TRIVIAL) },
    ...(hasSandbox ? [{ name: `${steps}, sandbox`, timeMs: () => home.run("sandbox", MANY_STEPS, TRIVIAL) }] : []),
    ...(works("make", () => runCommand(folder, ["make", "--version"]), /ENOENT/) ? [make] : []),
  ];
  return compare(command(folder, "a bare Node loop", [process.execPath, "-e", BARE_LOOP]), subjects, repeats);
}

/** Takes the steps' own word: each notes its start and its end in one file. */
function mostAlive(folder: string): Figure {
  const tally = join(folder, "tally");
  new LocalHome(folder).run("host", WIDE_STEPS, ["sh", "-c", 'echo 1 >>"$0"; sleep 0.3; echo -1 >>"$0"', tally]);
  let [alive, most] = [0, 0];
  for (const change of readFileSync(tally, "utf8").split("\n")) {
    alive += Number(change);
    most = Math.max(most, alive);
  }
  return {
    name: `Most alive at once in a loop of ${WIDE_STEPS}`,
    value: most,
    unit: "steps",
    atMost: DEFAULT_MAX_PODS,
  };
}

export async function* measureLaptop(repeats: number): AsyncIterable<Figure> {
  const folder = mkdtempSync(join(tmpdir(), "wakeless-bench-"));
  try {
    const hasSandbox = works(
      "the sandbox",
      () => new LocalHome(folder).run("sandbox", 1, TRIVIAL),
      /does not work here/,
    );
    yield* oneStep(folder, hasSandbox, repeats);
    yield* manySteps(folder, hasSandbox, repeats);
    yield mostAlive(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
