// Prints every figure of docs/performance.md, and exits with 1 if one misses its target.
import { availableParallelism, cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { z } from "zod";
import {
  measureCeiling,
  measureChain,
  measureFanOut,
  measureGrowth,
  measureKubelet,
  measureLoad,
  measureManyRuns,
  measureSize,
  measureSteadiness,
} from "./cluster/measure.ts";
import { measureEngine } from "./engine/measure.ts";
import { type Figure, isMissed, printFigure } from "./figure.ts";
import { measureLaptop } from "./laptop/measure.ts";

const SECTIONS: Readonly<Record<string, (repeats: number) => AsyncIterable<Figure>>> = {
  laptop: measureLaptop,
  engine: measureEngine,
  kubelet: measureKubelet,
  chain: measureChain,
  growth: measureGrowth,
  "fan-out": measureFanOut,
  "many-runs": measureManyRuns,
  load: measureLoad,
  size: measureSize,
  ceiling: measureCeiling,
  steadiness: measureSteadiness,
};

const { values, positionals } = parseArgs({ allowPositionals: true, options: { repeats: { type: "string" } } });
const repeats = z.coerce
  .number()
  .int()
  .positive()
  .safeParse(values.repeats ?? 3).data;
if (repeats === undefined || positionals.some((name) => !Object.hasOwn(SECTIONS, name))) {
  console.error(`Usage: npm run bench -- [--repeats N] [${Object.keys(SECTIONS).join("] [")}]`);
  process.exit(2);
}

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `${availableParallelism()} x ${cpus()[0]?.model}, ${memory}, Node ${process.version}; medians of ${repeats}`,
);
let missed = 0;
for (const [name, measure] of Object.entries(SECTIONS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  console.log(`\n== ${name}`);
  for await (const figure of measure(repeats)) {
    printFigure(figure);
    if (isMissed(figure)) missed++;
  }
}
console.log(`\nTargets missed: ${missed}`);
process.exitCode = missed > 0 ? 1 : 0;
