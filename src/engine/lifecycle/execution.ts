// Executes a valid run: its claims, its entry template and its exit handler, or else the Job that it stands for.
import { extendScope } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { hasArguments } from "../../model/manifest/rules/calls.ts";
import type { Hook } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { heldJob } from "../../model/manifest/workloads/job.ts";
import { whyStepsAreRepeated } from "../../model/run/generation.ts";
import { DELETED_MESSAGE, shutdownMessage } from "../../model/run/messages.ts";
import { exitHandlerName } from "../../model/run/node-tree.ts";
import { hasEnded, hasOwnError, isFailure, type NodeStatus, type Outcome } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import type { GarbageCollector } from "../cleanup/garbage-collector.ts";
import { Cancellation, type Cause } from "../context/cancellation.ts";
import { Capacity } from "../context/capacity.ts";
import { type Done, type Frame, mayStart, type RunContext } from "../context/frame.ts";
import { Ranks } from "../context/ranks.ts";
import { Slots } from "../context/slots.ts";
import { callTemplate } from "../graph/call.ts";
import { watchHooks } from "../graph/hooks.ts";
import { exitHookOf } from "../graph/step.ts";
import { runTemplate } from "../graph/template.ts";
import { runJob } from "../job/run-job.ts";
import { measureEnd, measureStart } from "../policies/metrics.ts";
import { type Environment, globalScope, outcomeVariables } from "../scope/globals.ts";
import { evaluateParameters, runArguments } from "../scope/parameters.ts";
import { Templates } from "../scope/templates.ts";
import type { Place } from "../state/node-table.ts";
import type { RunState } from "../state/run-state.ts";
import { DEADLINE_MESSAGE, failJobCause } from "../tasks/task.ts";
import { createPrerequisites } from "./prerequisites.ts";

const SUSPENDED_MESSAGE = "Suspended: no pod starts until spec.suspend is cleared";
const DELETED: Cause = { message: DELETED_MESSAGE, summary: DELETED_MESSAGE, reason: "Deleted" };

export function executeRun(
  state: RunState,
  garbageCollector: GarbageCollector,
  spec: WorkflowSpec,
  env: Environment,
  done: (outcome: Outcome) => void,
): void {
  const { workQueue, nodes, record } = state;
  const startedAt = timeOf(record.status.startedAt) ?? workQueue.now;
  // A run that is told to stop must be able to run its exit handler.
  const isSuspended = Boolean(spec.suspend) && !spec.shutdown;
  const run: RunContext = {
    ...state,
    garbageCollector,
    spec,
    templates: new Templates(record, spec),
    podSlots: new Slots(workQueue, isSuspended ? "closed" : spec.parallelism),
    gate: new Slots(workQueue, isSuspended ? "closed" : undefined),
    capacity: new Capacity(state),
    ranks: new Ranks(state),
    work: new Cancellation(),
    handlers: new Cancellation(),
    deadlineAt: spec.activeDeadlineSeconds === undefined ? undefined : startedAt + spec.activeDeadlineSeconds * 1000,
    runTemplate,
  };
  applyStoredStops(run);
  // The pods of those steps can be told from new ones only now that the run has its new start.
  if (whyStepsAreRepeated(record.status) !== undefined) garbageCollector.reviewAll();
  const job = record.status.restriction === "held" ? undefined : heldJob(record.run.metadata);
  if (job) return runJob(run, job, rootPlace(record.run.metadata.name), done);

  // A run that was imported under way has no values yet.
  evaluateParameters(record, spec, env);
  const globals = globalScope(record, spec, env);
  const stopWatchingDeadline = watchDeadline(run);
  measureStart(record, spec.metrics, record.status, globals);
  const conclude = (outcome: Outcome): void => {
    const { phase } = outcome;
    done(outcome);
    const scope = extendScope(globals, new Map([["workflow.status", phase]]));
    measureEnd(record, spec.metrics, { ...record.status, phase }, scope);
  };

  const runEntry = (): void => {
    record.update({ message: isSuspended ? SUSPENDED_MESSAGE : undefined, waiting: undefined });
    runEntryTemplate(run, globals, (outcome) => {
      stopWatchingDeadline();
      runExitHandler(run, globals, outcome, conclude);
    });
  };
  // A retry by hand clears the list of claims.
  const lacksClaims = Boolean(spec.volumeClaimTemplates?.length) && !record.status.persistentVolumeClaims;
  if (nodes.named(record.run.metadata.name) && !lacksClaims) runEntry();
  else createPrerequisites(run, globals, (failure) => (failure ? conclude(failure) : runEntry()));
}

