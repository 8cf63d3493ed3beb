// A run that has passed a limit, or met a bug of ours, gives up its entry template and still runs its exit handler.
import { type ChildKey, keyOf, type Pod } from "../../model/children/child.ts";
import { isAlive, isGated } from "../../model/children/pod-facts.ts";
import { ANNOTATION } from "../../model/keys.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { exitHandlerName } from "../../model/run/node-tree.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { lostAt } from "../cleanup/deletion.ts";
import type { GarbageCollector } from "../cleanup/garbage-collector.ts";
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

function awaitStoppedPods({ workQueue, nodes, children, settings }: RunState, done: () => void): void {
  // Once a node records a pod, the request that lifts its gate may be on its way.
  const mayRun = (pod: Pod): boolean =>
    !isGated(pod) || nodes.named(pod.metadata.annotations?.[ANNOTATION.nodeName] ?? "")?.podUid === pod.metadata.uid;
  const awaited: ChildKey[] = Array.from(children.cache.present(), keyOf);
  const workItem = workQueue.item(() => {
    for (let key; (key = awaited.at(-1)); awaited.pop()) {
      const pod = children.cache.get(key);
      if (pod?.kind === "Pod" && isAlive(pod) && mayRun(pod) && workQueue.now < lostAt(pod, settings)) {
        children.watch(key, workItem.wake);
        return workItem.wakeAt(lostAt(pod, settings));
      }
      children.unwatch(key);
    }
    workItem.wakeAt(undefined);
    done();
  });
  workItem.wake();
}
