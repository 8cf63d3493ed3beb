import * as z from "zod";
import type { Holdings } from "../../../../model/audit.ts";
import { LABEL } from "../../../../model/keys.ts";
import { holdingsOf, NOTHING, peakOf, sumOf } from "../holdings.ts";

export interface PodFacts {
  readonly phase: string;
  /** It runs, or may yet. */
  readonly isLive: boolean;
  readonly nodeName: string | undefined;
  readonly claims: readonly string[];
  /** The image that it cannot pull. */
  readonly missingImage: string | undefined;
  /** What it is to a Workflow. One with no role may have been made by a resource template. */
  readonly role: "argo-step" | "wakeless-step" | "artifact-gc" | undefined;
}

const PULL_FAILURES = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];

export const quantitiesSchema = z.record(z.string(), z.union([z.string(), z.number()])).optional();

const resourcesSchema = z.object({ requests: quantitiesSchema }).optional();
const containersSchema = z
  .array(z.object({ resources: resourcesSchema, restartPolicy: z.string().optional() }))
  .default([]);
const statusesSchema = z
  .array(
    z.object({
      image: z.string().default(""),
      state: z.object({ waiting: z.object({ reason: z.string().default("") }).optional() }).optional(),
    }),
  )
  .default([]);
const volumeSchema = z.object({
  name: z.string(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  ephemeral: z.object({}).optional(),
});

const podSchema = z.object({
  spec: z.object({
    nodeName: z.string().optional(),
    containers: containersSchema,
    initContainers: containersSchema,
    resources: resourcesSchema,
    overhead: quantitiesSchema,
    volumes: z.array(volumeSchema).default([]),
  }),
  status: z.object({
    phase: z.string().default("Pending"),
    containerStatuses: statusesSchema,
    initContainerStatuses: statusesSchema,
  }),
});

export interface Metadata {
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly deletionTimestamp?: string | null | undefined;
}

export function readPod(object: unknown, metadata: Metadata): { pod: PodFacts; holds: Holdings } {
  const { spec, status } = podSchema.parse(object);
  const { phase } = status;
  const { nodeName } = spec;
  const willNeverStart = !nodeName && Boolean(metadata.deletionTimestamp);
  const isLive = phase !== "Succeeded" && phase !== "Failed" && !willNeverStart;
  const claims = spec.volumes.flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
  const missingImage = [...status.initContainerStatuses, ...status.containerStatuses].find(({ state }) =>
    PULL_FAILURES.includes(state?.waiting?.reason ?? ""),
  )?.image;
  return {
    pod: { phase, isLive, nodeName, claims, missingImage, role: roleOf(metadata.labels) },
    holds: isLive ? requestsOf(spec) : NOTHING,
  };
}

function roleOf(labels: Record<string, string>): PodFacts["role"] {
  if (labels[LABEL.component] === "artifact-gc") return "artifact-gc";
  if (LABEL.runUid in labels) return "wakeless-step";
  return LABEL.workflow in labels ? "argo-step" : undefined;
}

/** As the scheduler counts: init containers take turns, beside the sidecars that started before them. */
function requestsOf(spec: z.infer<typeof podSchema>["spec"]): Holdings {
  let sidecars = NOTHING;
  const stages: Holdings[] = [];
  for (const { resources, restartPolicy } of spec.initContainers) {
    const stage = sumOf([sidecars, holdingsOf(resources?.requests)]);
    if (restartPolicy === "Always") sidecars = stage;
    stages.push(stage);
  }
  const running = sumOf([sidecars, ...spec.containers.map(({ resources }) => holdingsOf(resources?.requests))]);
  return sumOf([peakOf([...stages, running, holdingsOf(spec.resources?.requests)]), holdingsOf(spec.overhead)]);
}
