import fc from "fast-check";

/** fast-check's settings: the same few cases each time, unless `npm run fuzz` asks for many new ones. */
export function seeded(numRuns: number) {
  const { FUZZ_SEED = "20240229", FUZZ_SCALE = "1" } = process.env;
  return { seed: Number(FUZZ_SEED), numRuns: numRuns * Number(FUZZ_SCALE) };
}

/** Texts made of these pieces, with a stray character now and then: nearly right is what finds a parser's faults. */
export function soupOf(pieces: string) {
  const piece = fc.constantFrom(...pieces.trim().split(/\s+/), " ");
  const stray = fc.string({ unit: "binary", maxLength: 2 });
  return fc.array(fc.oneof({ weight: 9, arbitrary: piece }, stray)).map((all) => all.join(""));
}
