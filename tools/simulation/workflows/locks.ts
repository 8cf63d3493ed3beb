// The locks that generated runs share. Each level has its own, so no order of asking can deadlock.
import type { Random } from "../random.ts";

/** No incident deletes it. */
export const LOCK_NAMESPACE = "shared";
export const SEMAPHORE_LIMITS: Readonly<Record<string, number>> = { run: 1, entry: 2, leaf: 2 };
export const LIMITS_CONFIG_MAP = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "limits" },
  data: Object.fromEntries(Object.entries(SEMAPHORE_LIMITS).map(([key, limit]) => [key, String(limit)])),
};

type Level = "run" | "entry" | "leaf";

const mutexOf = (name: string): object => ({ name, namespace: LOCK_NAMESPACE });
const semaphoreOf = (key: string): object => ({ configMapKeyRef: { name: "limits", key }, namespace: LOCK_NAMESPACE });

export function synchronizationOf(random: Random, level: Level): object {
  const [mutexes, semaphores] = [[mutexOf(level)], [semaphoreOf(level)]];
  return random.pick<object>([{ mutexes }, { semaphores }, { mutexes, semaphores }]);
}

/** A workflow that can only end if every lock can be had. */
export function lockProbe(name: string): object {
  const levels = Object.keys(SEMAPHORE_LIMITS);
  const synchronization = { mutexes: levels.map(mutexOf), semaphores: levels.map(semaphoreOf) };
  const spec = { entrypoint: "main", synchronization, templates: [{ name: "main", suspend: { duration: "1s" } }] };
  return { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name }, spec };
}
