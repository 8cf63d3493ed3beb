// Admits a new or retried run: it is prepared, waits for its locks, and becomes Running.
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { podGeneration } from "../../model/run/generation.ts";
import { PARALLELISM_LOCK, runHolder } from "../../model/run/locks.ts";
import { DELETED_MESSAGE, shutdownMessage } from "../../model/run/messages.ts";
import type { Wait } from "../../model/run/node-state.ts";
import { shutdownOf } from "../../model/run/spec.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { exactTime, timeOf } from "../../model/time.ts";
import { Cancellation } from "../context/cancellation.ts";
import { awaitStoppedTeardowns } from "../context/stopped-pods.ts";
import { exitHookOf } from "../graph/step.ts";
import { awaitLocks, lockNames } from "../policies/locks/acquire.ts";
import { releaseBeforeAdmission } from "../policies/locks/release.ts";
import { checkArgumentChoices } from "../scope/choices.ts";
import { type Environment, globalScope } from "../scope/globals.ts";
import { runArguments } from "../scope/parameters.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";
import type { Teardowns } from "../teardown/teardowns.ts";
import { applyDefaults, preparationOf } from "./preparation.ts";

/**
 * How long a stopped run still tries to read its templates, which have its exit handler and its retention. It outlasts
 * two requests that are never answered.
 */
const STOPPED_READING_MS = 75_000;
const EARLIER_TEARDOWNS = "for the teardowns from before it was retried";

/** Calls back with the spec once the run is Running, or with its outcome if it never will be. */
export function beginRun(
  state: RunState,
  teardowns: Teardowns,
  env: Environment,
  done: (result: WorkflowSpec | Outcome) => void,
): void {
  const { workQueue, children, reader, record } = state;
  applyDefaults(state);
  setPhase(record, "Pending");
  if (record.isDeleting) return done({ phase: "Failed", message: DELETED_MESSAGE, reason: "Deleted" });

  const shutdown = shutdownOf(record.run);
  record.update({ shutdown });
  const stop = new Cancellation();
  const timer = workQueue.item(
    () => shutdown && stop.cancel({ message: shutdownMessage(shutdown), reason: "Shutdown" }),
  );
  if (shutdown) timer.wakeAt(workQueue.now + STOPPED_READING_MS);

  reader.withObjects(preparationOf(state, env), stop, (prepared) => {
    timer.wakeAt(undefined);
    if (!prepared) return done({ phase: "Failed", ...stop.cause });
    if (prepared instanceof TemplateError) return done({ phase: "Error", message: prepared.message });
    if ("phase" in prepared) return done(prepared);
    const args = runArguments(record.status, prepared);
    const error = catchTemplateError(() => checkArgumentChoices(args, globalScope(record, prepared, env)));
    if (error instanceof TemplateError) return done({ phase: "Error", message: error.message });
    awaitAdmission(state, teardowns, prepared, env, (failure) => {
      if (failure) return done(failure);
      setPhase(record, "Running");
      record.update({ startedAt: exactTime(startOfGeneration(state)), message: undefined, waiting: undefined });
      record.update({ estimatedDuration: state.settings.estimateDuration?.(record.run) });
      record.emitEvent({ type: "Normal", reason: "WorkflowRunning", message: "Workflow Running" });
      children.outbox.guardChildren();
      done(prepared);
    });
  });
}

/** Each generation needs a start of its own, later than that of every pod, whatever the clocks have done. */
function startOfGeneration({ workQueue, children, record: { status } }: RunState): number {
  let start = Math.max(workQueue.now, (status.retries && timeOf(status.startedAt)) || 0);
  for (const child of children.cache.present()) {
    const earlier = timeOf(podGeneration(child)) ?? 0;
    start = Math.max(start, Math.min(earlier, workQueue.now + 1000) + 1);
  }
  return start;
}

function setPhase(record: RunRecord, phase: "Pending" | "Running"): void {
  record.update({ phase, endReason: undefined, progress: record.status.progress ?? "0/0" });
  record.updateMetadata("labels", { [LABEL.phase]: phase, [LABEL.completed]: "false" });
  record.updateMetadata("annotations", { [ANNOTATION.podNameFormat]: "v2" });
}

/** The parallelism lock comes first, so that a run never holds a lock that an admitted run is waiting for. */
function awaitAdmission(
  state: RunState,
  teardowns: Teardowns,
  spec: WorkflowSpec,
  env: Environment,
  done: (failure?: Outcome) => void,
): void {
  const { record, settings } = state;
  const { namespace } = record.run.metadata;
  const { shutdown, priority, synchronization } = spec;
  const locks = catchTemplateError(() =>
    synchronization ? lockNames(synchronization, namespace, globalScope(record, spec, env)) : [],
  );
  if (locks instanceof TemplateError) return done({ phase: "Error", message: locks.message });
  const claims = [
    { holder: PARALLELISM_LOCK, locks: settings.limitsParallelism?.(namespace) ? [PARALLELISM_LOCK] : [] },
    { holder: runHolder(record.run), locks },
  ].filter((claim) => claim.locks.length > 0);
  // Only an exit handler is worth waiting for.
  const mayWait = claims.length > 0 || !teardowns.areSettled;
  if (shutdown && mayWait && (shutdown === "Terminate" || !exitHookOf(spec))) {
    return done({ phase: "Failed", message: shutdownMessage(shutdown), reason: "Shutdown" });
  }

  const onWaiting = (message: string, waiting: Wait): void => {
    if (message !== record.status.message) record.update({ message, waiting });
  };
  const next = (): void => {
    const claim = claims.shift();
    if (!claim) return done();
    awaitLocks(state, { ...claim, priority, cancellation: new Cancellation(), onWaiting }, (outcome) =>
      outcome instanceof TemplateError ? done({ phase: "Error", message: outcome.message }) : next(),
    );
  };
  if (!teardowns.areSettled) record.showWait(EARLIER_TEARDOWNS, "they are due, and its steps make those things anew");
  teardowns.whenSettled(() =>
    awaitStoppedTeardowns(state, () => {
      record.showWait(EARLIER_TEARDOWNS, undefined);
      releaseBeforeAdmission(state, next);
    }),
  );
}
