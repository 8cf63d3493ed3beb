// What `uninstall` does for an instance's records, in place of the controller that would have released and swept them.
import * as z from "zod";
import { isUnserved, unlessOvertaken } from "../../../../kube/api-error.ts";
import type { KubeClient } from "../../../../kube/client.ts";
import { RECORD_PAGES, RECORDS, type Resource, WORKFLOWS } from "../../../../kube/resources.ts";
import { FINALIZERS, LABEL } from "../../../../model/keys.ts";
import { childSelector } from "../../adapters/selectors.ts";
import { readWorkflowOutline } from "../../record/workflow-object.ts";
import type { Assignment } from "../identity.ts";
import { headerSchema } from "../survey.ts";
import { release } from "./holdings.ts";

const objectSchema = z.object({
  metadata: headerSchema.shape.metadata.extend({
    ownerReferences: z.array(z.unknown()).default([]),
  }),
});

type Metadata = z.infer<typeof objectSchema>["metadata"];

/** Afterwards each record goes with its run, by Kubernetes' own doing. Resolves to false if a write came too late. */
export async function releaseRecords(client: KubeClient, { instanceId, served }: Assignment): Promise<boolean> {
  const selectors = { labelSelector: childSelector(instanceId) };
  let isDone = true;
  const tryAgain = (error: unknown): void => {
    unlessOvertaken(error);
    isDone = false;
  };
  for (const resource of [RECORDS, RECORD_PAGES]) {
    try {
      for await (const { items } of client.pages({ resource, namespace: served, metadataOnly: true }, selectors)) {
        await Promise.all(
          items.map((item) => letGo(client, resource, objectSchema.parse(item).metadata).catch(tryAgain)),
        );
      }
    } catch (error) {
      if (!isUnserved(error)) throw error;
    }
  }
  return isDone;
}

async function letGo(client: KubeClient, resource: Resource, metadata: Metadata): Promise<void> {
  const { namespace, name, uid, finalizers } = metadata;
  const target = { resource, namespace, name, metadataOnly: true };
  if (finalizers.includes(FINALIZERS.record)) await release(client, { target, metadata });
  if (await isOwnerless(client, metadata)) await client.delete(target, { propagationPolicy: "Background", uid });
}

/** Deleting a run with `--cascade=orphan` strips the owner reference. So does a restore, whose run still needs the record. */
async function isOwnerless(client: KubeClient, { namespace, labels, ownerReferences }: Metadata): Promise<boolean> {
  const name = labels[LABEL.workflow];
  if (ownerReferences.length > 0 || !name) return false;
  const object = await client.get({ resource: WORKFLOWS, namespace, name });
  if (object === undefined) return true;
  const { run, stamp } = readWorkflowOutline(object);
  return Boolean(run.metadata.deletionTimestamp) || ![run.metadata.uid, stamp?.uid].includes(labels[LABEL.runUid]);
}
