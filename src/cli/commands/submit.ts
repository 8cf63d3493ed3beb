import * as z from "zod";
import { runHeaderSchema } from "../../backends/kubernetes/adapters/cluster-store.ts";
import { CRON_TYPE } from "../../engine/schedule/scheduled-run.ts";
import { errorIn, isTemplate, kindOf } from "../../model/input/documents.ts";
import type { WorkflowInput } from "../../model/input/workflow-input.ts";
import { LABEL } from "../../model/keys.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isError, type Path, type Problem } from "../../model/manifest/problem.ts";
import { readTemplateSource } from "../../model/manifest/reuse.ts";
import { UsageError } from "../../model/service-errors.ts";
import { chooseSubject, parseOrigin } from "../../service/input/subject.ts";
import { checkSubject } from "../../service/input/workflow.ts";
import { EXIT } from "../exit.ts";
import { acceptDiagnostics, readInput } from "../inputs.ts";
import { withAdditionsAnnotated } from "../kube/additions.ts";
import { checkClusterOptions, describePlace, withCluster } from "../kube/connect.ts";
import { launch } from "../kube/launch.ts";
import { TASK, WORKFLOW } from "../kube/submittable.ts";
import { fetchDocument, provideTemplates } from "../kube/templates.ts";
import type { SubmitOptions } from "../options.ts";
import { printObject } from "../terminal/print-object.ts";
import { printRemark } from "../terminal/remarks.ts";

const JOB_ADVICE = "a cluster runs Jobs by itself: use `kubectl create -f`. `wakeless run` tries one on this machine";
const CRON_ADVICE = "this is one run of the CronWorkflow. To put it on its schedule, use `kubectl apply -f`";

export async function submit(files: readonly string[], options: SubmitOptions): Promise<number> {
  checkClusterOptions(options);
  const { documents, overrides } = await readInput(files, options);
  const origin = files.length === 0 ? await fetchOrigin(options) : undefined;
  if (origin) documents.push(origin);
  const { subject, others } = chooseSubject(documents, { from: options.from, where: files.join(", ") }, printRemark);
  if (kindOf(subject) === "Job") acceptDiagnostics([errorIn(subject, ["kind"], JOB_ADVICE)]);
  const isCron = kindOf(subject) === "CronWorkflow";
  const written = checkSubject(subject, overrides, printRemark);
  const input = isCron && origin ? ownedBy(origin, written) : written;
  const kind = kindOf(subject) === TASK.kind ? TASK : WORKFLOW;
  const namespace = options.namespace ?? (input.workflow.metadata.namespace || undefined);
  refuseMismatches(input, others, options);
  if (isCron && !origin) printRemark({ severity: "notice", message: CRON_ADVICE });
  // A task is sent as a task, not as the workflow that it runs as.
  const manifest = kind === TASK ? input.document.value : withAdditionsAnnotated(input.object);
  const object = placed(manifest, input, namespace, options.instanceId);
  if (options.dryRun) {
    printObject(object, options.output ?? "yaml");
    return EXIT.success;
  }

  return withCluster({ ...options, namespace }, async (cluster) => {
    const { spec } = await provideTemplates(cluster, input, others);
    return launch(cluster, kind, object, spec.entrypoint ?? "", options);
  });
}

function fetchOrigin(options: SubmitOptions): Promise<SourceDocument> {
  if (options.from === undefined) throw new UsageError("give a file, or --from KIND/NAME");
  const origin = parseOrigin(options.from);
  return withCluster(options, async (cluster) => {
    const document = await fetchDocument(cluster, origin);
    if (document) return document;
    throw new UsageError(`there is no ${origin.kind} "${origin.name}" in ${describePlace(cluster)}`);
  });
}

/** As a scheduled run is, so that it counts for the CronWorkflow's concurrency policy and history. */
function ownedBy(cron: SourceDocument, input: WorkflowInput): WorkflowInput {
  const { name, uid, labels } = runHeaderSchema.parse(cron.value).metadata;
  const instanceId = labels?.[LABEL.instanceId];
  const metadata = {
    ...input.workflow.metadata,
    labels: { ...input.workflow.metadata.labels, ...(instanceId && { [LABEL.instanceId]: instanceId }) },
  };
  const ownerReferences = [{ ...CRON_TYPE, name, uid, controller: true, blockOwnerDeletion: true }];
  return {
    ...input,
    workflow: { ...input.workflow, metadata },
    object: { ...input.object, metadata: { ...metadata, ownerReferences } },
  };
}

function errorAt(path: Path, message: string): Problem {
  return { severity: "error", path, message };
}

/** What the command would otherwise have to ignore or overrule, and templates that it could not create. */
function refuseMismatches(
  { workflow, document }: WorkflowInput,
  others: readonly SourceDocument[],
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
  const extras = others
    .filter((other) => !isTemplate(other))
    .map((other) => {
      const message = `submit creates only the run and its templates. Create this ${kindOf(other) ?? "object"} with kubectl`;
      return other.locate(errorAt(["kind"], message));
    });
  const faults = others
    .filter(isTemplate)
    .flatMap(({ value, locate }) => readTemplateSource(value).problems.filter(isError).map(locate));
  acceptDiagnostics([...problems.map((problem) => document.locate(problem)), ...extras, ...faults]);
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