/** Every reason to stop is stored, so a restart comes to the same conclusion. */
function applyStoredStops({ nodes, record, spec, work, handlers }: RunContext): void {
  const shutdown: Cause | undefined = spec.shutdown && {
    // Argo's message has these two spaces.
    message: `workflow shutdown with strategy:  ${spec.shutdown}`,
    summary: shutdownMessage(spec.shutdown),
    reason: "Shutdown",
  };
  const deletion = record.isDeleting ? DELETED : undefined;
  const ofWork = deletion ?? shutdown;
  const ofHandlers = deletion ?? (spec.shutdown === "Terminate" ? shutdown : undefined);
  if (ofWork) work.cancel(ofWork);
  if (ofHandlers) handlers.cancel(ofHandlers);
  for (const node of nodes.all()) if (verdictOf(node)?.rule === "FailJob") work.cancel(failJobCause(node));
}

function watchDeadline({ workQueue, nodes, record, work, deadlineAt }: RunContext): () => void {
  const expire = (): void => {
    if (work.cause || nodes.named(exitHandlerName(record.run.metadata.name))) return;
    work.cancel({ message: DEADLINE_MESSAGE });
    record.emitEvent({ type: "Warning", reason: "WorkflowTimedOut", message: `${record.run.metadata.name} timed out` });
  };
  const timer = workQueue.item(expire);
  if (workQueue.now >= (deadlineAt ?? Infinity)) expire();
  else timer.wakeAt(deadlineAt);
  return () => timer.wakeAt(undefined);
}

function rootPlace(name: string): Place {
  return { name, displayName: name, boundaryID: undefined, within: undefined, predecessors: () => [] };
}

function callRoot(frame: Frame, place: Place, hook: Hook, done: Done): void {
  const { globals, run } = frame;
  const args = hasArguments(hook) ? hook.arguments : runArguments(run.record.status, run.spec);
  callTemplate({ frame, place, target: hook, scope: globals, arguments: args }, done);
}

function runEntryTemplate(run: RunContext, globals: Scope, done: (outcome: Outcome) => void): void {
  const { nodes, record, spec, work } = run;
  const place = rootPlace(record.run.metadata.name);
  const { breakdown } = record.status;
  if (breakdown !== undefined) {
    const outcome = { phase: "Error", message: breakdown } as const;
    nodes.ensureUnstarted(place, outcome);
    return done(outcome);
  }
  const frame: Frame = { run, globals, cancellation: work, depth: 0 };
  const awaitHooks = watchHooks({
    frame: { ...frame, sealed: nodes.named(exitHandlerName(place.name)) !== undefined },
    place,
    hooks: spec.hooks,
    scopeFor: (root) =>
      hasEnded(root) ? extendScope(globals, outcomeVariables(root.phase, nodes, place.name)) : globals,
    call: (hook, hookPlace, scope, finish) => callRoot({ ...frame, globals: scope }, hookPlace, hook, finish),
  });
  callRoot(frame, place, { template: spec.entrypoint }, (started) => {
    // Argo's clients need a root node, also for a run that was stopped before it had one.
    const root = started ?? nodes.ensureUnstarted(place, { phase: "Failed", message: work.cause?.message });
    awaitHooks(root, () => {
      if (!isFailure(root.phase)) return done({ phase: "Succeeded" });
      const message = isTemplateError(root) ? `error in entry template execution: ${root.message}` : root.message;
      done(failureUnder(work, { phase: root.phase, message, reason: root.endReason }));
    });
  });
}

/** A cause that speaks for the run comes before what its node says. */
function failureUnder({ cause }: Cancellation, failure: Outcome): Outcome {
  return cause?.summary === undefined ? failure : { ...failure, message: cause.summary, reason: cause.reason };
}

function isTemplateError(node: NodeStatus): boolean {
  return hasOwnError(node) && node.type !== "Retry";
}

function runExitHandler(run: RunContext, entryGlobals: Scope, entry: Outcome, done: (outcome: Outcome) => void): void {
  const { handlers, nodes, record, spec } = run;
  const hook = exitHookOf(spec);
  if (!hook) return done(entry);
  const runName = record.run.metadata.name;
  const place = { ...rootPlace(exitHandlerName(runName)), nodeFlag: { hooked: true } };
  const globals = extendScope(entryGlobals, outcomeVariables(entry.phase, nodes, runName));
  const frame: Frame = { run, globals, cancellation: handlers, depth: 0, inExitHandler: true };
  if (!nodes.named(place.name)) {
    // A run that was kept from its handler has not done all of its work.
    const isCutShort = entry.phase === "Succeeded" && handlers.cause?.reason === "Shutdown";
    if (!mayStart(frame)) return done(isCutShort ? failureUnder(handlers, { phase: "Failed" }) : entry);
    // A handler may read the run's status.
    record.announce();
  }

  callRoot(frame, place, hook, (handler) => {
    if (entry.phase !== "Succeeded" || !handler || !isFailure(handler.phase)) return done(entry);
    done(failureUnder(handlers, { phase: handler.phase, message: handler.message, reason: handler.endReason }));
  });
}
