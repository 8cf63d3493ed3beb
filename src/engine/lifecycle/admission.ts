// From a run that is new, or is retried by hand, to one that is Running: it is prepared, and waits for its locks.
import * as z from "zod";
import { formatTime } from "../../expression/time.ts";
import { catchMistake, TemplateError } from "../../model/errors.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { type WorkflowSpec, workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { TURN } from "../../model/run/locks.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import { Cancellation } from "../context/cancellation.ts";
import { exitHookOf } from "../graph/step.ts";
import { releaseBeforeAdmission } from "../policies/locks/release.ts";
import { awaitLocks, lockNames } from "../policies/locks/waiting.ts";
import { shutdownMessage } from "../policies/retry/decision.ts";
import { checkArgumentChoices } from "../scope/choices.ts";
import { globalScope, type World } from "../scope/globals.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";
import { applyDefaults, preparationOf } from "./preparation.ts";

export const DELETED_MESSAGE = "the run was deleted";
/**
 * How long a stopped run still tries to read its templates, which have its exit handler and its retention. It outlasts
 * two requests that are never answered.
 */
const STOPPED_READING_MS = 75_000;

const shutdownSchema = z.object({ shutdown: workflowSpecSchema.shape.shutdown });

/** Calls back with the spec once the run is Running, or with its outcome if it never will be. */
export function beginRun(state: RunState, world: World, done: (result: WorkflowSpec | Outcome) => void): void {
  const { workQueue, children, reader, record } = state;
  setPhase(record, "Pending");
  applyDefaults(state);
  if (record.isDeleting) return done({ phase: "Failed", message: DELETED_MESSAGE });

  const { shutdown } = shutdownSchema.safeParse(record.run.spec).data ?? {};
  const stop = new Cancellation();
  const timer = workQueue.item(() => shutdown && stop.cancel({ message: shutdownMessage(shutdown) }));
  if (shutdown) timer.wakeAt(workQueue.now + STOPPED_READING_MS);

  reader.withObjects(preparationOf(state, world), stop, (prepared) => {
    timer.wakeAt(undefined);
    if (!prepared) return done({ phase: "Failed", message: stop.cause?.message });
    if (prepared instanceof TemplateError) return done({ phase: "Error", message: prepared.message });
    if ("phase" in prepared) return done(prepared);
    const mistake = catchMistake(() => checkArgumentChoices(prepared, globalScope(record, prepared, world)));
    if (mistake instanceof TemplateError) return done({ phase: "Error", message: mistake.message });
    awaitAdmission(state, prepared, world, (refusal) => {
      if (refusal) return done(refusal);
      setPhase(record, "Running");
      record.update({ startedAt: formatTime(startOfGeneration(state)), message: undefined });
      record.announce({ type: "Normal", reason: "WorkflowRunning", message: "Workflow Running" });
      children.outbox.guardChildren();
      done(prepared);
    });
  });
}

export function runHolder({ run: { metadata } }: RunRecord): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** Pods are told apart by the start of their pass, and a retry by hand can come within the same second. */
function startOfGeneration({ workQueue, children }: RunState): number {
  let start = workQueue.now;
  for (const { metadata } of children.cache.present()) {
    const earlier = timeOf(metadata.annotations?.[ANNOTATION.generation]) ?? 0;
    start = Math.max(start, Math.min(earlier, workQueue.now + 1000) + 1000);
  }
  return start;
}

function setPhase(record: RunRecord, phase: "Pending" | "Running"): void {
  record.update({ phase, progress: record.status.progress ?? "0/0" });
  record.updateMetadata("labels", { [LABEL.phase]: phase, [LABEL.completed]: "false" });
  record.updateMetadata("annotations", { [ANNOTATION.podNameFormat]: "v2" });
}

/** Its turn comes first, so that a run which holds a lock never waits for one that waits for that lock. */
function awaitAdmission(state: RunState, spec: WorkflowSpec, world: World, done: (refusal?: Outcome) => void): void {
  const { record, settings } = state;
  const { shutdown, priority, synchronization } = spec;
  const locks = catchMistake(() =>
    synchronization ? lockNames(synchronization, record.run.metadata.namespace, globalScope(record, spec, world)) : [],
  );
  if (locks instanceof TemplateError) return done({ phase: "Error", message: locks.message });
  const claims = [
    { holder: TURN, locks: settings.takesTurns ? [TURN] : [] },
    { holder: runHolder(record), locks },
  ].filter((claim) => claim.locks.length > 0);
  // Only an exit handler is worth waiting for.
  if (shutdown && claims.length > 0 && (shutdown === "Terminate" || !exitHookOf(spec))) {
    return done({ phase: "Failed", message: shutdownMessage(shutdown) });
  }

  const onWaiting = (_: string, message: string): void => record.update({ message });
  const next = (): void => {
    const claim = claims.shift();
    if (!claim) return done();
    awaitLocks(state, { ...claim, priority, cancellation: new Cancellation(), onWaiting }, (outcome) =>
      outcome instanceof TemplateError ? done({ phase: "Error", message: outcome.message }) : next(),
    );
  };
  releaseBeforeAdmission(state, next);
}
