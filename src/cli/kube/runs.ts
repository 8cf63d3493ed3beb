// Finds runs on a cluster, and rewrites them.
import { decodeRun, decodeRunWithoutNodes, RunEncoder } from "../../backends/kubernetes/adapters/run-codec.ts";
import { belongsTo, instanceSelector } from "../../backends/kubernetes/adapters/selectors.ts";
import { LATEST } from "../../backends/local/change.ts";
import { parseTime } from "../../expression/time.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isObjectName, type Target, WORKFLOWS } from "../../kube/resources.ts";
import { ActionRefusal } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { UsageError } from "../../model/service-errors.ts";
import { referenceTo, splitReference } from "../../util/reference.ts";
import type { DeleteOptions } from "../options.ts";
import { confirm } from "../terminal/confirm.ts";
import { type Cluster, describePlace } from "./connect.ts";

/** A busy run is written several times a second. */
const MAX_CONFLICTS = 50;

function listRuns({ client, namespace }: Cluster, { instanceId }: DeleteOptions): Promise<StoredRun[]> {
  const selectors = { labelSelector: instanceSelector(instanceId) };
  return client.list({ resource: WORKFLOWS, namespace }, selectors, decodeRunWithoutNodes);
}

export async function findEndedBefore(cluster: Cluster, options: DeleteOptions): Promise<StoredRun[]> {
  if (options.older === undefined) return [];
  const cutoff = Date.now() - options.older;
  return (await listRuns(cluster, options)).filter(
    ({ status }) => isFinal(status?.phase) && (parseTime(status.finishedAt ?? "") ?? Infinity) <= cutoff,
  );
}

async function findNamed(cluster: Cluster, reference: string, { instanceId }: DeleteOptions): Promise<StoredRun> {
  const { client, namespace } = cluster;
  const { name, uid } = splitReference(reference);
  const object = isObjectName(name) ? await client.get({ resource: WORKFLOWS, namespace, name }) : undefined;
  if (object === undefined) throw new UsageError(`there is no run named "${reference}" in ${describePlace(cluster)}`);
  const { run } = decodeRun(object);
  if (uid !== undefined && uid !== run.metadata.uid) {
    throw new UsageError(`another run has taken the name ${name}, so nothing was changed`);
  }
  if (belongsTo(instanceId, run.metadata.labels)) return run;
  const owner = run.metadata.labels?.[LABEL.instanceId];
  const advice = owner === undefined ? "Leave out --instance-id" : `Give --instance-id ${owner}`;
  throw new UsageError(`${name} belongs to another controller instance. ${advice} to change it.`);
}

/** On a shared cluster the newest run may be someone else's, so it is shown before it is touched. */
async function findLatest(cluster: Cluster, change: string, options: DeleteOptions): Promise<StoredRun> {
  const createdAt = (run: StoredRun): number => parseTime(run.metadata.creationTimestamp) ?? 0;
  const [latest, runnerUp] = (await listRuns(cluster, options)).toSorted((a, b) => createdAt(b) - createdAt(a));
  if (latest === undefined) throw new UsageError(`there is no run in ${describePlace(cluster)}`);
  const { name } = latest.metadata;
  if (runnerUp && createdAt(runnerUp) === createdAt(latest)) {
    throw new UsageError(
      `${name} and ${runnerUp.metadata.name} were created in the same second. Name the one you mean.`,
    );
  }
  // Read before the question, so that the answer is about the steps that waited then.
  const run = await findNamed(cluster, referenceTo(latest.metadata), options);
  if (options.yes) return run;

  const finding = `${LATEST} is ${name} in ${describePlace(cluster)}.`;
  await confirm(`${finding} Really ${change} it?`, `${finding} Name it, or add --yes, to ${change} it.`);
  return run;
}

/** `change` is the verb that a person confirms. */
export function findClusterRun(
  cluster: Cluster,
  name: string,
  change: string,
  options: DeleteOptions,
): Promise<StoredRun> {
  return name === LATEST ? findLatest(cluster, change, options) : findNamed(cluster, name, options);
}

/** Applies `edit` to the latest state of the run. Nothing is written if it returns the object that it was given. */
export async function editRun(
  client: KubeClient,
  { metadata: { name, namespace, uid } }: StoredRun,
  edit: (run: StoredRun) => StoredRun | Promise<StoredRun>,
): Promise<{ before: StoredRun; after: StoredRun }> {
  const target: Target = { resource: WORKFLOWS, namespace, name };
  for (let conflicts = 0; ; conflicts++) {
    const object = await client.get(target);
    const { run: before, damage } = isDataMap(object) ? decodeRun(object) : {};
    if (!isDataMap(object) || before?.metadata.uid !== uid) throw new ActionRefusal("it is gone");
    if (damage) throw new ActionRefusal(damage.message);
    const after = await edit(before);
    if (after === before) return { before, after };
    const threshold = isDataMap(object.status) && object.status.compressedNodes ? 0 : Infinity;
    try {
      const json = new RunEncoder({ minNodes: threshold, minBytes: threshold }).encode(after);
      const written = await client.updateFromJson(target, json);
      return { before, after: decodeRun(written).run };
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
    }
  }
}
