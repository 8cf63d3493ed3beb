// Creates a run on a cluster, says how to find it, and follows it if asked to.
import type { z } from "zod";
import { LABEL } from "../../engine/keys.ts";
import { hasStatus } from "../../kubernetes/api/api-error.ts";
import { runHeaderSchema } from "../../kubernetes/ports/cluster-store.ts";
import { annotateAdditions } from "../../manifest/annotate-additions.ts";
import { type DataMap, isDataMap } from "../../manifest/data.ts";
import { EXIT, UsageError } from "../errors.ts";
import type { FollowOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { stderr, stdout } from "../terminal.ts";
import { type Cluster, explainTaskError, placeFlags } from "./connect.ts";
import { PodLogs } from "./pod-logs.ts";
import { type Submittable, TASK } from "./submittable.ts";
import { waitForEnd } from "./wait.ts";

type Header = z.infer<typeof runHeaderSchema>;

export function describePlace({ namespace, context }: Cluster): string {
  return `namespace ${namespace} of context ${context}`;
}

/** Argo's own definitions make the API server drop the fields that we add to the format, but never an annotation. */
export function withAdditionsAnnotated(object: DataMap): DataMap {
  const { spec, annotations } = annotateAdditions(object.spec);
  const metadata = isDataMap(object.metadata) ? object.metadata : {};
  if (Object.keys(annotations).length === 0) return { ...object, spec };
  const written = isDataMap(metadata.annotations) ? metadata.annotations : {};
  return { ...object, spec, metadata: { ...metadata, annotations: { ...written, ...annotations } } };
}

export async function launch(
  cluster: Cluster,
  kind: Submittable,
  object: object,
  entrypoint: string,
  options: FollowOptions,
): Promise<number> {
  const created = await create(cluster, kind, object);
  const run = runHeaderSchema.parse(created);
  announce(run, kind, cluster, options);
  if (options.wait || options.log) return follow(cluster, kind, run, entrypoint, options);
  if (options.output) printObject(kind.printable(created), options.output);
  else stdout.line(run.metadata.name);
  return EXIT.success;
}

async function create({ client, namespace }: Cluster, kind: Submittable, object: object): Promise<unknown> {
  try {
    return await client.create({ resource: kind.resource, namespace }, object);
  } catch (error) {
    if (hasStatus(error, 409)) throw new UsageError(`${error.message}. Delete that run, or use --generate-name.`);
    if (hasStatus(error, 400, 413, 422))
      throw new UsageError(`the cluster refused the ${kind.kind.toLowerCase()}: ${error.message}`);
    if (kind === TASK) explainTaskError(error);
    throw error;
  }
}

function announce({ metadata }: Header, kind: Submittable, cluster: Cluster, options: FollowOptions): void {
  const place = placeFlags(options, metadata.namespace);
  const instanceId = metadata.labels?.[LABEL.instanceId];
  const instance = instanceId === undefined ? "" : ` --instance-id ${instanceId}`;
  const noun = kind.kind.toLowerCase();
  const stop =
    kind === TASK
      ? `kubectl delete ${noun} ${metadata.name} ${place}`
      : `wakeless stop ${metadata.name} ${place}${instance}`;
  stderr.line(`Created ${metadata.name} in ${describePlace(cluster)}`);
  stderr.line(`  Follow it: kubectl get ${noun} ${metadata.name} --watch ${place}`, "dim");
  stderr.line(`  Stop it:   ${stop}`, "dim");
}

export async function follow(
  { client }: Cluster,
  kind: Submittable,
  run: Header,
  entrypoint: string,
  options: FollowOptions,
): Promise<number> {
  const logs = options.log
    ? new PodLogs(client, run.metadata, entrypoint, options.output ? stderr : stdout)
    : undefined;
  const ended = await waitForEnd(client, kind, run.metadata);
  await logs?.finish();
  if (ended === undefined) {
    stderr.line(`${run.metadata.name} was deleted before it ended`, "red");
    return EXIT.failed;
  }
  const { phase, message } = ended;
  const hasSucceeded = phase === "Succeeded";
  stderr.line(`${run.metadata.name} ${phase}${message ? `: ${message}` : ""}`, hasSucceeded ? "green" : "red");
  if (options.output) printObject(kind.printable(ended.object), options.output);
  return hasSucceeded ? EXIT.success : EXIT.failed;
}
