import type { PlannedRun } from "./plan.ts";
import { casesOf, excuseFor, type Finding, startsIn } from "./scan.ts";
import type { Snapshot } from "./stage.ts";
import type { Tally } from "./storm.ts";

function countEach(words: readonly string[]): string {
  const counts = [...new Set(words)].sort().map((word) => `${words.filter((each) => each === word).length} ${word}`);
  return counts.join(", ") || "none";
}

export function formatFigures(plan: readonly PlannedRun[], tally: Tally, snapshot: Snapshot): string {
  const { runs, pods, claims } = snapshot;
  const cases = casesOf(snapshot, plan.slice(0, tally.created));
  const fates = cases.flatMap((known) => {
    const made = new Set(known.log.flatMap(({ mark, subject }) => (mark === "made" ? subject : [])));
    return Array.from(made, (thing) =>
      known.things.includes(thing) ? (excuseFor(thing, known) ?? "leaked") : "torn down",
    );
  });
  const rows = {
    "Runs created": `${tally.created} of ${plan.length}`,
    "Controller killed": `${tally.kills} times`,
    "API server killed": `${tally.apiCrashes} times`,
    Disturbances: countEach(cases.flatMap(({ planned }) => planned.disturbances.map(({ action }) => action))),
    "Of them in mid-run": countEach(tally.hits),
    "Attempts in pods": cases.flatMap(({ log }) => startsIn(log)).length,
    "Things made": `${fates.length}: ${countEach(fates)}`,
    "Runs that remain": countEach(runs.map(({ status }) => status.phase)),
    "Children that remain": `${pods.length} pods, ${claims.length} claims`,
  };
  return Object.entries(rows)
    .map(([label, value]) => `${label.padEnd(22)}${value}`)
    .join("\n");
}

export function formatFindings(findings: readonly Finding[]): string {
  return findings.map(({ rule, detail }) => `  ${rule}: ${detail}`).join("\n");
}
