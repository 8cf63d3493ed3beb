// Looks up what a cluster knows about a run. What the user may not read is noted, and the rest is still used.
import * as z from "zod";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { EVENTS, LEASES, WORKFLOWS } from "../../../kube/resources.ts";
import type { Child } from "../../../model/children/child.ts";
import { isPending } from "../../../model/children/pod-facts.ts";
import { LABEL } from "../../../model/keys.ts";
import { type Driver, type Facts, holdsAny, locksAwaitedBy, type PodWarning } from "../../../model/run/facts.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { cleanupOf } from "../../../model/run/summary.ts";
import { importRun, outlineOf, readWorkflow } from "../record/workflow-object.ts";
import { CHILD_KINDS, instanceSelector } from "../adapters/selectors.ts";
import { isHeld, leaseSchema } from "../install/conflicting-controllers.ts";
import { installationSelector, overlap, servedBy } from "../install/identity.ts";
import { listVisible } from "../install/survey.ts";

const time = z.string().nullish();
const eventSchema = z.object({
  metadata: z.object({ creationTimestamp: z.string() }),
  involvedObject: z.object({ uid: z.string().default("") }),
  reason: z.string().default(""),
  message: z.string().default(""),
  lastTimestamp: time,
});

/** One promise for each kind of child. */
export function listChildren(client: KubeClient, { metadata: { namespace, uid } }: StoredRun): Promise<Child[]>[] {
  const selectors = { labelSelector: `${LABEL.runUid}=${uid}` };
  return Object.values(CHILD_KINDS).map(({ resource, schema }) =>
    client.list({ resource, namespace }, selectors, (item) => schema.parse(item)),
  );
}

async function findWarnings(
  client: KubeClient,
  { metadata }: StoredRun,
  children: readonly Child[],
): Promise<PodWarning[]> {
  const uids = new Set(
    children.flatMap((child) => (child.kind === "Pod" && isPending(child) ? child.metadata.uid : [])),
  );
  if (uids.size === 0) return [];
  const selectors = { fieldSelector: "type=Warning,involvedObject.kind=Pod" };
  const warnings = await client.list({ resource: EVENTS, namespace: metadata.namespace }, selectors, (item) => {
    const { involvedObject, reason, message, lastTimestamp, metadata: own } = eventSchema.parse(item);
    return uids.has(involvedObject.uid)
      ? [{ podUid: involvedObject.uid, reason, message, at: lastTimestamp ?? own.creationTimestamp }]
      : [];
  });
  return warnings.flat();
}

async function findHolders(client: KubeClient, run: StoredRun): Promise<StoredRun[]> {
  const locks = locksAwaitedBy(run);
  if (locks.size === 0) return [];
  const { namespace, labels } = run.metadata;
  const selectors = { labelSelector: `${LABEL.completed}=false,${instanceSelector(labels?.[LABEL.instanceId])}` };
  const holders = await listVisible(client, { resource: WORKFLOWS, fallback: namespace }, selectors, (item) =>
    holdsAny(outlineOf(item), locks) ? [importRun(readWorkflow(item))] : [],
  );
  return holders.flat();
}

async function findDriver(client: KubeClient, run: StoredRun): Promise<Driver> {
  if (cleanupOf(run) === "done") return { state: "unseen" };
  const { namespace, labels } = run.metadata;
  const selectors = { labelSelector: installationSelector(labels?.[LABEL.instanceId]) };
  const all = await listVisible(client, { resource: LEASES, fallback: namespace }, selectors, (item) =>
    leaseSchema.parse(item),
  );
  const leases = all.filter(({ metadata }) => overlap(servedBy(metadata), namespace));
  const held = leases.find((lease) => isHeld(lease, Date.now()));
  const { metadata, spec } = held ?? leases[0] ?? {};
  if (!metadata) return { state: "unseen" };
  const lease = { namespace: metadata.namespace, name: metadata.name, renewedAt: spec?.renewTime ?? undefined };
  return { state: held ? "alive" : "lapsed", lease };
}

export async function gatherFacts(client: KubeClient, run: StoredRun): Promise<Facts> {
  const gaps: string[] = [];
  const unlessForbidden = <T>(what: string, lookup: Promise<T[]>): Promise<T[]> =>
    lookup.catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      if (!gaps.some((gap) => gap.startsWith(what))) gaps.push(`${what}: ${error.message}`);
      return [];
    });
  const [driver, holders, ...lists] = await Promise.all([
    findDriver(client, run),
    findHolders(client, run),
    ...listChildren(client, run).map((list) => unlessForbidden("all that the run created", list)),
  ]);
  const children = lists.flat();
  const warnings = await unlessForbidden("Events", findWarnings(client, run, children));
  return { now: Date.now(), driver, holders, children, warnings, gaps };
}
