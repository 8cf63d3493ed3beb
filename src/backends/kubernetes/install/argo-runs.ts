// Runs that Argo has under way. Their pods lack our label, so a controller would take them for lost and start them again.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { PODS, WORKFLOWS } from "../../../kube/resources.ts";
import { FINALIZERS, hasFinalizer, LABEL } from "../../../model/keys.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import type { Assignment } from "./identity.ts";
import { headerSchema, listIfServed } from "./survey.ts";

/** As `namespace/name`, and as far as our rights let us see. */
export async function findArgoRuns(
  client: KubeClient,
  { instanceId, served: namespace }: Assignment,
): Promise<string[]> {
  const instance = instanceSelector(instanceId);
  try {
    const running = { labelSelector: `${LABEL.phase}=Running,${instance}` };
    const runs = await listIfServed(client, { resource: WORKFLOWS, namespace }, running, (item) => {
      const { metadata } = headerSchema.parse(item);
      return hasFinalizer(metadata, FINALIZERS.cleanup) ? [] : [`${metadata.namespace}/${metadata.name}`];
    });
    const unguarded = runs.flat();
    if (unguarded.length === 0) return [];
    // A run of ours can have lost its finalizer, so it is the pods that tell.
    const argos = { labelSelector: `${LABEL.workflow},!${LABEL.runUid},${instance}` };
    const owners = await client.list({ resource: PODS, namespace }, argos, (item) => {
      const { metadata } = headerSchema.parse(item);
      return `${metadata.namespace}/${metadata.labels[LABEL.workflow]}`;
    });
    const withPods = new Set(owners);
    return unguarded.filter((run) => withPods.has(run));
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}
