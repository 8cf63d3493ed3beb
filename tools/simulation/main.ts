// Runs many seeds, or replays one.
import { register } from "node:module";
import { setImmediate } from "node:timers/promises";
import { Command, InvalidArgumentError } from "commander";
import { ExemptionTally } from "./checks/exemptions.ts";

const MAX_SHOWN_FAILURES = 20;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

const options = new Command("simulate")
  .option("--seed <number>", "the first seed (default: 1)", wholeNumber)
  .option("--seeds <count>", "how many seeds to run (default: 1 with --seed, else 1000)", wholeNumber)
  .option("--trace", "print all that happens")
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts<{ seed?: number; seeds?: number; trace?: true }>();
const { seed: firstSeed = 1, seeds = options.seed === undefined ? 1000 : 1 } = options;

register("./text-imports.ts", import.meta.url);
const { simulate } = await import("./simulate.ts");

const totals = new Map<string, number>();
const tally = new ExemptionTally();
const rejections: string[] = [];
process.on("unhandledRejection", (reason) => {
  rejections.push(`no internal error: unhandled rejection: ${reason instanceof Error ? reason.stack : String(reason)}`);
});

let failures = 0;
const startedAt = performance.now();
for (let seed = firstSeed; seed < firstSeed + seeds; seed++) {
  const { counts, exemptions, violations } = await simulate(seed, options.trace && console.log);
  // Node reports unhandled rejections only when its event loop turns, which it never does within a seed.
  await setImmediate();
  violations.push(...rejections.splice(0));
  tally.add(exemptions);
  for (const [key, count] of counts) totals.set(key, (totals.get(key) ?? 0) + count);
  if (violations.length === 0 || ++failures > MAX_SHOWN_FAILURES) continue;
  for (const violation of violations) console.log(`seed ${seed}: ${violation}`);
}
const elapsedMs = performance.now() - startedAt;

for (const key of [...totals.keys()].sort()) console.log(`${String(totals.get(key)).padStart(8)}  ${key}`);
for (const line of tally.lines()) console.log(line);
console.log(
  `${seeds - failures} of ${seeds} seeds passed, at ${(elapsedMs / Math.max(seeds, 1)).toFixed(1)} ms a seed.`,
);
for (const name of tally.overCap()) {
  console.log(`More seeds needed the exemption "${name}" than its cap allows.`);
  process.exitCode = 1;
}
if (failures > 0) {
  console.log("To replay one: npm run simulate -- --seed NUMBER --trace");
  process.exitCode = 1;
}
