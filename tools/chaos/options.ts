import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError } from "commander";

export const USAGE_STATUS = 2;

export interface Options {
  readonly seed: number;
  readonly runs: number;
  readonly podRuns: number;
  readonly kills: number;
  readonly apiCrashes: number;
  readonly inFlight: number;
}

export function readOptions(): Options {
  return new Command("npm run chaos --")
    .description("Runs workflows on the test cluster amid crashes, stops and deletions, then looks for what is left.")
    .option("--seed <number>", "decides each run's policies, and each fault", atLeast(0), randomInt(1_000_000))
    .option("--runs <count>", "workflows", atLeast(10), 1000)
    .option("--pod-runs <count>", "how many of them have pods", atLeast(0), 250)
    .option("--kills <count>", "SIGKILLs of the controller", atLeast(0), 40)
    .option("--api-crashes <count>", "SIGKILLs of the API server", atLeast(0), 3)
    .option("--in-flight <count>", "unfinished workflows at a time", atLeast(1), 30)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : USAGE_STATUS))
    .parse()
    .opts<Options>();
}

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,6}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to 999999.`);
  };
}
