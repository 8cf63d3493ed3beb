// What surrounds a template's work, from the outside in, and which code runs which type of template.
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { isHeldBack } from "../../model/run/stored-run.ts";
import type { Done, Invocation, RunContext, RunTemplate } from "../context/frame.ts";
import { inSlot, releasingSlot, type Slots } from "../context/slots.ts";
import { withLocks } from "../policies/locks/acquire.ts";
import { invalidatingStaleHits, memoized } from "../policies/memoize.ts";
import { measured } from "../policies/metrics.ts";
import { runAttempts } from "../policies/retry/attempts.ts";
import { owingTeardown } from "../policies/teardown/owing.ts";
import { checkInputChoices } from "../scope/choices.ts";
import { executorPodTask } from "../tasks/executor-task.ts";
import { pluginTask } from "../tasks/plugin-task.ts";
import { podTask } from "../tasks/pod/pod-task.ts";
import { stepContract } from "../tasks/pod/step-contract.ts";
import { suspendTask } from "../tasks/suspend-task.ts";
import { runTask, type TaskKind } from "../tasks/task.ts";
import { interruption } from "./boundary.ts";
import { endWithError } from "./call.ts";
import { runDag } from "./dag.ts";
import { runSteps } from "./steps.ts";

const runOwing: RunTemplate = (invocation, done) => owingTeardown(invocation, runOnce, done);
const runMeasured: RunTemplate = (invocation, done) => measured(invocation, runOwing, done);
const runAttempt: RunTemplate = (invocation, done) => invalidatingStaleHits(invocation, runMeasured, done);
const runRetried: RunTemplate = (invocation, done) => runAttempts(invocation, runAttempt, done);
const runMemoized: RunTemplate = (invocation, done) => memoized(invocation, runRetried, done);

export function runTemplate(invocation: Invocation, done: Done): void {
  const { frame, place, template, scope, nodeFields } = invocation;
  const { gate, nodes } = frame.run;
  const error = catchTemplateError(() => checkInputChoices(template, nodeFields.inputs, scope));
  if (error instanceof TemplateError && !nodes.begun(place.name)) return endWithError(frame, place, error, done);
  const finish: Done = (node) => {
    const stored = nodes.named(place.name);
    if (!stored || !isHeldBack(stored)) return done(node);
    const message = frame.cancellation.cause?.summary ?? interruption(frame)?.message;
    nodes.end(stored, place.within, { phase: "Failed", message, reason: frame.cancellation.cause?.reason });
    done(stored);
  };
  if (!template.synchronization && !template.memoize) return runMemoized(invocation, finish);
  inSlot(gate, frame, place, (leave) => withLocks(invocation, runMemoized, leave), finish);
}

function runOnce(invocation: Invocation, done: Done): void {
  const { run } = invocation.frame;
  const { steps, dag, suspend, plugin, resource, http, data } = invocation.template;
  if (steps) return runSteps(invocation, steps, countedAsOpen(run, steps.flat().length, done));
  if (dag) return runDag(invocation, dag, countedAsOpen(run, dag.tasks.length, done));
  if (suspend) return runLeaf(invocation, suspendTask(invocation), run.gate, done);
  if (plugin) return runLeaf(invocation, pluginTask(invocation), run.gate, done);
  const kind =
    resource || http || data ? executorPodTask(invocation) : podTask(run, (node) => stepContract(invocation, node));
  runLeaf(invocation, kind, run.podSlots, done);
}

function countedAsOpen({ capacity }: RunContext, stepCount: number, done: Done): Done {
  const close = capacity.openTemplate(stepCount);
  return (node) => {
    close();
    done(node);
  };
}

function runLeaf(invocation: Invocation, kind: TaskKind, slots: Slots, done: Done): void {
  const { frame, place, onReady } = invocation;
  const start = (finish: Done, releaseSlot: () => void): void =>
    runTask({ ...invocation, onReady: releasingSlot(onReady, releaseSlot) }, kind, finish);
  inSlot(slots, frame, place, start, done);
}
