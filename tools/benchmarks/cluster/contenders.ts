// Three ways to run the same pods. Each takes a namespace of its own, and resolves to the milliseconds that it took.
import { z } from "zod";
import { createNamespace } from "../../testcluster/namespaces.ts";
import { IMAGE } from "../workloads.ts";
import { api, createAll, watchArrivals, type Watched } from "./site.ts";

const POD_SPEC = { restartPolicy: "Never", containers: [{ name: "main", image: IMAGE, command: ["true"] }] };

const outcomeSchema = z.object({
  metadata: z.object({ name: z.string() }),
  status: z.object({
    phase: z.string().optional(),
    message: z.string().optional(),
    progress: z.string().optional(),
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
  }),
});

export interface Batch {
  /** How many pods, Jobs or Workflows. */
  readonly count: number;
  readonly inTurn?: boolean;
  readonly namespace?: string;
}

export function barePods(batch: Batch): Promise<number> {
  const watched = { resource: "pods", selector: { fieldSelector: "status.phase=Succeeded" }, isDone: firstSight() };
  return race(batch, watched, { spec: POD_SPEC });
}

export function jobs(batch: Batch, podsEach = 1): Promise<number> {
  const isNew = firstSight();
  const watched = {
    resource: "jobs",
    selector: { fieldSelector: "status.successful!=0" },
    isDone: (job: unknown): boolean => hasCondition(job, "Complete") && isNew(job),
  };
  return race(batch, watched, { spec: { completions: podsEach, parallelism: podsEach, template: { spec: POD_SPEC } } });
}

/** A run counts once it is cleaned up too, as a Job is complete only when its pods have lost their finalizers. */
export function workflows(batch: Batch, spec: object, stepsEach: number): Promise<number> {
  const isNew = firstSight();
  const isDone = (run: unknown): boolean => {
    const { phase, progress, message } = outcomeSchema.parse(run).status;
    if (phase !== "Succeeded" || progress !== `${stepsEach}/${stepsEach}`) {
      throw new Error(`a run ended ${phase} at ${progress}: ${message}`);
    }
    return hasCondition(run, "CleanedUp") && isNew(run);
  };
  const watched = {
    resource: "workflows",
    selector: { labelSelector: "workflows.argoproj.io/completed=true" },
    isDone,
  };
  return race(batch, watched, { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", spec });
}

async function race(batch: Batch, watched: Omit<Watched, "namespace">, object: object): Promise<number> {
  const namespace = batch.namespace ?? (await createNamespace(api, "bench"));
  const objects = Array.from({ length: batch.count }, () => ({ ...object, metadata: { generateName: "bench-" } }));
  const arrivals = await watchArrivals({ ...watched, namespace });
  const startedAt = performance.now();
  let created = 0;
  for (const group of batch.inTurn ? objects.map((one) => [one]) : [objects]) {
    created += group.length;
    await Promise.all([createAll(namespace, watched.resource, group), arrivals.reach(created)]);
  }
  const elapsedMs = performance.now() - startedAt;
  arrivals.close();
  return elapsedMs;
}

function hasCondition(object: unknown, wanted: string): boolean {
  return outcomeSchema.parse(object).status.conditions.some(({ type, status }) => type === wanted && status === "True");
}

function firstSight(): (object: unknown) => boolean {
  const seen = new Set<string>();
  return (object) => seen.size < seen.add(outcomeSchema.parse(object).metadata.name).size;
}
