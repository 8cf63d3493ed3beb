import { isDeletion, type PlannedRun } from "./plan.ts";
import type { Finding } from "./scan.ts";
import type { Snapshot } from "./stage.ts";
import type { Tally } from "./storm.ts";

function countEach(words: readonly string[]): string {
  const counts = [...new Set(words)].sort().map((word) => `${words.filter((each) => each === word).length} ${word}`);
  return counts.join(", ") || "none";
}

export function formatFigures(
  plan: readonly PlannedRun[],
  tally: Tally,
  { runs, pods, claims, ledger }: Snapshot,
): string {
  const disturbances = plan
    .slice(0, tally.created)
    .flatMap(({ disturbance }) => disturbance ?? [])
    .map((disturbance) => (isDeletion(disturbance) ? "delete" : disturbance.action.toLowerCase()));
  const rows = {
    "Runs created": `${tally.created} of ${plan.length}`,
    "Controller killed": `${tally.kills} times`,
    "API server killed": `${tally.apiCrashes} times`,
    Disturbances: `${countEach(disturbances)} (${tally.struckMidRun} in mid-run)`,
    "Attempts that ran": ledger.filter(({ mark }) => mark === "start").length,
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
