// A run that has passed a limit, or met a bug of ours, gives up its entry template and still runs its exit handler.
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { exitHandlerName } from "../../model/run/node-tree.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import type { GarbageCollector } from "../cleanup/garbage-collector.ts";
import { awaitStoppedPods } from "../context/stopped-pods.ts";
import { exitHookOf } from "../graph/step.ts";
import type { RunState } from "../state/run-state.ts";
import { endOpenSteps } from "./ending.ts";

/**
 * Calls back once the run may be executed, which a sound one may at once, or with its outcome if nothing is left to
 * execute. `fault` is what has broken the engine before this one.
 */
export function windDown(
  state: RunState,
  garbageCollector: GarbageCollector,
  spec: WorkflowSpec,
  fault: string | undefined,
  done: (outcome?: Outcome) => void,
): void {
  const { nodes, record } = state;
  const message = record.status.breakdown ?? fault;
  if (message === undefined) return done();
  const isExiting = nodes.named(exitHandlerName(record.run.metadata.name)) !== undefined;
  if (isExiting && record.status.breakdown !== undefined) return done();
  record.update({ breakdown: message });
  // If the handler is under way, it is what broke.
  const mayExit = !isExiting && exitHookOf(spec) && spec.shutdown !== "Terminate" && !record.isDeleting;
  if (!mayExit) return done({ phase: "Error", message });
  endOpenSteps(state, message, true, () => {
    garbageCollector.reviewAll();
    awaitStoppedPods(state, done);
  });
}
