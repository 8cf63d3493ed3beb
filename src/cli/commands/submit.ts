import { z } from "zod";
import { LABEL } from "../../engine/keys.ts";
import { hasStatus } from "../../kubernetes/api/api-error.ts";
import { runHeaderSchema } from "../../kubernetes/ports/cluster-store.ts";
import type { Path, Problem } from "../../manifest/problem.ts";
import { EXIT, UsageError } from "../errors.ts";
import { acceptDiagnostics, kindOf, loadWorkflowInput, type WorkflowInput } from "../inputs.ts";
import { checkClusterOptions, type Cluster, explainTaskError, placeFlags, withCluster } from "../kube/connect.ts";
import { PodLogs } from "../kube/pod-logs.ts";
import { type Submittable, TASK, WORKFLOW } from "../kube/submittable.ts";
import { waitForEnd } from "../kube/wait.ts";
import type { SubmitOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { stderr, stdout } from "../terminal.ts";

type Header = z.infer<typeof runHeaderSchema>;

const REFUSED_KINDS = new Map([
  ["Job", "a cluster runs Jobs by itself: use `kubectl create -f`. `wakeless run` tries one on this machine"],
]);

export async function submit(files: readonly string[], options: SubmitOptions): Promise<number> {
  checkClusterOptions(options);
  const input = await loadWorkflowInput(files, options, REFUSED_KINDS);
  const kind = kindOf(input.document) === TASK.kind ? TASK : WORKFLOW;
  refuseMismatches(input, kind, options);
  const namespace = options.namespace ?? (input.workflow.metadata.namespace || undefined);
  // A task is sent as a task, not as the workflow that it runs as.
  const object = placed(kind === TASK ? input.document.value : input.object, input, namespace, options.instanceId);
  if (options.dryRun) {
    printObject(object, options.output ?? "yaml");
    return EXIT.success;
  }

  return withCluster({ ...options, namespace }, async (cluster) => {
    const created = await create(cluster, kind, object);
    const run = runHeaderSchema.parse(created);
    const waits = options.wait || options.log;
    announce(run, kind, cluster, options);
    if (waits) return follow(cluster, kind, run, input.workflow.spec.entrypoint ?? "", options);
    if (options.output) printObject(kind.printable(created), options.output);
    else stdout.line(run.metadata.name);
    return EXIT.success;
  });
}

function errorAt(path: Path, message: string): Problem {
  return { severity: "error", path, message };
}

/** What the command would otherwise have to ignore or overrule. */
function refuseMismatches(
  { workflow, document, others }: WorkflowInput,
  { kind }: Submittable,
  options: SubmitOptions,
): void {
  const { namespace, labels } = workflow.metadata;
  const instanceId = labels?.[LABEL.instanceId];
  const problems: Problem[] = [];
  if (namespace && options.namespace !== undefined && namespace !== options.namespace) {
    problems.push(errorAt(["metadata", "namespace"], `this is not "${options.namespace}", which --namespace names`));
  }
  if (instanceId !== undefined && options.instanceId !== undefined && instanceId !== options.instanceId) {
    const message = `this is not "${options.instanceId}", which --instance-id names`;
    problems.push(errorAt(["metadata", "labels", LABEL.instanceId], message));
  }
  const extras = others.map((other) => {
    const message = `submit creates only the ${kind}. Create this ${kindOf(other) ?? "object"} with kubectl`;
    return other.locate(errorAt(["kind"], message));
  });
  acceptDiagnostics([...problems.map((problem) => document.locate(problem)), ...extras]);
}

function placed(
  manifest: unknown,
  { workflow }: WorkflowInput,
  namespace: string | undefined,
  instanceId?: string,
): object {
  const object = z.looseObject({}).parse(manifest);
  const metadata = z.looseObject({}).parse(object["metadata"]);
  if (namespace !== undefined) metadata["namespace"] = namespace;
  if (instanceId !== undefined) metadata["labels"] = { ...workflow.metadata.labels, [LABEL.instanceId]: instanceId };
  return { ...object, metadata };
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

function announce({ metadata }: Header, kind: Submittable, { context }: Cluster, options: SubmitOptions): void {
  const place = placeFlags(options, metadata.namespace);
  const instanceId = metadata.labels?.[LABEL.instanceId];
  const instance = instanceId === undefined ? "" : ` --instance-id ${instanceId}`;
  const noun = kind.kind.toLowerCase();
  const stop =
    kind === TASK
      ? `kubectl delete ${noun} ${metadata.name} ${place}`
      : `wakeless stop ${metadata.name} ${place}${instance}`;
  stderr.line(`Created ${metadata.name} in namespace ${metadata.namespace} of context ${context}`);
  stderr.line(`  Follow it: kubectl get ${noun} ${metadata.name} --watch ${place}`, "dim");
  stderr.line(`  Stop it:   ${stop}`, "dim");
}

async function follow(
  { client }: Cluster,
  kind: Submittable,
  run: Header,
  entrypoint: string,
  options: SubmitOptions,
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
