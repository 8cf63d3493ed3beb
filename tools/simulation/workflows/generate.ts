import type { Random } from "../random.ts";
import { TemplateGenerator } from "./graphs.ts";
import { CLAIM_NAME, SWEPT_LABEL } from "./leaves.ts";

export interface GeneratedWorkflow {
  readonly manifest: object;
  /** For a workflow with no flaw of its own: left undisturbed, it succeeds after running exactly this many pods. */
  readonly expectedPods: number | undefined;
}

export function generateWorkflow(random: Random, name: string): GeneratedWorkflow {
  const mayFail = random.chance(0.65);
  const hasClaim = random.chance(0.4);
  const generator = new TemplateGenerator(random, { mayFail, hasClaim });
  const entrypoint = generator.generate(random.integer([1, 6]));
  const exitHandler = random.chance(0.35) ? generator.generate(random.integer([1, 2])) : undefined;
  const isInvalid = mayFail && random.chance(0.04);
  const claim = {
    metadata: { name: CLAIM_NAME },
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Mi" } } },
  };
  const spec = {
    entrypoint: isInvalid ? "undefined" : entrypoint.name,
    onExit: exitHandler?.name,
    templates: generator.templates,
    volumeClaimTemplates: hasClaim ? [claim] : undefined,
    parallelism: random.chance(0.2) ? random.integer([1, 3]) : undefined,
    activeDeadlineSeconds: mayFail && random.chance(0.15) ? random.magnitude([1, 300]) : undefined,
    podDisruptionBudget: random.chance(0.2) ? { minAvailable: 1 } : undefined,
    ...retentionOf(random),
  };
  return {
    manifest: { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name }, spec },
    expectedPods: mayFail ? undefined : entrypoint.pods + (exitHandler?.pods ?? 0),
  };
}

function retentionOf(random: Random): object {
  const podGC = {
    strategy: random.pick(["OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess"]),
    labelSelector: random.chance(0.2) ? { matchLabels: SWEPT_LABEL } : undefined,
    deleteDelayDuration: random.pick([undefined, "0s", "90s"]),
  };
  const volumeClaimGC = { strategy: random.pick(["OnWorkflowCompletion", "OnWorkflowSuccess"]) };
  const ttlField = random.pick(["secondsAfterCompletion", "secondsAfterSuccess", "secondsAfterFailure"]);
  return {
    podGC: random.chance(0.6) ? podGC : undefined,
    volumeClaimGC: random.chance(0.6) ? volumeClaimGC : undefined,
    ttlStrategy: random.chance(0.25) ? { [ttlField]: random.pick([0, 5, 300]) } : undefined,
  };
}
