// `audit --fix`: the plan, the question, and what became of each object.
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { Fixer, type Outcome } from "../../backends/kubernetes/audit/fix/fixer.ts";
import { type Plan, planFixes, type Step } from "../../backends/kubernetes/audit/fix/plan.ts";
import { findHome } from "../../backends/local/home.ts";
import type { Finding } from "../../model/audit.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { counted } from "../../util/words.ts";
import type { Cluster } from "../kube/connect.ts";
import { confirm } from "../terminal/confirm.ts";
import { stderr, type Style } from "../terminal/terminal.ts";
import type { AuditFlags } from "./options.ts";
import { describeObject } from "./report.ts";

const STYLES: Record<Outcome["result"], Style> = { fixed: "green", pending: "yellow", skipped: "dim", failed: "red" };

export async function fixLeaks(cluster: Cluster, findings: readonly Finding[], flags: AuditFlags): Promise<Outcome[]> {
  const plan = planFixes(findings, flags.rule ?? [], flags.max);
  const steps = plan.stages.flat();
  stderr.line(steps.length === 0 ? "\nNothing to fix." : `\nPlan for context ${cluster.context} (${cluster.server}):`);
  for (const step of steps) stderr.line(`  ${describeObject(step.finding)}: ${describeStep(step)}`);
  for (const line of describeLeft(plan, flags.max)) stderr.line(line);
  if (steps.length === 0) return [];
  if (!flags.yes) {
    await confirm(
      `Change ${counted(steps.length, "object")}?`,
      "there is no terminal to ask on: give --rule and --yes",
    );
  }

  const stamp = new Date().toISOString().replaceAll(/[-:]|\.\d+/g, "");
  const backupFolder = resolve(flags.backupDir ?? join(findHome(), "audit", stamp));
  await mkdir(backupFolder, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new UnavailableError(`cannot save objects in ${backupFolder}, so nothing was changed: ${messageOf(error)}`);
  });
  stderr.line(`Each object is saved first, in ${backupFolder}`, "dim");
  const onOutcome = (outcome: Outcome): void =>
    stderr.line(`  ${outcome.result.padEnd(8)}${describeObject(outcome)}: ${outcome.detail}`, STYLES[outcome.result]);
  const { client } = cluster;
  return new Fixer({ client, clock: systemClock, minAgeMs: flags.minAge, backupFolder, onOutcome }).carryOut(plan);
}

function describeStep({ deletes, releases, finding }: Step): string {
  const removal = `remove ${releases.join(", ")}`;
  if (!deletes) return `${removal} (${finding.rule})`;
  return `delete${releases.length > 0 ? `, then ${removal}` : ""} (${finding.rule})`;
}

function describeLeft({ left }: Plan, max: number): string[] {
  const counts = new Map<string, number>();
  for (const { finding, because } of left) {
    const reason = {
      manual: "see the fix in the report",
      unnamed: `fixed only with --rule ${finding.rule}`,
      max: `beyond --max ${max}`,
    }[because];
    counts.set(reason, (counts.get(reason) ?? 0) + 1);
  }
  return Array.from(counts, ([reason, count]) => `Leaving ${counted(count, "leak")}: ${reason}.`);
}
