// Lints the templates and schedules that are on a cluster.
import type { KubeClient } from "../../kube/client.ts";
import { CLUSTER_WORKFLOW_TEMPLATES, CRON_WORKFLOWS, type Resource, WORKFLOW_TEMPLATES } from "../../kube/resources.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { type FileReport, lintFiles } from "../../model/manifest/lint/files.ts";
import type { Rule } from "../../model/manifest/problem.ts";
import { append } from "../../util/lists.ts";
import { sourceOfObject } from "./object-source.ts";

type ObjectSource = ReturnType<typeof sourceOfObject>;

/** Without `namespace` it takes every namespace, and the ClusterWorkflowTemplates. */
export async function lintCluster(
  client: KubeClient,
  namespace: string | undefined,
  silenced: readonly Rule[] | undefined,
): Promise<FileReport[]> {
  const list = (kind: string, resource: Resource, within?: string): Promise<ObjectSource[]> =>
    client.list({ resource, namespace: within }, {}, (object) => sourceOfObject(kind, object));
  const [shared, ...namespaced] = await Promise.all([
    list("ClusterWorkflowTemplate", CLUSTER_WORKFLOW_TEMPLATES).catch((error: unknown) => {
      // Whoever has rights in one namespace only is told which references could not be checked.
      if (namespace !== undefined && hasStatus(error, 403)) return [];
      throw error;
    }),
    list("WorkflowTemplate", WORKFLOW_TEMPLATES, namespace),
    list("CronWorkflow", CRON_WORKFLOWS, namespace),
  ]);
  // A reference never leads into another namespace.
  const groups = new Map<string | undefined, ObjectSource[]>();
  for (const source of namespaced.flat()) append(groups, source.namespace, source);
  return [
    ...(namespace === undefined ? lintFiles(shared, silenced) : []),
    ...[...groups.values()].flatMap((group) => lintFiles(group, silenced, shared)),
  ];
}
