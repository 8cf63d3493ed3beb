// `stop`, `terminate` and `delete` on a cluster. They only ask: the controller does the stopping and the cleaning up.
import { createInterface } from "node:readline/promises";
import { z } from "zod";
import { FINALIZERS, hasFinalizer, LABEL } from "../engine/keys.ts";
import { isFinal, type StoredRun } from "../engine/status/stored-run.ts";
import { parseTime } from "../expression/time.ts";
import { hasStatus, isNotFound } from "../kubernetes/api/api-error.ts";
import type { KubeClient } from "../kubernetes/api/client.ts";
import { type Target, WORKFLOWS } from "../kubernetes/api/resources.ts";
import { decodeRunWithoutNodes } from "../kubernetes/ports/run-codec.ts";
import { belongsTo, instanceSelector } from "../kubernetes/ports/selectors.ts";
import { LATEST } from "../local/change.ts";
import type { RunChange } from "../local/store/requests.ts";
import { EXIT, UsageError } from "./errors.ts";
import { type Cluster, withCluster } from "./kube/connect.ts";
import { type DeleteOptions, DOING } from "./options.ts";
import { stderr, stdout } from "./terminal.ts";

const NAME = /^[a-z\d]([a-z\d.-]*[a-z\d])?$/;

const terminatedSpecSchema = z.object({ shutdown: z.literal("Terminate") });

export function changeClusterRuns(
  change: RunChange,
  names: readonly string[],
  options: DeleteOptions,
): Promise<number> {
  return withCluster(options, async (cluster) => {
    // All are found before any is changed, so a mistyped name changes nothing.
    const runs = new Map<string, StoredRun>();
    for (const run of await findEndedBefore(cluster, options)) runs.set(run.metadata.uid, run);
    for (const name of names) {
      const run =
        name === LATEST ? await findLatest(cluster, change, options) : await findNamed(cluster, name, options);
      runs.set(run.metadata.uid, run);
    }
    if (runs.size === 0) stderr.line(`No run in ${describePlace(cluster)} ended that long ago.`);

    for (const run of runs.values()) {
      const { name } = run.metadata;
      stderr.line(`${DOING[change]} ${name} in ${describePlace(cluster)}`, "dim");
      stdout.line(`${name} ${await changeRun(cluster.client, run, change)}`);
    }
    return EXIT.success;
  });
}

function describePlace({ namespace, context }: Cluster): string {
  return `namespace ${namespace} of context ${context}`;
}

function listRuns({ client, namespace }: Cluster, { instanceId }: DeleteOptions): Promise<StoredRun[]> {
  const selectors = { labelSelector: instanceSelector(instanceId) };
  return client.list({ resource: WORKFLOWS, namespace }, selectors, decodeRunWithoutNodes);
}

async function findEndedBefore(cluster: Cluster, options: DeleteOptions): Promise<StoredRun[]> {
  if (options.older === undefined) return [];
  const cutoff = Date.now() - options.older;
  return (await listRuns(cluster, options)).filter(
    ({ status }) => isFinal(status?.phase) && (parseTime(status.finishedAt ?? "") ?? Infinity) <= cutoff,
  );
}

async function findNamed(cluster: Cluster, name: string, { instanceId }: DeleteOptions): Promise<StoredRun> {
  const { client, namespace } = cluster;
  const object = NAME.test(name) ? await client.get({ resource: WORKFLOWS, namespace, name }) : undefined;
  if (object === undefined) throw new UsageError(`there is no run named "${name}" in ${describePlace(cluster)}`);
  const run = decodeRunWithoutNodes(object);
  if (belongsTo(instanceId, run.metadata.labels)) return run;
  const owner = run.metadata.labels?.[LABEL.instanceId];
  const advice = owner === undefined ? "Leave out --instance-id" : `Give --instance-id ${owner}`;
  throw new UsageError(`${name} belongs to another controller instance. ${advice} to change it.`);
}

/** On a shared cluster the newest run may be someone else's, so it is shown before it is touched. */
async function findLatest(cluster: Cluster, change: RunChange, options: DeleteOptions): Promise<StoredRun> {
  const createdAt = (run: StoredRun): number => parseTime(run.metadata.creationTimestamp) ?? 0;
  const [latest, runnerUp] = (await listRuns(cluster, options)).toSorted((a, b) => createdAt(b) - createdAt(a));
  if (latest === undefined) throw new UsageError(`there is no run in ${describePlace(cluster)}`);
  const { name } = latest.metadata;
  if (runnerUp && createdAt(runnerUp) === createdAt(latest)) {
    throw new UsageError(
      `${name} and ${runnerUp.metadata.name} were created in the same second. Name the one you mean.`,
    );
  }
  if (options.yes) return latest;

  const finding = `${LATEST} is ${name} in ${describePlace(cluster)}.`;
  if (!process.stdin.isTTY) throw new UsageError(`${finding} Name it, or add --yes, to ${change} it.`);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-D and Ctrl-C reject, and mean no.
  const answer = await prompt.question(stderr.paint(`${finding} Really ${change} it? [y/N] `)).catch(() => "");
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new UsageError("not confirmed; nothing was changed");
  return latest;
}

/** Resolves to what can be said of the run afterwards. */
async function changeRun(client: KubeClient, run: StoredRun, change: RunChange): Promise<string> {
  const { name, namespace, uid } = run.metadata;
  const target: Target = { resource: WORKFLOWS, namespace, name };
  try {
    if (change === "delete") {
      await client.delete(target, { propagationPolicy: "Background", uid });
      return hasFinalizer(run.metadata, FINALIZERS.cleanup) ? "will go once it is cleaned up" : "deleted";
    }
    if (isFinal(run.status?.phase)) return "has already ended";
    // A later Stop must not bring back the exit handler that a Terminate has ruled out.
    if (terminatedSpecSchema.safeParse(run.spec).success) return "is already terminating";
    await client.mergePatch(target, {
      metadata: { uid },
      spec: { shutdown: change === "stop" ? "Stop" : "Terminate" },
    });
    return `is ${DOING[change].toLowerCase()}`;
  } catch (error) {
    if (isNotFound(error) || (change === "delete" && hasStatus(error, 409))) return "is already gone";
    throw error;
  }
}
