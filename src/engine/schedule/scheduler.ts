// Every decision about one CronWorkflow.
//
// A time starts one run, whenever a controller dies:
// 1. The time is claimed, by a conditional write of `lastScheduledTime` and of an active entry with no UID.
// 2. The run is created behind a gate, by whichever controller finds a claim and no run.
// 3. The run's UID is stored in the entry.
// 4. The gate is lifted. A gated run that no entry means came too late, and is deleted.
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import { layerOf, type Variables } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { substitute } from "../../expression/tags.ts";
import { formatTime } from "../../expression/time.ts";
import { Instant } from "../../expression/time/instant.ts";
import { toText, typeName, type Value } from "../../expression/value.ts";
import { evaluateWhen } from "../../expression/when.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { checkCronWorkflow } from "../../model/manifest/check.ts";
import { describeProblem, isError } from "../../model/manifest/problem.ts";
import type { CronWorkflow } from "../../model/manifest/schema/workflow.ts";
import type { CronRun, CronStatus, StoredCron } from "../../model/stored-cron.ts";
import { timeOf } from "../../model/time.ts";
import { CRON_TYPE, referenceTo, runNameOf, scheduledRun } from "./scheduled-run.ts";
import { isStray, isUnderWay, surplusRuns, tally } from "./tally.ts";
import { Timetable } from "./timetable.ts";

/** How late a run may still start if its time came while we were watching, with no longer deadline. */
const MIN_STARTING_DEADLINE_MS = 60_000;

const MAX_SHOWN_PROBLEMS = 5;

export interface SchedulerOptions {
  readonly localZone: string;
  /** Since when a controller has been watching. Earlier times need `startingDeadlineSeconds`. */
  readonly watchedSince: number;
  readonly random: () => number;
}

export interface Decision {
  /** To be stored before anything else is done, on condition that the object has not changed. */
  readonly status: CronStatus;
  /** For the annotation, when a time is claimed. */
  readonly usedSchedule?: string;
  /** `replaced` are terminated first. */
  readonly submission?: { readonly name: string; readonly manifest: object; readonly replaced: readonly CronRun[] };
  /** Gated runs that the status records, and so may start. */
  readonly recorded: readonly CronRun[];
  readonly surplus: readonly CronRun[];
  readonly wakeAt?: number;
  /** Whether the decision depends on which runs are still under way, so that a stale cache will not do. */
  readonly weighsRuns?: boolean;
  /** To be called once the status is stored. */
  readonly commit?: () => void;
}

type Step = Partial<Omit<Decision, "recorded" | "surplus">>;

/** A stored CronWorkflow's spec, checked and ready to follow. */
interface Rules {
  readonly spec: CronWorkflow["spec"];
  readonly timetable: Timetable;
}

/** Why a run could not be created. */
interface SubmissionError {
  readonly name: string;
  readonly message: string;
  readonly isFinal: boolean;
}

export class Scheduler {
  readonly #options: SchedulerOptions;
  /** The timetable that is being followed: unset at first, and null while none is. */
  #following: string | null | undefined;
  /** Times up to this one are no longer fresh, and can only be caught up. */
  #freshAfter: number;
  /** Times up to this one are settled for good. */
  #settledUntil = 0;
  #error: SubmissionError | undefined;

  constructor(options: SchedulerOptions) {
    this.#options = options;
    this.#freshAfter = options.watchedSince;
  }

  refused(error: SubmissionError): void {
    this.#error = error;
  }

