// Why a pod has not started yet, and whether that is a problem that must not last.
import type { Pod, PodCondition } from "../../model/children/child.ts";
import { conditionOf, containersOf } from "../../model/children/pod-facts.ts";
import { shorten } from "../../model/limits.ts";
import type { Wait } from "../../model/run/node-state.ts";
import type { Verdict } from "../../model/run/verdict.ts";

export interface StartProblem {
  readonly verdict: Verdict;
  /** Whether it may heal, and so deserves the grace period. */
  readonly mayHeal: boolean;
}

export interface StartState {
  readonly message: string | undefined;
  readonly problem?: StartProblem;
  /** What else holds it up. With neither this nor a problem it is just getting started. */
  readonly waiting?: Wait;
}

const NORMAL_WAITS = new Set(["", "ContainerCreating", "PodInitializing"]);

function problemOf(reason: string): StartProblem {
  switch (reason) {
    case "InvalidImageName":
      return { verdict: { fault: "User", reason, permanent: true }, mayHeal: false };
    case "ErrImageNeverPull":
      return { verdict: { fault: "User", reason }, mayHeal: false };
    // The kubelet alternates between these two while one pull keeps failing.
    case "ErrImagePull":
    case "ImagePullBackOff":
      return { verdict: { fault: "User", reason: "ImagePullBackOff" }, mayHeal: true };
    case "CreateContainerConfigError":
    case "CreateContainerError":
      return { verdict: { fault: "User", reason, permanent: true }, mayHeal: true };
    case "SignatureValidationFailed":
    case "PostStartHookError":
      return { verdict: { fault: "User", reason }, mayHeal: true };
    default:
      return { verdict: { fault: "System", reason }, mayHeal: true };
  }
}

function describe({ reason, message }: { reason?: string; message?: string }): string | undefined {
  return message ? `${reason}: ${message}` : reason;
}

function waitOf({ reason, message }: PodCondition): Wait {
  if (reason === "SchedulingGated") return { for: "gate" };
  return reason === "Unschedulable" && message ? { for: "scheduling", obstacle: shorten(message) } : { for: "other" };
}

export function assessStart(pod: Pod): StartState {
  const waits = containersOf(pod).flatMap(({ state }) => state?.waiting ?? []);
  const stuck = waits.find(({ reason = "" }) => !NORMAL_WAITS.has(reason));
  if (stuck?.reason) return { message: describe(stuck), problem: problemOf(stuck.reason) };

  const unscheduled = conditionOf(pod, "PodScheduled", "False");
  // The condition goes on saying that the pod is gated until the scheduler looks at it.
  const isOutdated = unscheduled?.reason === "SchedulingGated" && !pod.spec.schedulingGates?.length;
  if (unscheduled && !isOutdated && !pod.spec.nodeName)
    return { message: describe(unscheduled), waiting: waitOf(unscheduled) };
  const [wait] = waits;
  // The kubelet explains a normal stage only when something holds it up.
  return { message: wait && describe(wait), ...(wait?.message && { waiting: { for: "other" } }) };
}
