/** fast-check's settings: the same few cases each time, unless `npm run fuzz` asks for many new ones. */
export function seeded(numRuns: number) {
  const { FUZZ_SEED = "20240229", FUZZ_SCALE = "1" } = process.env;
  return { seed: Number(FUZZ_SEED), numRuns: numRuns * Number(FUZZ_SCALE) };
}
