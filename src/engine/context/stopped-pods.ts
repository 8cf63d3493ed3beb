// Waits until nothing of the run's steps, or of its teardowns, can be running any more.
import { type Child, type ChildKey, keyOf, type Pod } from "../../model/children/child.ts";
import { isAlive, isGated } from "../../model/children/pod-facts.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { isTeardownPod } from "../../model/run/ownership.ts";
import { lostAt } from "../cleanup/deletion.ts";
import type { RunState } from "../state/run-state.ts";

/** `onWaiting` hears of each pod that it waits for. One whose node is lost is not waited for. */
export function awaitStoppedPods(state: RunState, done: () => void, onWaiting?: (pod: Pod) => void): void {
  awaitStopped(state, (pod) => !isTeardownPod(pod), done, onWaiting);
}

/** The pod of an abandoned teardown takes a while to stop, and could remove what a retried step has made anew. */
export function awaitStoppedTeardowns(state: RunState, done: () => void): void {
  const isLive = (child: Child): boolean => child.kind === "Pod" && isTeardownPod(child) && isAlive(child);
  if (state.children.cache.some(isLive)) awaitStopped(state, isTeardownPod, done);
  else done();
}

function awaitStopped(
  { workQueue, nodes, children, settings }: RunState,
  isAwaited: (pod: Pod) => boolean,
  done: () => void,
  onWaiting?: (pod: Pod) => void,
): void {
  // Once a node records a pod, the request that lifts its gate may be on its way.
  const mayRun = (pod: Pod): boolean =>
    !isGated(pod) || nodes.named(pod.metadata.annotations?.[ANNOTATION.nodeName] ?? "")?.podUid === pod.metadata.uid;
  const awaited: ChildKey[] = Array.from(children.cache.present(), keyOf);
  const workItem = workQueue.item(() => {
    for (let key; (key = awaited.at(-1)); awaited.pop()) {
      const pod = children.cache.get(key);
      const isConcerned = pod?.kind === "Pod" && isAwaited(pod);
      if (isConcerned && isAlive(pod) && mayRun(pod) && workQueue.now < lostAt(pod, settings)) {
        children.watch(key, workItem.wake);
        onWaiting?.(pod);
        return workItem.wakeAt(lostAt(pod, settings));
      }
      if (isConcerned) children.unwatch(key);
    }
    workItem.wakeAt(undefined);
    done();
  });
  workItem.wake();
}
