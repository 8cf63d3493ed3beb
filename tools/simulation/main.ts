// Runs many seeds on all cores, or replays one.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { build } from "esbuild";
import { ExemptionTally } from "./checks/exemptions.ts";
import type { Order, Outcome } from "./worker.ts";

const MAX_SHOWN_FAILURES = 100;
const SEEDS_PER_PROGRESS_LINE = 5000;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

const options = new Command("simulate")
  .option("--seed <number>", "the first seed (default: 1)", wholeNumber)
  .option("--seeds <count>", "how many seeds to run (default: 1 with --seed, else 1000)", wholeNumber)
  .option("--jobs <count>", "how many processes run them", wholeNumber, availableParallelism())
  .option("--trace", "print all that happens, in one process", false)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts<{ seed?: number; seeds?: number; jobs: number; trace: boolean }>();
const { seed: firstSeed = 1, seeds = options.seed === undefined ? 1000 : 1, trace } = options;
const jobs = trace ? 1 : Math.max(1, Math.min(options.jobs, seeds));

// A bundle runs faster than the sources do under tsx, which names each closure as it is made.
const folder = mkdtempSync(join(tmpdir(), "wakeless-simulation-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const workerFile = join(folder, "worker.cjs");
await build({
  entryPoints: [join(import.meta.dirname, "worker.ts")],
  outfile: workerFile,
  bundle: true,
  platform: "node",
  loader: { ".sh": "text" },
  sourcemap: trace,
  logLevel: "error",
});

const totals = new Map<string, number>();
const tally = new ExemptionTally();
const startedAt = performance.now();
let [nextSeed, done, failures] = [firstSeed, 0, 0];

function progress(): string {
  const seedMs = (jobs * (performance.now() - startedAt)) / Math.max(done, 1);
  return `${done - failures} of ${done} seeds passed, at ${seedMs.toFixed(1)} ms a seed in each process.`;
}

function report(seed: number, { counts, exemptions, violations }: Outcome): void {
  tally.add(exemptions);
  for (const [key, count] of counts) totals.set(key, (totals.get(key) ?? 0) + count);
  if (violations.length > 0 && ++failures <= MAX_SHOWN_FAILURES) {
    for (const violation of violations) console.log(`seed ${seed}: ${violation}`);
  }
  if (++done % SEEDS_PER_PROGRESS_LINE === 0 && done < seeds) console.log(progress());
}

async function work(): Promise<void> {
  const worker = fork(workerFile, { execArgv: ["--enable-source-maps", "--max-semi-space-size=64"] });
  let seed = nextSeed;
  worker.on("exit", (code) => {
    if (code === 0) return;
    console.log(`seed ${seed}: its process died`);
    process.exit(1);
  });
  while (nextSeed < firstSeed + seeds) {
    seed = nextSeed++;
    worker.send({ seed, trace } satisfies Order);
    const [outcome] = (await once(worker, "message")) as [Outcome];
    report(seed, outcome);
  }
  worker.disconnect();
  await once(worker, "exit");
}

await Promise.all(Array.from({ length: jobs }, work));

for (const key of [...totals.keys()].sort()) console.log(`${String(totals.get(key)).padStart(8)}  ${key}`);
for (const line of tally.lines()) console.log(line);
console.log(progress());
for (const name of tally.overCap()) {
  console.log(`More seeds needed the exemption "${name}" than its cap allows.`);
  process.exitCode = 1;
}
if (failures > 0) {
  console.log("To replay one: npm run simulate -- --seed NUMBER --trace");
  process.exitCode = 1;
}
