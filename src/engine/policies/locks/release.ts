// A lock stands for work under way, so a run that has ended keeps it until its pods have stopped or are lost.
import { type Child, type ChildKey, keyOf, type Pod } from "../../../model/children/child.ts";
import { isAlive } from "../../../model/children/pod-facts.ts";
import { isOfResetStep } from "../../../model/run/generation.ts";
import { lostAt } from "../../cleanup/deletion.ts";
import { isLeftBehind } from "../../cleanup/planner.ts";
import type { RunState } from "../../state/run-state.ts";

export function releaseOnceStopped(state: RunState): void {
  const { children, locks } = state;
  if (!locks.isEmpty && !children.cache.some((child) => mayRun(child, state))) locks.releaseAll();
}

/**
 * The same for a run that is retried by hand before then. It waits only for pods that are on their way out: the rest
 * are for its steps to adopt. Afterwards it asks anew, and so keeps only what it asks for first.
 */
export function releaseBeforeAdmission(state: RunState, done: () => void): void {
  const { workQueue, children, locks, record, settings } = state;
  let watched: ChildKey | undefined;
  const check = (): void => {
    if (watched) children.unwatch(watched);
    const present = locks.isEmpty ? [] : [...children.cache.present()];
    const pod = present.find(
      (child) => mayRun(child, state) && (child.metadata.deletionTimestamp || isOfResetStep(child, record)),
    );
    workItem.wakeAt(pod && lostAt(pod, settings));
    if (pod) {
      children.watch((watched = keyOf(pod)), workItem.wake);
      return record.update({ message: `Keeping its locks until pod ${pod.metadata.name} has stopped` });
    }
    locks.releaseAll();
    done();
  };
  const workItem = workQueue.item(check);
  check();
}

function mayRun(child: Child, state: RunState): child is Pod {
  return (
    child.kind === "Pod" &&
    isAlive(child) &&
    !isLeftBehind(child, state) &&
    state.workQueue.now < lostAt(child, state.settings)
  );
}
