// `retry` and `resubmit` on a cluster.
import { resubmission } from "../../engine/edits/resubmit.ts";
import { podsToRedo, type RetryEdit, retryRun } from "../../engine/edits/retry.ts";
import { unlessOvertaken } from "../../kube/api-error.ts";
import { PODS } from "../../kube/resources.ts";
import { podSchema } from "../../model/children/child.ts";
import { documentOf } from "../../model/input/documents.ts";
import { checkChoices, warnOfUnknownParameters } from "../../model/input/templates.ts";
import { LABEL } from "../../model/keys.ts";
import { sourceOf } from "../../model/manifest/rules/imports.ts";
import { executedSpec, type StoredRun } from "../../model/run/stored-run.ts";
import { checkSubject } from "../../service/input/workflow.ts";
import { explainRefusal } from "../../views/change-words.ts";
import { entrypointOf } from "../../views/steps/label.ts";
import { EXIT } from "../exit.ts";
import type { AgainOptions } from "../options.ts";
import { noteRetry } from "../progress/failures.ts";
import { printObject } from "../terminal/print-object.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr, stdout } from "../terminal/terminal.ts";
import { type Cluster, describePlace, withCluster } from "./connect.ts";
import { follow, isFollowed, launch } from "./launch.ts";
import { editRun, findClusterRun } from "./runs.ts";
import { WORKFLOW } from "./submittable.ts";
import { fetchDocument, provideTemplates } from "./templates.ts";

/** Resolves to the entrypoint. A value that the run cannot take would, once stored, end it as invalid. */
async function checkParameters(cluster: Cluster, run: StoredRun, { parameters }: RetryEdit): Promise<string> {
  const { status, metadata } = run;
  const written = checkSubject(documentOf(resubmission(run), metadata.name), { parameters }, printRemark).workflow.spec;
  const source = parameters.size > 0 ? sourceOf(written.workflowTemplateRef) : undefined;
  const template = source && (await fetchDocument(cluster, source));
  if (template) checkChoices(template, { parameters });
  const spec = executedSpec(run);
  warnOfUnknownParameters({ parameters }, [spec, status?.storedTemplates], printRemark);
  return entrypointOf(run);
}

async function clearTheWay({ client, namespace }: Cluster, run: StoredRun, revived: StoredRun): Promise<StoredRun> {
  const collection = { resource: PODS, namespace };
  const selectors = { labelSelector: `${LABEL.runUid}=${revived.metadata.uid}` };
  const pods = await client.list(collection, selectors, (object) => podSchema.parse(object));
  const deletions = podsToRedo(run, revived, pods).map(({ metadata: { name, uid } }) =>
    client.delete({ ...collection, name }, { propagationPolicy: "Background", uid }).catch(unlessOvertaken),
  );
  await Promise.all(deletions);
  return revived;
}

export function retryOnCluster(name: string, edit: RetryEdit, options: AgainOptions): Promise<number> {
  return withCluster(options, async (cluster) => {
    const found = await findClusterRun(cluster, name, "retry", options);
    const { metadata } = found;
    const entrypoint = await checkParameters(cluster, found, edit);
    stderr.line(`Retrying ${metadata.name} in ${describePlace(cluster)}`, "dim");
    const { before, after } = await explainRefusal(`retry ${metadata.name}`, () =>
      editRun(cluster.client, found, (run) => clearTheWay(cluster, run, retryRun(run, edit, Date.now()).run)),
    );
    noteRetry(retryRun(before, edit, Date.now()));
    if (isFollowed(options)) return follow(cluster, WORKFLOW, { metadata }, entrypoint, options);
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
