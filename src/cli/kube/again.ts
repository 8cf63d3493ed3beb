// `retry` and `resubmit` on a cluster.
import { podSchema } from "../../engine/children/child.ts";
import { resubmission } from "../../engine/edits/resubmit.ts";
import { podsToRedo, type RetryEdit, retryRun } from "../../engine/edits/retry.ts";
import { LABEL } from "../../engine/keys.ts";
import { executedSpec, type StoredRun } from "../../engine/status/stored-run.ts";
import { hasStatus } from "../../kubernetes/api/api-error.ts";
import { PODS } from "../../kubernetes/api/resources.ts";
import { documentOf } from "../../library/input/documents.ts";
import { checkSubject, warnOfUnknownParameters } from "../../library/input/workflow-input.ts";
import { EXIT } from "../errors.ts";
import type { AgainOptions } from "../options.ts";
import { printObject } from "../output.ts";
import { noteKeptFailures } from "../progress/failures.ts";
import { printRemark } from "../remarks.ts";
import { explainRefusal } from "../targets.ts";
import { stderr, stdout } from "../terminal.ts";
import { type Cluster, withCluster } from "./connect.ts";
import { describePlace, follow, launch } from "./launch.ts";
import { editRun, findClusterRun } from "./runs.ts";
import { WORKFLOW } from "./submittable.ts";
import { provideTemplates } from "./templates.ts";

/** A value that the run cannot take must be refused now: once stored, it would end the run as invalid. */
function checkParameters(run: StoredRun, { parameters }: RetryEdit): string {
  const spec = executedSpec(run);
  const object = resubmission({ ...run, spec: withoutReference(run, spec) });
  const { workflow } = checkSubject(documentOf(object, run.metadata.name), { parameters }, printRemark);
  warnOfUnknownParameters(parameters.keys(), [spec, run.status?.storedTemplates], printRemark);
  return workflow.spec.entrypoint ?? "";
}

/** A frozen spec has all that its `workflowTemplateRef` stood for. */
function withoutReference({ status }: StoredRun, spec: unknown): unknown {
  if (!status?.storedWorkflowTemplateSpec || typeof spec !== "object" || spec === null) return spec;
  return Object.fromEntries(
    Object.entries(spec).filter(([key, value]) => key !== "workflowTemplateRef" && value !== undefined),
  );
}

async function clearTheWay({ client, namespace }: Cluster, run: StoredRun, revived: StoredRun): Promise<StoredRun> {
  const collection = { resource: PODS, namespace };
  const selectors = { labelSelector: `${LABEL.runUid}=${revived.metadata.uid}` };
  const pods = await client.list(collection, selectors, (object) => podSchema.parse(object));
  const deletions = podsToRedo(run, revived, pods).map(({ metadata: { name, uid } }) =>
    client.delete({ ...collection, name }, { propagationPolicy: "Background", uid }).catch((error: unknown) => {
      if (!hasStatus(error, 404, 409)) throw error;
    }),
  );
  await Promise.all(deletions);
  return revived;
}

export function retryOnCluster(name: string, edit: RetryEdit, options: AgainOptions): Promise<number> {
  return withCluster(options, async (cluster) => {
    const found = await findClusterRun(cluster, name, "retry", options);
    const { metadata } = found;
    const entrypoint = checkParameters(found, edit);
    stderr.line(`Retrying ${metadata.name} in ${describePlace(cluster)}`, "dim");
    const { before, after } = await explainRefusal(`retry ${metadata.name}`, () =>
      editRun(cluster.client, found, (run) => clearTheWay(cluster, run, retryRun(run, edit, Date.now()).run)),
    );
    noteKeptFailures(retryRun(before, edit, Date.now()).keptFailures);
    if (options.wait || options.log) return follow(cluster, WORKFLOW, { metadata }, entrypoint, options);
    if (options.output) printObject(after, options.output);
    else stdout.line(`${metadata.name} is running again`);
    return EXIT.success;
  });
}

export function resubmitOnCluster(
  name: string,
  parameters: ReadonlyMap<string, string>,
  options: AgainOptions,
): Promise<number> {
  return withCluster(options, async (cluster) => {
    const run = await findClusterRun(cluster, name, "resubmit", options);
    const input = checkSubject(documentOf(resubmission(run), run.metadata.name), { parameters }, printRemark);
    const { spec } = await provideTemplates(cluster, input, []);
    stderr.line(`Resubmitting ${run.metadata.name} in ${describePlace(cluster)}`, "dim");
    return launch(cluster, WORKFLOW, input.object, spec.entrypoint ?? "", options);
  });
}
