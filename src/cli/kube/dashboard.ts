// What the dashboard needs of a cluster.
import { resolve } from "node:path";
import { auditCluster } from "../../backends/kubernetes/audit/audit.ts";
import { editSuspension } from "../../engine/edits/suspension.ts";
import { WORKFLOWS } from "../../kube/resources.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import type { Resumption } from "../../model/run/suspension.ts";
import type { Backend } from "../../server/api.ts";
import { referenceTo } from "../../util/reference.ts";
import { type AuditView, viewOfAudit } from "../../views/audit.ts";
import type { ReadingOptions } from "../options.ts";
import { connect, withAdvice } from "./connect.ts";
import { editRun, findClusterRun } from "./runs.ts";
import { sourceOn } from "./source.ts";

interface Reach extends Pick<Backend, "source" | "cluster"> {
  readonly clusterFlags: readonly string[];
  readonly resume: (run: StoredRun, edit: Resumption) => Promise<void>;
}

export async function reachCluster(options: ReadingOptions): Promise<Reach> {
  const { kubeconfig, instanceId } = options;
  const cluster = await connect(options);
  const { client, context } = cluster;
  const source = sourceOn(cluster, options);
  const { namespace } = source;
  const fail = (error: unknown): never => {
    throw withAdvice(error, cluster);
  };

  // The context is named, so that a later `kubectl config use-context` cannot send an action to another cluster.
  const flags = Object.entries({ kubeconfig: kubeconfig && resolve(kubeconfig), context, "instance-id": instanceId });
  const clusterFlags = flags.flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  const scopeFlags = [...(namespace === undefined ? ["-A"] : ["-n", namespace]), ...clusterFlags];

  const audit = (): Promise<AuditView> =>
    auditCluster(client, { namespace, instanceId }).then((report) => viewOfAudit(report, scopeFlags), fail);
  const check = async (): Promise<void> => {
    await client.pages({ resource: WORKFLOWS, namespace }, {}, 1).next().catch(fail);
  };
  const resume = async ({ metadata }: StoredRun, edit: Resumption): Promise<void> => {
    const place = { ...cluster, namespace: metadata.namespace };
    await findClusterRun(place, referenceTo(metadata), "resume", options)
      .then((run) => editRun(client, run, (latest) => editSuspension(latest, edit, Date.now())))
      .catch(fail);
  };
  return { source, cluster: { context, audit, check }, clusterFlags, resume };
}
