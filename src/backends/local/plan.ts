// All that is settled before a local run is stored. Input that cannot run is refused here, with nothing created.
import { accept, type Report } from "../../model/feedback.ts";
import { kindOf, secretNamesIn } from "../../model/input/documents.ts";
import { checkSupplied } from "../../model/input/supplied.ts";
import { resolveTemplates } from "../../model/input/templates.ts";
import type { WorkflowInput } from "../../model/input/workflow-input.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { Site } from "../../model/manifest/rules/sites.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import { isInLessUsed, USE } from "../../model/manifest/usage.ts";
import { UsageError } from "../../model/service-errors.ts";
import { checkConfigMaps, checkReach } from "./requirements.ts";
import { findSupplied } from "./resolver.ts";
import { chooseRuntime } from "./runtimes/choose.ts";
import { assessWorkflow, mixesNetworks } from "./runtimes/compatibility/assessment.ts";
import type { Runtime, RuntimeChoice } from "./runtimes/runtime.ts";
import type { RunSetup } from "./store/setup.ts";

export interface RunChoices {
  readonly runtime: RuntimeChoice;
  readonly home?: string;
  readonly maxPods?: number;
  readonly cluster?: RunSetup["cluster"];
  readonly pluginNames?: readonly string[];
}

export interface RunPlan {
  /** With its `workflowTemplateRef` merged in. */
  readonly workflow: Workflow;
  readonly runtime: Runtime;
  /** Unlike those of `setup`, these include the Secrets. */
  readonly supplied: readonly unknown[];
  readonly setup: RunSetup;
  /** What has no effect in this runtime, and what the runtime lacks on this machine. */
  readonly notices: readonly string[];
}

export async function chooseCluster(
  { context, kubeconfig }: { context?: string; kubeconfig?: string },
  { metadata }: Workflow,
): Promise<RunSetup["cluster"]> {
  if (context !== undefined) return (await import("./cluster.ts")).findCluster(context, kubeconfig, metadata.namespace);
  if (kubeconfig !== undefined)
    throw new UsageError("--kubeconfig needs --context: a local run never assumes a cluster");
  return undefined;
}

export async function planRun(
  input: WorkflowInput,
  others: readonly SourceDocument[],
  { runtime: choice, home, maxPods, cluster, pluginNames = [] }: RunChoices,
  report: Report,
): Promise<RunPlan> {
  const documents = checkSupplied(others, report);
  const supplied = documents.map(({ value }) => value);
  const { workflow, document } = resolveTemplates(input, documents, report);
  const namespace = workflow.metadata.namespace || "default";
  const lacks = [
    ...checkConfigMaps(workflow.spec, namespace, (ref) => findSupplied(supplied, ref)),
    ...checkReach(workflow.spec, supplied, { hasCluster: cluster !== undefined, pluginNames }),
  ];
  const isUnused = isInLessUsed(new Site(workflow.spec, ["spec"]), USE.possible);
  accept(lacks.filter((problem) => !isUnused(problem)).map(document.locate), report);

  const isMixed = mixesNetworks(workflow, supplied);
  const runtime = await chooseRuntime(choice, { home, mixesNetworks: isMixed });
  const { notices, problems } = assessWorkflow(workflow, runtime.name, supplied);
  accept(problems.filter((problem) => !isUnused(problem)).map(document.locate), report);
  const setup: RunSetup = {
    runtime: runtime.name,
    mixesNetworks: isMixed,
    maxPods,
    cluster,
    documents: documents.flatMap((each) => (kindOf(each) === "Secret" ? [] : [each.value])),
    secretNames: secretNamesIn(documents),
  };
  return { workflow, runtime, supplied, setup, notices: [...notices, ...(runtime.notices ?? [])] };
}
