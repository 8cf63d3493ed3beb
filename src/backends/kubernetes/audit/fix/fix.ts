// `audit --fix`: the plan, the question, and what became of each object.
import { mkdir } from "node:fs/promises";
import { describeObject, type Finding, type RuleName } from "../../../../model/audit.ts";
import type { Feedback } from "../../../../model/feedback.ts";
import { UnavailableError } from "../../../../model/service-errors.ts";
import { messageOf } from "../../../../util/errors.ts";
import { groupBy } from "../../../../util/lists.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { counted } from "../../../../util/words.ts";
import type { Cluster } from "../../connect.ts";
import { DEBT } from "../facts/kinds.ts";
import { Fixer, type FixerOptions, type Outcome } from "./fixer.ts";
import { type Plan, planFixes, type Step } from "./plan.ts";

export interface FixOptions extends Pick<FixerOptions, "minAgeMs" | "backupFolder" | "settleIn" | "onOutcome"> {
  readonly rules?: readonly RuleName[] | undefined;
  /** How many objects it may change. */
  readonly max: number;
  readonly yes?: boolean | undefined;
}

export async function fixLeaks(
  cluster: Cluster,
  findings: readonly Finding[],
  options: FixOptions,
  { say, confirm }: Feedback,
): Promise<Outcome[]> {
  const { rules = [], max, yes, backupFolder } = options;
  const plan = planFixes(findings, rules, max);
  const steps = plan.stages.flat();
  say("info", steps.length === 0 ? "\nNothing to fix." : `\nPlan for context ${cluster.context} (${cluster.server}):`);
  for (const step of steps) say("info", `  ${describeObject(step.finding)}: ${describeStep(step, options)}`);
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
  return new Fixer({ ...options, client: cluster.client, clock: systemClock }).carryOut(plan);
}

function describeStep({ deletes, releases, finding }: Step, { settleIn = finding.namespace }: FixOptions): string {
  if (finding.kind === DEBT.name) return `have the controller settle it in namespace ${settleIn} (${finding.rule})`;
  const removal = `remove ${releases.join(", ")}`;
  if (!deletes) return `${removal} (${finding.rule})`;
  return `delete${releases.length > 0 ? `, then ${removal}` : ""} (${finding.rule})`;
}

function describeLeft({ left }: Plan, max: number): string[] {
  const byReason = groupBy(left, ({ finding, because }) => {
    if (because === "unnamed") return `fixed only with --rule ${finding.rule}`;
    return because === "max" ? `beyond --max ${max}` : "see the fix in the report";
  });
  return Array.from(byReason, ([reason, leaks]) => `Leaving ${counted(leaks.length, "leak")}: ${reason}.`);
}
