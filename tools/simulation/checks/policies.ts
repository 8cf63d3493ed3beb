// What the retention policies ask for.
import { isExecutorPod } from "../cluster/kubelet/bucket.ts";
import { type ApiObject, isPod, type Pod } from "../cluster/objects.ts";
import { SECOND_MS } from "../virtual-time.ts";
import type { RunFacts } from "./evidence.ts";
import { isFinal, isTeardownPod, nodeNameOf, nodeOfTry, statusOf } from "./run-view.ts";

export type Due = "goes" | "stays";

export function dueOf(child: ApiObject, run: RunFacts): Due {
  if (isExecutorPod(child)) return "goes";
  if (isPod(child)) return dueOfPod(child, run);
  if (child.kind === "PodDisruptionBudget") return isFinal(run.view) ? "goes" : "stays";
  const always = run.policies.volumeClaimGC?.strategy === "OnWorkflowCompletion";
  return (always ? isFinal(run.view) : run.view.phase === "Succeeded") ? "goes" : "stays";
}

function dueOfPod(pod: Pod, { policies: { podGC }, view }: RunFacts): Due {
  const node = isTeardownPod(pod) ? nodeOfTry(view, pod) : view.nodes.get(nodeNameOf(pod));
  if (isTeardownPod(pod) && !isFinal(node)) return "goes";
  const required = Object.entries(podGC?.labelSelector?.matchLabels ?? {});
  if (!required.every(([key, value]) => pod.metadata.labels?.[key] === value)) return "stays";
  switch (podGC?.strategy) {
    case "OnPodCompletion":
      return "goes";
    case "OnPodSuccess":
      return node?.phase === "Succeeded" ? "goes" : "stays";
    case "OnWorkflowCompletion":
      return isFinal(view) ? "goes" : "stays";
    case "OnWorkflowSuccess":
      return view.phase === "Succeeded" ? "goes" : "stays";
    default:
      return "stays";
  }
}

/** When `ttlStrategy` removes the run. Infinite if it does not. */
export function expiryOf({ policies: { ttlStrategy }, view, commits }: RunFacts): number {
  // A namespace that is being deleted takes no record, and the status alone tells of such a run.
  const { phase, finishedAt } = commits.length > 0 ? view : statusOf(view.object);
  const byPhase: Record<string, number | undefined> = {
    Succeeded: ttlStrategy?.secondsAfterSuccess,
    Failed: ttlStrategy?.secondsAfterFailure,
  };
  const seconds = byPhase[phase] ?? ttlStrategy?.secondsAfterCompletion;
  return seconds === undefined || finishedAt === undefined ? Infinity : Date.parse(finishedAt) + seconds * SECOND_MS;
}
