// Creates a run on a cluster, says how to find it, and follows it if asked to.
import type * as z from "zod";
import { runHeaderSchema } from "../../backends/kubernetes/adapters/cluster-store.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { UsageError } from "../../model/service-errors.ts";
import { EXIT } from "../exit.ts";
import type { FollowOptions } from "../options.ts";
import { watchRun } from "../reading/watch-run.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { type Cluster, describePlace, explainTaskError, placeFlags } from "./connect.ts";
import { PodLogs } from "./pod-logs.ts";
import { sourceOn } from "./source.ts";
import { type Submittable, TASK } from "./submittable.ts";
import { waitForEnd } from "./wait.ts";

type Header = z.infer<typeof runHeaderSchema>;

export function isFollowed({ wait, watch, log }: FollowOptions): boolean {
  return Boolean(wait || watch || log);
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
  if (isFollowed(options)) return follow(cluster, kind, run, entrypoint, options);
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

function announce(run: Header, kind: Submittable, cluster: Cluster, options: FollowOptions): void {
  const { name, namespace } = run.metadata;
  const task = `${kind.kind.toLowerCase()} ${name}`;
  const place = placeFlags(options, namespace);
  const { commandFor } = sourceOn(cluster, options);
  const [watch, stop] =
    kind === TASK
      ? [`kubectl get ${task} --watch ${place}`, `kubectl delete ${task} ${place}`]
      : [commandFor(run, "watch"), commandFor(run, "stop")];
  stderr.line(`Created ${name} in ${describePlace(cluster)}`);
  stderr.line(`  Follow it: ${watch}`, "dim");
  stderr.line(`  Stop it:   ${stop}`, "dim");
}

export async function follow(
  cluster: Cluster,
  kind: Submittable,
  run: Header,
  entrypoint: string,
  options: FollowOptions,
): Promise<number> {
  const { client } = cluster;
  const logs = options.log
    ? new PodLogs(client, run.metadata, entrypoint, options.output ? stderr : stdout)
    : undefined;
  if (options.watch && kind !== TASK) {
    return watchRun(sourceOn(cluster, options), run.metadata, options.output, async () => logs?.finish());
  }
  const ended = await waitForEnd(client, kind, run.metadata);
  await logs?.finish();
  if (ended === undefined) {
    stderr.line(`${run.metadata.name} was deleted before it ended`, "red");
    return EXIT.failed;
  }
  const { phase, message } = ended;
  const hasSucceeded = phase === "Succeeded";
  stderr.line(`${run.metadata.name} ${phase}${message ? `: ${message}` : ""}`, hasSucceeded ? "green" : "red");
  if (!hasSucceeded && kind !== TASK)
    stderr.line(`  See why: ${sourceOn(cluster, options).commandFor(run, "why")}`, "dim");
  if (options.output) printObject(kind.printable(ended.object), options.output);
  return hasSucceeded ? EXIT.success : EXIT.failed;
}
