// Whatever still carries one of an instance's finalizers, and so would be stranded if its controller went.
import * as z from "zod";
import { hasStatus } from "../../../../kube/api-error.ts";
import type { KubeClient } from "../../../../kube/client.ts";
import { PODS, RECORDS, type Resource, type Target, TASK_WORKLOADS, WORKFLOWS } from "../../../../kube/resources.ts";
import type { StoredMetadata } from "../../../../model/children/child.ts";
import { FINALIZERS, isOurFinalizer, LABEL } from "../../../../model/keys.ts";
import { CLEANED_UP } from "../../../../model/run/cleanup-report.ts";
import { runUidOf } from "../../../../model/run/ownership.ts";
import { isFinal } from "../../../../model/run/stored-run.ts";
import { childSelector, instanceSelector } from "../../adapters/selectors.ts";
import { RUN_KIND_LABEL } from "../../korifi/task-pod.ts";
import { isGuarding, isLoose, metadataSchema } from "../../record/cluster-record.ts";
import type { Assignment } from "../identity.ts";
import { type Header, headerSchema, listIfServed } from "../survey.ts";

const UNTIL_DELETION = [FINALIZERS.artifacts, FINALIZERS.teardown];

const heldSchema = headerSchema.extend({
  spec: z.object({ shutdown: z.unknown().optional() }).catch({}),
  status: z
    .object({
      phase: z.string().optional(),
      conditions: z.array(z.object({ type: z.string(), message: z.string().optional() })).nullish(),
    })
    .catch({}),
});

export interface Holding {
  readonly kind: "Workflow" | "TaskWorkload" | "Pod" | "RunRecord";
  readonly target: Target;
  readonly metadata: Header;
  readonly runUid: string;
  /** A TaskWorkload, or the pod of one that may be gone. */
  readonly isOfTask: boolean;
  /** Whether a controller has work to do before the finalizer can go. If not, it only guards what goes with the run. */
  readonly isBusy: boolean;
  readonly hasEnded: boolean;
  readonly isTerminating: boolean;
  /** In a few words, for a person. */
  readonly state: string;
}

/** A record is among them only if no Workflow stands for it. */
export async function findHoldings(client: KubeClient, assignment: Assignment): Promise<Holding[]> {
  const { instanceId, served } = assignment;
  const list = async (kind: Holding["kind"], resource: Resource, labelSelector: string): Promise<Holding[]> => {
    const read = (item: unknown): Holding[] => readHolding(kind, resource, item);
    return (await listIfServed(client, { resource, namespace: served }, { labelSelector }, read)).flat();
  };
  const lists = await Promise.all([
    list("Workflow", WORKFLOWS, instanceSelector(instanceId)),
    list("TaskWorkload", TASK_WORKLOADS, instanceSelector(instanceId)).catch((error: unknown) => {
      // A namespace's administrator has no right to a kind that the namespace does not use.
      if (served !== undefined && hasStatus(error, 403)) return [];
      throw error;
    }),
    list("Pod", PODS, childSelector(instanceId)),
  ]);
  const runs = new Set(lists[0].map(({ runUid }) => runUid));
  const heads = (await findHeads(client, assignment)).filter(({ name }) => !runs.has(name));
  return [...lists.flat(), ...heads.map(holdingOfHead)];
}

/** Those that stand for something that is owed. */
export async function findHeads(client: KubeClient, { instanceId, served }: Assignment): Promise<StoredMetadata[]> {
  const collection = { resource: RECORDS, namespace: served, metadataOnly: true };
  const read = (item: unknown): StoredMetadata => metadataSchema.parse(item).metadata;
  return (await listIfServed(client, collection, { labelSelector: childSelector(instanceId) }, read)).filter(
    isGuarding,
  );
}

function holdingOfHead(head: StoredMetadata): Holding {
  const { name, namespace, labels = {}, finalizers = [] } = head;
  return {
    kind: "RunRecord",
    target: { resource: RECORDS, namespace, name },
    metadata: { ...head, labels, finalizers, deletionTimestamp: head.deletionTimestamp ?? undefined },
    runUid: name,
    isOfTask: false,
    isBusy: Boolean(head.deletionTimestamp) || isLoose(head),
    hasEnded: true,
    isTerminating: false,
    state: `all that is left of the run ${labels[LABEL.workflow]}`,
  };
}

/** Rejects if the object has changed or gone since it was found. */
export async function release(
  client: KubeClient,
  { target, metadata }: Pick<Holding, "target" | "metadata">,
): Promise<void> {
  const { uid, resourceVersion } = metadata;
  const finalizers = metadata.finalizers.filter((entry) => !isOurFinalizer(entry));
  await client.mergePatch(target, { metadata: { uid, resourceVersion, finalizers } });
}

function readHolding(kind: Holding["kind"], resource: Resource, item: unknown): Holding[] {
  const { metadata, spec, status } = heldSchema.parse(item);
  const ours = metadata.finalizers.filter(isOurFinalizer);
  if (ours.length === 0) return [];
  const isBusy = Boolean(metadata.deletionTimestamp) || ours.some((entry) => !UNTIL_DELETION.includes(entry));
  const cleanup = status.conditions?.find(({ type }) => type === CLEANED_UP)?.message;
  const words = [status.phase, metadata.deletionTimestamp && "being deleted", isBusy && cleanup];
  return [
    {
      kind,
      target: { resource, namespace: metadata.namespace, name: metadata.name },
      metadata,
      runUid: (kind === "Pod" && runUidOf({ metadata })) || metadata.uid,
      isOfTask: (kind === "Pod" ? metadata.labels[RUN_KIND_LABEL] : kind) === "TaskWorkload",
      isBusy,
      hasEnded: isFinal(status.phase),
      isTerminating: spec.shutdown === "Terminate",
      state: words.filter(Boolean).join(", ") || "active",
    },
  ];
}
