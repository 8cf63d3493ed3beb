import { z } from "zod";
import { LABEL } from "../../engine/keys.ts";
import type { StoredRun } from "../../engine/status/stored-run.ts";
import { hasStatus } from "../../kubernetes/api/api-error.ts";
import { WORKFLOWS } from "../../kubernetes/api/resources.ts";
import { decodeRun } from "../../kubernetes/ports/run-codec.ts";
import type { Path, Problem } from "../../manifest/problem.ts";
import { EXIT, UsageError } from "../errors.ts";
import { acceptDiagnostics, kindOf, loadWorkflowInput, type WorkflowInput } from "../inputs.ts";
import { checkClusterOptions, type Cluster, placeFlags, withCluster } from "../kube/connect.ts";
import { PodLogs } from "../kube/pod-logs.ts";
import { waitForEnd } from "../kube/wait.ts";
import type { SubmitOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { stderr, stdout } from "../terminal.ts";

export async function submit(files: readonly string[], options: SubmitOptions): Promise<number> {
  checkClusterOptions(options);
  const input = await loadWorkflowInput(files, options);
  refuseMismatches(input, options);
  const namespace = options.namespace ?? (input.workflow.metadata.namespace || undefined);
  const object = placed(input, namespace, options.instanceId);
  if (options.dryRun) {
    printObject(object, options.output ?? "yaml");
    return EXIT.success;
  }

  return withCluster({ ...options, namespace }, async (cluster) => {
    const run = await create(cluster, object);
    const waits = options.wait || options.log;
    announce(run, cluster, options);
    if (waits) return follow(cluster, run, input.workflow.spec.entrypoint ?? "", options);
    if (options.output) printObject(run, options.output);
    else stdout.line(run.metadata.name);
    return EXIT.success;
  });
}

function errorAt(path: Path, message: string): Problem {
  return { severity: "error", path, message };
}

/** What the command would otherwise have to ignore or overrule. */
function refuseMismatches({ workflow, document, others }: WorkflowInput, options: SubmitOptions): void {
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
    const message = `submit creates only the Workflow. Create this ${kindOf(other) ?? "object"} with kubectl`;
    return other.locate(errorAt(["kind"], message));
  });
  acceptDiagnostics([...problems.map((problem) => document.locate(problem)), ...extras]);
}

function placed({ object, workflow }: WorkflowInput, namespace: string | undefined, instanceId?: string): object {
  const metadata = z.looseObject({}).parse(object["metadata"]);
  if (namespace !== undefined) metadata["namespace"] = namespace;
  if (instanceId !== undefined) metadata["labels"] = { ...workflow.metadata.labels, [LABEL.instanceId]: instanceId };
  return { ...object, metadata };
}

async function create({ client, namespace }: Cluster, object: object): Promise<StoredRun> {
  try {
    return decodeRun(await client.create({ resource: WORKFLOWS, namespace }, object)).run;
  } catch (error) {
    if (hasStatus(error, 409)) throw new UsageError(`${error.message}. Delete that run, or use --generate-name.`);
    if (hasStatus(error, 400, 413, 422)) throw new UsageError(`the cluster refused the workflow: ${error.message}`);
    throw error;
  }
}

function announce({ metadata }: StoredRun, { context }: Cluster, options: SubmitOptions): void {
  const place = placeFlags(options, metadata.namespace);
  const instanceId = metadata.labels?.[LABEL.instanceId];
  const instance = instanceId === undefined ? "" : ` --instance-id ${instanceId}`;
  stderr.line(`Created ${metadata.name} in namespace ${metadata.namespace} of context ${context}`);
  stderr.line(`  Follow it: kubectl get workflow ${metadata.name} --watch ${place}`, "dim");
  stderr.line(`  Stop it:   wakeless stop ${metadata.name} ${place}${instance}`, "dim");
}

async function follow(
  { client }: Cluster,
  run: StoredRun,
  entrypoint: string,
  options: SubmitOptions,
): Promise<number> {
  const logs = options.log
    ? new PodLogs(client, run.metadata, entrypoint, options.output ? stderr : stdout)
    : undefined;
  const ended = await waitForEnd(client, run.metadata);
  await logs?.finish();
  if (ended === undefined) {
    stderr.line(`${run.metadata.name} was deleted before it ended`, "red");
    return EXIT.failed;
  }
  const { phase, message } = ended.status ?? {};
  const hasSucceeded = phase === "Succeeded";
  stderr.line(`${run.metadata.name} ${phase}${message ? `: ${message}` : ""}`, hasSucceeded ? "green" : "red");
  if (options.output) printObject(ended, options.output);
  return hasSucceeded ? EXIT.success : EXIT.failed;
}
