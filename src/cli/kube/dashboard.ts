// What the dashboard needs of a cluster.
import { auditCluster } from "../../audit/audit.ts";
import type { AuditReport } from "../../audit/report.ts";
import type { AuditView } from "../../dashboard/protocol.ts";
import type { Backend } from "../../dashboard/server/api.ts";
import { WORKFLOWS } from "../../kubernetes/api/resources.ts";
import { describeHoldings } from "../audit/amounts.ts";
import type { ReadingOptions } from "../options.ts";
import { connect, withAdvice } from "./connect.ts";
import { sourceOn } from "./source.ts";

export function viewOfAudit(report: AuditReport): AuditView {
  const findings = report.findings.map((finding) => ({ ...finding, holding: describeHoldings(finding.holds) }));
  return { ...report, findings, holding: describeHoldings(report.total.holds) };
}

export async function reachCluster(
  options: ReadingOptions,
): Promise<Omit<Backend, "act"> & { clusterFlags: string[] }> {
  const { kubeconfig, instanceId } = options;
  const cluster = await connect(options);
  const { client, context } = cluster;
  const source = sourceOn(cluster, options);
  const { namespace } = source;
  const fail = (error: unknown): never => {
    throw withAdvice(error, cluster);
  };

  const audit = (): Promise<AuditView> => auditCluster(client, { namespace, instanceId }).then(viewOfAudit, fail);
  const check = async (): Promise<void> => {
    await client.pages({ resource: WORKFLOWS, namespace }, {}, 1).next().catch(fail);
  };
  // The context is named, so that a later `kubectl config use-context` cannot send an action to another cluster.
  const flags = Object.entries({ kubeconfig, context, "instance-id": instanceId });
  const clusterFlags = flags.flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  return { source, cluster: { context, audit, check }, clusterFlags };
}
