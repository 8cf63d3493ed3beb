import type { Random, Range } from "../random.ts";
import { TemplateGenerator } from "./graphs.ts";
import { CLAIM_NAME, SWEPT_LABEL } from "./leaves.ts";
import { synchronizationOf } from "./locks.ts";
import type { Traits } from "./traits.ts";

export interface GeneratedWorkflow {
  /** What it refers to, and then the Workflow. */
  readonly manifests: readonly object[];
  /** For a workflow with no flaw of its own: left undisturbed, it succeeds after running this many pods. */
  readonly expectedPods: Range | undefined;
}

export function generateWorkflow(random: Random, name: string, traits: Traits): GeneratedWorkflow {
  const { mayFail, hasClaim, locks, imports } = traits;
  const generator = new TemplateGenerator(random, traits, name);
  const entrypoint = generator.generate(random.integer([1, 6]));
  const exitHandler = random.chance(0.35) ? generator.generate(random.integer([1, 2])) : undefined;
  const hook = traits.hasHooks && random.chance(0.4) ? generator.generate(1) : undefined;
  const isInvalid = mayFail && random.chance(0.04);
  const claim = {
    metadata: { name: CLAIM_NAME },
    spec: { accessModes: ["ReadWriteMany"], resources: { requests: { storage: "1Mi" } } },
  };
  const spec = {
    entrypoint: isInvalid ? "undefined" : entrypoint.name,
    onExit: exitHandler?.name,
    hooks: hook && { begun: { expression: 'workflow.status == "Running"', template: hook.name } },
    templates: generator.templates,
    synchronization: locks && random.chance(0.3) ? synchronizationOf(random, "run") : undefined,
    artifactGC: traits.storesArtifacts
      ? { strategy: random.pick(["OnWorkflowCompletion", "OnWorkflowDeletion"]) }
      : undefined,
    priority: locks ? random.pick([undefined, 1]) : undefined,
    volumeClaimTemplates: hasClaim ? [claim] : undefined,
    parallelism: random.chance(0.2) ? random.integer([1, 3]) : undefined,
    activeDeadlineSeconds: mayFail && random.chance(0.15) ? random.magnitude([1, 300]) : undefined,
    podDisruptionBudget: random.chance(0.2) ? { minAvailable: 1 } : undefined,
    ...retentionOf(random),
  };
  const object = (kind: string, body: object): object => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind,
    metadata: { name },
    spec: body,
  });
  const library = imports === "spec" ? spec : generator.library.length > 0 && { templates: generator.library };
  const pods = entrypoint.pods + (exitHandler?.pods ?? 0) + (hook?.pods ?? 0);
  return {
    manifests: [
      ...(library ? [object("WorkflowTemplate", library)] : []),
      object("Workflow", imports === "spec" ? { workflowTemplateRef: { name } } : spec),
    ],
    // A hit spares pods, and a daemon that nothing waits for may be dismissed before it starts.
    expectedPods: mayFail ? undefined : [traits.memoizes || traits.hasCompany ? 0 : pods, pods],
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
