// An audit's report, for a person.
import { CLAIM } from "../../backends/kubernetes/audit/facts/kinds.ts";
import { type AuditReport, type Finding, type Holdings, type ObjectRef, RULES } from "../../model/audit.ts";
import { counted } from "../../util/words.ts";
import { describeAge, describeHoldings } from "../../views/audit.ts";
import { stdout } from "../terminal/terminal.ts";

/** The same advice often applies to every run of an engine. */
const MAX_ADVICE_SHOWN = 10;
const MAX_YOUNG_SHOWN = 10;

export function describeObject({ kind, namespace, name }: ObjectRef): string {
  return `${kind} ${namespace === "" ? "" : `${namespace}/`}${name}`;
}

export function printReport({ findings, tooYoung, retained, scanned, unscanned, total }: AuditReport): void {
  for (const [rule, { title, severity }] of Object.entries(RULES)) {
    const all = findings.filter((finding) => finding.rule === rule);
    if (all.length === 0) continue;
    const isLeak = severity === "leak";
    stdout.line(`${isLeak ? "" : "Advice: "}${title} (${rule}): ${all.length}`, isLeak ? "red" : "yellow");
    const shown = isLeak ? all : all.slice(0, MAX_ADVICE_SHOWN);
    shown.forEach(printFinding);
    if (shown.length < all.length) stdout.line(`  and ${all.length - shown.length} more, which -o json lists`);
    stdout.line("");
  }
  const young = tooYoung
    .slice(0, MAX_YOUNG_SHOWN)
    .map((finding) => `${describeObject(finding)} (${finding.rule}), for ${describeAge(finding.ageSeconds)}`);
  if (young.length < tooYoung.length) young.push(`and ${tooYoung.length - young.length} more, which -o json lists`);
  printSection("Too young to judge, under --min-age", young);
  const kept = retained.map(
    ({ kind, count, holds, reason }) =>
      `${counted(count, kind === CLAIM.name ? "claim" : "finished pod")}${holding(holds)}: ${reason}`,
  );
  printSection("Retained by policy, and no leak", kept);
  printSection(
    "Could not be read",
    unscanned.map(({ kind, reason }) => `${kind}: ${reason}`),
  );
  const read = Object.entries(scanned).flatMap(([kind, count]) => (count > 0 ? counted(count, kind) : []));
  stdout.line(`Read ${read.join(", ") || "nothing"}.`, "dim");
  const leaks = total.leaks === 0 ? "no leaks" : counted(total.leaks, "leak") + holding(total.holds);
  const advice = total.advice === 0 ? "" : `; ${counted(total.advice, "piece")} of advice`;
  const unjudged = tooYoung.length === 0 ? "" : `; ${tooYoung.length} too young to judge`;
  stdout.line(`Total: ${leaks}${advice}${unjudged}.${unscanned.length > 0 ? " The scan is incomplete." : ""}`, "bold");
}

function printFinding(finding: Finding): void {
  const facts = `for ${describeAge(finding.ageSeconds)}${holding(finding.holds)}`;
  stdout.write(`  ${stdout.paint(describeObject(finding), "bold")}  ${stdout.paint(facts, "dim")}\n`);
  stdout.line(`    ${finding.evidence}`);
  stdout.line(`    Fix: ${finding.fix}`);
}

function printSection(title: string, lines: readonly string[]): void {
  if (lines.length === 0) return;
  stdout.line(title, "bold");
  for (const line of lines) stdout.line(`  ${line}`);
  stdout.line("");
}

function holding(holds: Holdings): string {
  const amounts = describeHoldings(holds);
  return amounts && `, holding ${amounts}`;
}
