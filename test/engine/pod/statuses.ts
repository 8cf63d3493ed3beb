// What a kubelet reports, for a `story`, and what the engine does about it.
import { formatTime } from "../../../src/expression/time.ts";
import type { Options } from "../stage.ts";

export const running = (ready = true) => ({ ready, state: { running: {} } });
export const waiting = (reason: string) => ({ state: { waiting: { reason, message: "why" } } });

export function exited(exitCode: number, second: number, message?: string) {
  const finishedAt = formatTime(Date.UTC(2030, 0, 1, 0, 0, second));
  return { state: { terminated: { exitCode, reason: exitCode ? "Error" : "Completed", message, finishedAt } } };
}

/** The pod's phase follows from its containers, as it does in Kubernetes. */
export function showing(containers: Record<string, { state: object }>, status = {}) {
  const containerStatuses = Object.entries(containers).map(([name, container]) => ({ name, ...container }));
  const states = containerStatuses.map(({ state }) => state);
  const ended = states.some(({ terminated }) => terminated?.exitCode) ? "Failed" : "Succeeded";
  const alive = states.some((state) => "waiting" in state) ? "Pending" : "Running";
  const phase = states.every((state) => "terminated" in state) ? ended : alive;
  return { status: { phase, containerStatuses, ...status } };
}

/** For `refuse`: refuses nothing, and notes when a pod was stopped or deleted. */
export function noting(acts: Set<string>): Options["refuse"] {
  return ({ type }, second) => {
    if (type === "stop" || type === "delete") acts.add(`${type}@${second}`);
    return undefined;
  };
}
