// Which objects are ours. An instance ID divides a cluster as it does in Argo.
import type * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { BUDGETS, CLAIMS, PODS, type Resource } from "../../../kube/resources.ts";
import { budgetSchema, type Child, type ChildKind, claimSchema, podSchema } from "../../../model/children/child.ts";
import { LABEL } from "../../../model/keys.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";

/** Names one run. The name alone does not, since it can be reused. */
export interface RunRef {
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
}

/** What each adapter of one run works with. */
export interface RunScope {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly run: RunRef;
  readonly instanceId: string | undefined;
}

/** Where each kind of child is served, and how it is read. */
export const CHILD_KINDS: Readonly<Record<ChildKind, { resource: Resource; schema: z.ZodType<Child> }>> = {
  Pod: { resource: PODS, schema: podSchema },
  PersistentVolumeClaim: { resource: CLAIMS, schema: claimSchema },
  PodDisruptionBudget: { resource: BUDGETS, schema: budgetSchema },
};

/** An instance with an ID takes what is labelled with it; one without takes what has no such label. */
export function instanceSelector(instanceId: string | undefined): string {
  return instanceId === undefined ? `!${LABEL.instanceId}` : `${LABEL.instanceId}=${instanceId}`;
}

export function belongsTo(instanceId: string | undefined, labels: Record<string, string> | undefined): boolean {
  return labels?.[LABEL.instanceId] === instanceId;
}

/** Selects the children of one run, or of all runs. */
export function childSelector(instanceId: string | undefined, runUid?: string): string {
  return `${runUid === undefined ? LABEL.runUid : `${LABEL.runUid}=${runUid}`},${instanceSelector(instanceId)}`;
}
