import type { Result, Verdict } from "./judge.ts";
import type { LintVerdict } from "./lint.ts";
import type { PlaceName } from "./rows.ts";

const MARKS: Record<Result, string> = { passed: "pass", failed: "FAIL", skipped: "skip" };

export function formatVerdict({ row, result, remarks }: Verdict): string {
  return [`${MARKS[result]}  ${row.path}`, ...remarks.map((remark) => `        ${remark}`)].join("\n");
}

export function formatLint({ accepted, refused, failures }: LintVerdict): string {
  const lines = failures.map(({ path, reason }) => `${MARKS.failed}  ${path}\n        lint: ${reason}`);
  const total = `lint: ${accepted} accepted, ${refused} refused for a reason that the manual lists, ${failures.length} failed`;
  return [...lines, total].join("\n");
}

/** Its last line counts rows. A row passes if it fails nowhere, passes somewhere, and the places agree. */
export function formatSummary(verdicts: readonly Verdict[], places: readonly PlaceName[]): string {
  const lines = places.map((place) => `${place}: ${tally(verdicts.map(({ byPlace }) => byPlace.get(place)))}`);
  const withArgo = verdicts.filter(({ row }) => row.argo);
  if (withArgo.length > 0) lines.push(`rows that Argo has run: ${tally(withArgo.map(({ result }) => result))}`);
  if (places.length > 1) {
    const agreed = verdicts.filter((verdict) => verdict.agreed).length;
    lines.push(`rows with the same nodes, phases, edges and outputs in each place: ${agreed}`);
  }
  return [...lines, tally(verdicts.map(({ result }) => result))].join("\n");
}

function tally(results: readonly (Result | undefined)[]): string {
  return (["passed", "failed", "skipped"] as const)
    .map((kind) => `${results.filter((result) => result === kind).length} ${kind}`)
    .join(", ");
}
