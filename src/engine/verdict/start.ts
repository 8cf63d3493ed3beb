// Why a pod has not started yet, and whether that is a problem that must not last.
import type { Pod, PodCondition } from "../../model/children/child.ts";
import { conditionOf, containersOf } from "../../model/children/pod-facts.ts";
import { shorten } from "../../model/limits.ts";
import type { Wait } from "../../model/run/node-state.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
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

type OwnVolumes = RunStatus["persistentVolumeClaims"];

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
    case "ClaimDeleted":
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

/** The run makes its claims once, so only a person can bring one back. The scheduler names it only in its message. */
function lacksOwnClaim({ message = "" }: PodCondition, volumes: OwnVolumes = []): boolean {
  const name = /persistentvolumeclaim "([^"]+)" (?:not found|is being deleted)/.exec(message)?.[1];
  return volumes.some(({ persistentVolumeClaim }) => persistentVolumeClaim.claimName === name);
}

export function assessStart(pod: Pod, ownVolumes?: OwnVolumes): StartState {
  const waits = containersOf(pod).flatMap(({ state }) => state?.waiting ?? []);
  const stuck = waits.find(({ reason = "" }) => !NORMAL_WAITS.has(reason));
  if (stuck?.reason) return { message: describe(stuck), problem: problemOf(stuck.reason) };

  const unscheduled = conditionOf(pod, "PodScheduled", "False");
  // The condition goes on saying that the pod is gated until the scheduler looks at it.
  const isOutdated = unscheduled?.reason === "SchedulingGated" && !pod.spec.schedulingGates?.length;
  if (unscheduled && !isOutdated && !pod.spec.nodeName) {
    const message = describe(unscheduled);
    if (lacksOwnClaim(unscheduled, ownVolumes)) return { message, problem: problemOf("ClaimDeleted") };
    return { message, waiting: waitOf(unscheduled) };
  }
  const [wait] = waits;
  // The kubelet explains a normal stage only when something holds it up.
  return { message: wait && describe(wait), ...(wait?.message && { waiting: { for: "other" } }) };
}
