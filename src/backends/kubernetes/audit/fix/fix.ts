// `audit --fix`: the plan, the question, and what became of each object.
import { mkdir } from "node:fs/promises";
import { describeObject, type Finding, type RuleName } from "../../../../model/audit.ts";
import type { Feedback } from "../../../../model/feedback.ts";
import { UnavailableError } from "../../../../model/service-errors.ts";
import { messageOf } from "../../../../util/errors.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { counted } from "../../../../util/words.ts";
import type { Cluster } from "../../connect.ts";
import { Fixer, type Outcome } from "./fixer.ts";
import { type Plan, planFixes, type Step } from "./plan.ts";

export interface FixOptions {
  readonly rules?: readonly RuleName[] | undefined;
  readonly minAgeMs: number;
  /** How many objects it may change. */
  readonly max: number;
  readonly yes?: boolean | undefined;
  /** Where each object is saved first. */
  readonly backupFolder: string;
  readonly onOutcome: (outcome: Outcome) => void;
}

export async function fixLeaks(
  cluster: Cluster,
  findings: readonly Finding[],
  options: FixOptions,
  { say, confirm }: Feedback,
): Promise<Outcome[]> {
  const { rules = [], minAgeMs, max, yes, backupFolder, onOutcome } = options;
  const plan = planFixes(findings, rules, max);
  const steps = plan.stages.flat();
  say("info", steps.length === 0 ? "\nNothing to fix." : `\nPlan for context ${cluster.context} (${cluster.server}):`);
  for (const step of steps) say("info", `  ${describeObject(step.finding)}: ${describeStep(step)}`);
  for (const line of describeLeft(plan, max)) say("info", line);
  if (steps.length === 0) return [];
  if (!yes) {
    await confirm(
      `Change ${counted(steps.length, "object")}?`,
      "there is no terminal to ask on: give --rule and --yes",
    );
  }

  await mkdir(backupFolder, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new UnavailableError(`cannot save objects in ${backupFolder}, so nothing was changed: ${messageOf(error)}`);
  });
  say("progress", `Each object is saved first, in ${backupFolder}`);
  const { client } = cluster;
  return new Fixer({ client, clock: systemClock, minAgeMs, backupFolder, onOutcome }).carryOut(plan);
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
