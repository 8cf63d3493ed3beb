import { type AuditReport, describeObject, type Finding, type Holdings, RULES } from "../../model/audit.ts";
import { describeObligation, type Obligation } from "../../model/run/obligation.ts";
import { wholeSeconds } from "../../model/time.ts";
import { AdminService, type FixOptions } from "../../service/admin-service.ts";
import { counted, firstFew } from "../../util/words.ts";
import { describeAge, describeHoldings } from "../../views/audit.ts";
import { EXIT } from "../exit.ts";
import { type AuditFlags, clusterCallerOf } from "../options.ts";
import { FEEDBACK } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout, type Style } from "../terminal/terminal.ts";

const STYLES = { fixed: "green", pending: "yellow", skipped: "dim", failed: "red" } satisfies Record<string, Style>;
/** The same advice often applies to every run of an engine. */
const MAX_ADVICE_SHOWN = 10;
const MAX_YOUNG_SHOWN = 10;
/** For each run. A debt is shown whole, since nothing else shows it. */
const MAX_ENTRIES_SHOWN = 10;
const STANDINGS = {
  active: "is active",
  ended: "has ended",
  deleting: "is being deleted",
  gone: "has lost its Workflow",
};

export async function audit(flags: AuditFlags): Promise<number> {
  const admin = new AdminService(clusterCallerOf(flags), FEEDBACK);
  const { context, server, namespace } = await admin.place();
  const place = flags.allNamespaces ? "all namespaces" : `namespace ${namespace}`;
  stderr.line(`Auditing ${place} of context ${context} (${server})`, "dim");
  const report = await scan(admin, flags);
  if (report.scanned["Namespace"] === 0 && !report.unscanned.some(({ kind }) => kind === "Namespace")) {
    stderr.line(`warning: there is no ${place}`, "yellow");
  }
  if (!flags.output) printReport(report);
  if (flags.fix) return fix(admin, report, flags);
  if (flags.output) printObject(report, flags.output);
  return statusOf(report);
}

async function fix(admin: AdminService, report: AuditReport, flags: AuditFlags): Promise<number> {
  const { rule: rules, minAge: minAgeMs, max, yes, backupDir, settleIn } = flags;
  const onOutcome: FixOptions["onOutcome"] = (outcome) =>
    stderr.line(`  ${outcome.result.padEnd(8)}${describeObject(outcome)}: ${outcome.detail}`, STYLES[outcome.result]);
  const fixes = await admin.fix(report.findings, { rules, minAgeMs, max, yes, settleIn, onOutcome }, backupDir);
  if (flags.output) printObject({ ...report, fixes }, flags.output);
  if (fixes.length === 0) return statusOf(report);

  const second = await scan(admin, flags);
  stderr.line(`A second scan finds ${second.total.leaks === 0 ? "no leaks" : counted(second.total.leaks, "leak")}.`);
  for (const { kind, reason } of second.unscanned) stderr.line(`It could not read every ${kind}: ${reason}`, "yellow");
  const results = new Set(fixes.map(({ result }) => result));
  if (results.has("failed")) return EXIT.unavailable;
  // What has only just been deleted is too young for the scan to see.
  return Math.max(statusOf(second), results.has("pending") ? EXIT.failed : EXIT.success);
}

function statusOf({ unscanned, total }: AuditReport): number {
  if (unscanned.length > 0) return EXIT.unavailable;
  return total.leaks > 0 ? EXIT.failed : EXIT.success;
}

function scan(admin: AdminService, { selector, minAge, rule, match }: AuditFlags): Promise<AuditReport> {
  return admin.audit({ labelSelector: selector, minAgeMs: minAge, rules: rule, match });
}

function printReport({ findings, tooYoung, retained, ledgers, held, scanned, unscanned, total }: AuditReport): void {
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
  const open = ledgers.flatMap(({ namespace, name, standing, entries }) => [
    `${namespace}/${name}, which ${STANDINGS[standing]}`,
    ...firstFew(entries, describeEntry, MAX_ENTRIES_SHOWN).map((line) => `  ${line}`),
  ]);
  printSection("What Wakeless's runs still owe", open);
  const kept = retained.map(
    ({ kind, count, holds, reason }) =>
      `${counted(count, kind === "PersistentVolumeClaim" ? "claim" : "finished pod")}${holding(holds)}: ${reason}`,
  );
  printSection("Retained by policy, and no leak", kept);
  printSection(
    "Could not be read",
    unscanned.map(({ kind, reason }) => `${kind}: ${reason}`),
  );
  const read = Object.entries(scanned).flatMap(([kind, count]) => (count > 0 ? counted(count, kind) : []));
  stdout.line(`Read ${read.join(", ") || "nothing"}.`, "dim");
  const amounts = [held.retained, held.blocked].map(describeHoldings);
  if (amounts.some(Boolean)) stdout.line(`Retained: ${amounts[0] || "nothing"}. Blocked: ${amounts[1] || "nothing"}.`);
  const leaks = total.leaks === 0 ? "no leaks" : counted(total.leaks, "leak") + holding(total.holds);
  const advice = total.advice === 0 ? "" : `; ${counted(total.advice, "piece")} of advice`;
  const unjudged = tooYoung.length === 0 ? "" : `; ${tooYoung.length} too young to judge`;
  stdout.line(`Total: ${leaks}${advice}${unjudged}.${unscanned.length > 0 ? " The scan is incomplete." : ""}`, "bold");
}

function printFinding(finding: Finding): void {
  const facts = `for ${describeAge(finding.ageSeconds)}${holding(finding.holds)}`;
  stdout.write(`  ${stdout.paint(describeObject(finding), "bold")}  ${stdout.paint(facts, "dim")}\n`);
  stdout.line(`    ${finding.evidence}`);
  if (finding.rule === "unsettled-debt")
    for (const entry of finding.entries ?? []) stdout.line(`      ${describeEntry(entry)}`);
  stdout.line(`    Fix: ${finding.fix}`);
}

function describeEntry(entry: Obligation): string {
  const { state, since, reason } = entry;
  return `${describeObligation(entry)}; ${state} since ${wholeSeconds(since)}${reason ? `: ${reason}` : ""}`;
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