  decide(stored: StoredCron, known: readonly CronRun[], now: number): Decision {
    const strays = known.filter((run) => isStray(stored, run));
    const runs = known.filter((run) => !strays.includes(run));
    const { unmet, ...counts } = tally(stored, runs);
    const cron = { ...stored, status: { ...stored.status, ...counts } };
    const scope = cronScope(cron, { now: () => now, random: this.#options.random });
    const rules = rulesOf(cron, this.#options.localZone);
    cron.status = withPhase(cron.status, rules, scope);
    const isIdle = cron.status.phase === "Stopped" || cron.status.conditions.some(({ type }) => type === "SpecError");
    const followed = typeof rules === "string" || isIdle || rules.spec.suspend ? undefined : rules;
    this.#follow(cron, followed, now);

    const recorded = runs.filter((run) => run.isGated && run.presence === "present");
    const surplus = [...strays, ...(typeof rules === "string" ? [] : surplusRuns(rules.spec, runs))].filter(
      ({ presence }) => presence === "present",
    );
    const claim = unmet.at(-1);
    if (claim) {
      const claimedAt = timeOf(cron.status.lastScheduledTime) ?? 0;
      const error = this.#error?.name === claim.name ? this.#error : undefined;
      const isOpen = claim.name === runNameOf(cron, claimedAt) && !error?.isFinal;
      if (followed && isOpen && now <= expiryOf(followed, claimedAt)) {
        return { recorded, surplus, ...submissionOf(cron, followed, runs, claimedAt) };
      }
      const problem = `Failed to submit Workflow ${claim.name}: ${error?.message ?? "it was no longer due"}`;
      cron.status = withCondition(cron.status, "SubmissionError", problem);
    }
    const step = followed && { wakeAt: followed.timetable.next(now), ...this.#start(cron, followed, runs, scope) };
    return { status: cron.status, recorded, surplus, ...step };
  }

  #follow({ metadata, status }: StoredCron, rules: Rules | undefined, now: number): void {
    const text = rules?.timetable.text ?? null;
    if (this.#following !== undefined && this.#following !== text) this.#freshAfter = now;
    this.#following = text;
    this.#freshAfter = Math.max(this.#freshAfter, timeOf(metadata.creationTimestamp) ?? 0);
    this.#settledUntil = Math.max(this.#settledUntil, timeOf(status.lastScheduledTime) ?? 0);
  }

  #start(cron: StoredCron, rules: Rules, runs: readonly CronRun[], scope: Scope): Step {
    const { spec, timetable } = rules;
    const now = scope.now();
    const deadlineMs = (spec.startingDeadlineSeconds ?? 0) * 1000;
    const usedSchedule = cron.status.lastScheduledTime && cron.metadata.annotations?.[ANNOTATION.lastUsedSchedule];
    const mayCatchUp = deadlineMs > 0 && usedSchedule === timetable.text;
    const after = Math.min(this.#freshAfter, mayCatchUp ? now - deadlineMs - 1 : now);
    const scheduledAt = timetable.latest(Math.max(after, this.#settledUntil), now);
    if (scheduledAt === undefined) return {};

    const name = runNameOf(cron, scheduledAt);
    const commit = (): void => void (this.#settledUntil = scheduledAt);
    const refuse = (why: string): Step => ({
      status: withCondition(cron.status, "SubmissionError", `${name} was not submitted: ${why}`),
      commit,
    });
    if (now > expiryOf(rules, scheduledAt)) return refuse("the controller came to it too late");
    const wanted = attempt(() => isWanted(spec.when, scope));
    if (wanted instanceof ExpressionError) return refuse(`spec.when: ${wanted.message}`);
    if (!wanted) return { commit };
    if (spec.concurrencyPolicy === "Forbid" && runs.some(isUnderWay)) {
      return { weighsRuns: true, commit: () => void (this.#freshAfter = now) };
    }
    const status = withCondition({ ...cron.status, lastScheduledTime: formatTime(scheduledAt) }, "SubmissionError");
    return { usedSchedule: timetable.text, ...submissionOf({ ...cron, status }, rules, runs, scheduledAt) };
  }
}

function expiryOf({ spec }: Rules, scheduledAt: number): number {
  return scheduledAt + Math.max((spec.startingDeadlineSeconds ?? 0) * 1000, MIN_STARTING_DEADLINE_MS);
}

/** The phase, and whether the spec can be followed. */
function withPhase(status: CronStatus, rules: Rules | string, scope: Scope): CronStatus {
  if (typeof rules === "string") return withCondition(status, "SpecError", rules);
  const stops = status.phase === "Stopped" || attempt(() => shouldStop(rules.spec.stopStrategy?.expression, scope));
  const problem = stops instanceof ExpressionError ? `spec.stopStrategy.expression: ${stops.message}` : undefined;
  return withCondition({ ...status, phase: stops === true ? "Stopped" : "Active" }, "SpecError", problem);
}

function submissionOf(
  cron: StoredCron,
  { spec, timetable }: Rules,
  runs: readonly CronRun[],
  scheduledAt: number,
): Omit<Decision, "recorded" | "surplus"> {
  const name = runNameOf(cron, scheduledAt);
  const replaced = spec.concurrencyPolicy === "Replace" ? runs.filter(isUnderWay) : [];
  return {
    status: { ...cron.status, active: [...cron.status.active, referenceTo(name, cron.metadata.namespace)] },
    submission: { name, manifest: scheduledRun(cron, spec, scheduledAt), replaced },
    wakeAt: timetable.next(scheduledAt),
  };
}

/** No message takes the condition away. */
function withCondition(status: CronStatus, type: "SpecError" | "SubmissionError", message?: string): CronStatus {
  const others = status.conditions.filter((condition) => condition.type !== type);
  const conditions = message === undefined ? others : [...others, { type, status: "True", message }];
  return { ...status, conditions: conditions.toSorted((a, b) => (a.type < b.type ? -1 : 1)) };
}

/** What `when` and `stopStrategy` can read. */
function cronScope({ metadata, status }: StoredCron, env: Pick<Scope, "now" | "random">): Scope {
  const lastScheduledAt = timeOf(status.lastScheduledTime);
  const variables: Variables = new Map<string, Value>([
    ["cronworkflow.name", metadata.name],
    ["cronworkflow.namespace", metadata.namespace],
    [
      "cronworkflow.lastScheduledTime",
      lastScheduledAt === undefined ? null : Instant.fromMilliseconds(lastScheduledAt),
    ],
    ["cronworkflow.succeeded", BigInt(status.succeeded)],
    ["cronworkflow.failed", BigInt(status.failed)],
  ]);
  for (const section of ["labels", "annotations"] as const) {
    const entries = new Map(Object.entries(metadata[section] ?? {}));
    variables.set(`cronworkflow.${section}`, entries).set(`cronworkflow.${section}.json`, toText(entries));
    for (const [key, value] of entries) variables.set(`cronworkflow.${section}.${key}`, value);
  }
  return { ...layerOf(variables), ...env };
}

function isWanted(when: string | undefined, scope: Scope): boolean {
  return evaluateWhen(substitute(when ?? "", scope, () => true));
}

function shouldStop(expression: string | undefined, scope: Scope): boolean {
  const result = expression === undefined ? false : evaluateExpression(expression, scope);
  if (typeof result !== "boolean") throw new ExpressionError(`the result is of type ${typeName(result)}, not bool`);
  return result;
}

/** A text says why the spec cannot be followed. */
function rulesOf({ metadata, spec: written }: StoredCron, localZone: string): Rules | string {
  const { cron, problems } = checkCronWorkflow({ ...CRON_TYPE, metadata: { name: metadata.name }, spec: written });
  if (!cron) return problems.filter(isError).slice(0, MAX_SHOWN_PROBLEMS).map(describeProblem).join("; ");
  const { spec } = cron;
  const instanceId = spec.workflowMetadata?.labels?.[LABEL.instanceId];
  if (instanceId !== undefined && instanceId !== metadata.labels?.[LABEL.instanceId]) {
    return `spec.workflowMetadata.labels: ${LABEL.instanceId} must be the CronWorkflow's own`;
  }
  const timetable = attempt(
    () => new Timetable(spec, { localZone, createdAt: timeOf(metadata.creationTimestamp) ?? 0 }),
  );
  return timetable instanceof ExpressionError ? timetable.message : { spec, timetable };
}
