// What is no leak, but worth knowing.
import { WORKFLOW } from "../facts/kinds.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { isQualified } from "../finalizers.ts";
import { sumOf } from "../holdings.ts";
import { describePods, type Suspicion } from "./suspicion.ts";

export function unqualifiedFinalizer({ finalizers, deletion, run }: Subject): Suspicion | undefined {
  const names = finalizers.filter((name) => !isQualified(name));
  if (names.length === 0) return undefined;
  return {
    rule: "unqualified-finalizer",
    since: deletion?.beganAt ?? run?.ending?.at,
    evidence: `It carries ${names.join(", ")}, a name with no domain and slash, which Kubernetes warns of.`,
    fix: "Upgrade the controller that sets it, by way of a release that removes both the old name and the new.",
  };
}

export async function imagePullWait(run: Subject, around: Surroundings): Promise<Suspicion | undefined> {
  if (run.kind !== WORKFLOW || run.run?.ending || run.deletion) return undefined;
  const live = (await around.podsIn(run.namespace))?.liveUnder(run) ?? [];
  const pods = live.filter(({ pod }) => pod?.role === "argo-step" && pod.missingImage !== undefined);
  if (pods.length === 0) return undefined;
  const images = new Set(pods.map(({ pod }) => pod?.missingImage));
  return {
    rule: "image-pull-wait",
    since: pods.reduce((first, { createdAt }) => Math.min(first, createdAt), Infinity),
    evidence: `${[...images].join(", ")} cannot be pulled for ${describePods(pods)}, and Argo waits without end.`,
    fix: "Push the image or mend the pull secret, or else stop the run.",
    holds: sumOf(pods.map(({ holds }) => holds)),
    pods,
  };
}
