// Runs one trial inside the test cluster, and prints its samples.
import { z } from "zod";
import { Samples } from "../samples.ts";
import { widestLoop } from "./trials/ceiling.ts";
import { growingChains } from "./trials/chains.ts";
import { countCalls } from "./trials/load.ts";
import { chainRace, fanOutRace, kubeletRace, manyRunsRace } from "./trials/races.ts";
import { hugeDag, hugeFanOut } from "./trials/size.ts";
import { runsThatGo, runsThatStay } from "./trials/steadiness.ts";

const TRIALS = {
  kubeletRace,
  chainRace,
  growingChains,
  fanOutRace,
  manyRunsRace,
  countCalls,
  hugeFanOut,
  hugeDag,
  widestLoop,
  runsThatGo,
  runsThatStay,
};

export type TrialName = keyof typeof TRIALS;

const [name, repeats] = z.tuple([z.string(), z.coerce.number()]).parse(process.argv.slice(2));
const trial = Object.entries(TRIALS).find(([known]) => known === name)?.[1];
if (!trial) throw new Error(`there is no trial "${name}"`);
const samples = new Samples();
await trial(samples, repeats);
console.log(JSON.stringify(samples));
