import { expect, it } from "vitest";
import { ExemptionTally } from "../../tools/simulation/checks/exemptions.ts";
import * as incidents from "../../tools/simulation/faults/incidents.ts";
import { REQUEST_FAULTS } from "../../tools/simulation/faults/requests.ts";
import { RECORD_DELETIONS, STALE_EDITS, TAMPERING } from "../../tools/simulation/faults/tampering.ts";
import { simulate } from "../../tools/simulation/simulate.ts";

const SEEDS = 200;

async function traceOf(seed: number) {
  const lines: string[] = [];
  await simulate(seed, (line) => lines.push(line));
  return lines;
}

it(`keeps every promise through ${SEEDS} seeds, which between them meet every kind of fault`, async () => {
  const violations = [];
  const exercised = new Set<string>();
  const tally = new ExemptionTally();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const journal = await simulate(seed);
    violations.push(...journal.violations.map((violation) => `seed ${seed}: ${violation}`));
    tally.add(journal.exemptions);
    for (const key of journal.counts.keys()) exercised.add(key);
  }
  expect(violations).toEqual([]);
  expect(tally.overCap()).toEqual([]);
  const faults = [REQUEST_FAULTS, TAMPERING, STALE_EDITS, RECORD_DELETIONS, ...Object.values(incidents)].flatMap(
    (table) => Object.keys(table),
  );
  expect(faults.filter((fault) => !exercised.has(`fault: ${fault}`))).toEqual([]);
  const features = [
    "cache hits",
    "daemons",
    "sidecars",
    "hooks",
    "imported templates",
    "waits for a lock",
    "artifacts deleted",
    "leases taken over",
    "leases released",
    "pages",
    "statuses timed",
    "statuses cut to a summary",
    "ended runs written over",
    "parameters drawn at random",
    "things torn down in order",
    "things retained",
    "things abandoned",
    "claims mounted by a teardown",
  ];
  const edits = [
    "runs resumed with wakeless",
    "runs resumed with argo",
    "runs retried with wakeless",
    "runs retried with argo",
  ];
  expect([...features, ...edits].filter((feature) => !exercised.has(`exercised: ${feature}`))).toEqual([]);
}, 180_000);

it("replays a seed exactly, whatever ran before it", async () => {
  const seeds = [1, 2, 3, 4, 5, 6, 7, 8];
  const traces = new Map<number, string[]>();
  for (const seed of seeds) traces.set(seed, await traceOf(seed));
  for (const seed of seeds.toReversed()) expect(await traceOf(seed)).toEqual(traces.get(seed));
  expect(new Set([...traces.values()].map(String)).size).toBe(seeds.length);
});
