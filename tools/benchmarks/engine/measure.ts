import { join } from "node:path";
import { outputOf } from "../../testcluster/process.ts";
import type { Figure } from "../figure.ts";
import { Samples } from "../samples.ts";

const CHAIN = join(import.meta.dirname, "chain.ts");
const LENGTHS = [1000, 10_000, 100_000];

export async function* measureEngine(repeats: number): AsyncIterable<Figure> {
  const samples = new Samples();
  for (let round = 0; round < repeats; round++) {
    for (const length of LENGTHS) {
      samples.read(await outputOf(process.execPath, [...process.execArgv, CHAIN, String(length)]));
    }
  }
  for (const length of LENGTHS.slice(1)) {
    const name = `Engine's CPU, chain of ${length.toLocaleString("en-US")} against a tenth of it`;
    yield { name, ...samples.ratio(`cpu ${length}`, `cpu ${length / 10}`, "ms"), atMost: 12 };
  }
  yield { name: "Engine's CPU for each of 100,000 steps", value: samples.median("cpu 100000") / 100_000, unit: "ms" };
}
