// Which code runs which type of template.
import { runAttempts } from "../retry/attempts.ts";
import { podTask } from "../tasks/pod/pod-task.ts";
import { stepContract } from "../tasks/pod/step-contract.ts";
import { runTask } from "../tasks/task.ts";
import { inSlot } from "./admission.ts";
import { runDag } from "./dag.ts";
import type { Done, Invocation } from "./frame.ts";
import { runSteps } from "./steps.ts";

export function runTemplate(invocation: Invocation, done: Done): void {
  runAttempts(invocation, runOnce, done);
}

function runOnce(invocation: Invocation, done: Done): void {
  const { frame, place, template } = invocation;
  if (template.steps) return runSteps(invocation, template.steps, done);
  if (template.dag) return runDag(invocation, template.dag, done);
  const kind = podTask(frame.run, (node) => stepContract(invocation, node));
  inSlot(frame.run.podSlots, frame, place, (finish) => runTask(invocation, kind, finish), done);
}
