// Writes and removes an installation's objects, and none that someone else manages.
import * as z from "zod";
import { setTimeout } from "node:timers/promises";
import { assessStart } from "../../../engine/verdict/start.ts";
import { hasStatus, unlessNotFound } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { NAMESPACES, PODS, type Target } from "../../../kube/resources.ts";
import { podSchema } from "../../../model/children/child.ts";
import type { Installation } from "./deployment.ts";
import { type Assignment, INSTANCE, MANAGED_BY, nameOf, OUR_LABELS, OURS } from "./identity.ts";
import { describePart, type Part, partsOf, serverParts } from "./parts.ts";
import { type Header, headerSchema } from "./survey.ts";

const ROLLOUT_POLL_MS = 250;

const count = z.number().default(0);
const rolloutSchema = headerSchema.extend({
  spec: z.object({ replicas: count, selector: z.object({ matchLabels: z.record(z.string(), z.string()) }) }),
  status: z.object({
    observedGeneration: count,
    replicas: count,
    updatedReplicas: count,
    availableReplicas: count,
    conditions: z.array(z.object({ type: z.string(), message: z.string().optional() })).default([]),
  }),
});
const lastWordsSchema = z.object({
  status: z.object({
    containerStatuses: z.array(z.object({ lastState: z.object({ terminated: z.object({ message: z.string() }) }) })),
  }),
});

async function find(client: KubeClient, target: Target): Promise<Header | undefined> {
  return headerSchema.optional().parse(await client.get(target))?.metadata;
}

/** The server of the instance `blue` has the same names as the controller of `blue-server`. */
function isOf({ instanceId }: Assignment, { labels }: Header): boolean {
  return labels[MANAGED_BY] === OURS && labels[INSTANCE] === nameOf(instanceId);
}

/** The parts of its server if it has one, in the order of their removal. */
export async function installedServerParts(client: KubeClient, assignment: Assignment): Promise<Part[]> {
  const parts = serverParts(assignment);
  const marker = parts[0] && (await find(client, parts[0].target));
  return marker && isOf(assignment, marker) ? parts.reverse() : [];
}

export function namespaceManifest(name: string): object {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: OUR_LABELS } };
}

/** Resolves to whether it had to be created. */
export async function ensureNamespace(client: KubeClient, name: string): Promise<boolean> {
  try {
    if (await find(client, { resource: NAMESPACES, name })) return false;
    await client.create({ resource: NAMESPACES }, namespaceManifest(name));
    return true;
  } catch (error) {
    // Whoever may not ask about a namespace may still be allowed to write in it.
    if (hasStatus(error, 403, 409)) return false;
    throw error;
  }
}

/** Describes each object that has one of our names, and is not ours. */
export async function findClashes(client: KubeClient, installation: Installation): Promise<string[]> {
  const clashes = partsOf(installation).map(async (part) => {
    const existing = await find(client, part.target);
    const manager = existing?.labels[MANAGED_BY];
    return existing && !isOf(installation, existing)
      ? [`${describePart(part)}${manager ? ` (managed by ${manager})` : ""}`]
      : [];
  });
  return (await Promise.all(clashes)).flat();
}

export async function applyPart(
  client: KubeClient,
  part: Part,
  installation: Installation,
): Promise<"created" | "updated" | "unchanged"> {
  const before = await find(client, part.target);
  const after = headerSchema.parse(await client.apply(part.target, part.manifest(installation), OURS)).metadata;
  if (!before) return "created";
  // Where there is a generation, there is a status that changes the version by itself.
  const versionOf = ({ generation, resourceVersion }: Header): unknown => generation ?? resourceVersion;
  return versionOf(before) === versionOf(after) ? "unchanged" : "updated";
}

/** Resolves to whether there was such an object of ours. */
export async function removeOurs(client: KubeClient, target: Target): Promise<boolean> {
  const existing = await find(client, target);
  if (existing?.labels[MANAGED_BY] !== OURS) return false;
  await client.delete(target, { propagationPolicy: "Background", uid: existing.uid }).catch(unlessNotFound);
  return true;
}

/** Resolves once every replica is new and ready, or else to what is holding them up. */
export async function awaitRollout(client: KubeClient, target: Target, deadline: number): Promise<string | undefined> {
  for (;;) {
    const { metadata, spec, status } = rolloutSchema.parse(await client.get(target));
    const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
    const isCurrent = status.observedGeneration === metadata.generation;
    if (isCurrent && counts.every((each) => each === spec.replicas)) return undefined;
    if (Date.now() >= deadline) {
      const refusal = status.conditions.find(({ type }) => type === "ReplicaFailure")?.message;
      const tally = `${status.availableReplicas} of ${spec.replicas} replicas are ready`;
      return refusal ?? (await findPodTrouble(client, metadata.namespace, spec.selector.matchLabels)) ?? tally;
    }
    await setTimeout(ROLLOUT_POLL_MS);
  }
}

async function findPodTrouble(
  client: KubeClient,
  namespace: string,
  labels: Record<string, string>,
): Promise<string | undefined> {
  const labelSelector = Object.entries(labels)
    .map((pair) => pair.join("="))
    .join();
  const troubles = await client.list({ resource: PODS, namespace }, { labelSelector }, (item) => {
    const lastWords = lastWordsSchema.safeParse(item).data?.status.containerStatuses[0]?.lastState.terminated.message;
    return lastWords?.trim() ?? assessStart(podSchema.parse(item)).message;
  });
  return troubles.find(Boolean);
}
