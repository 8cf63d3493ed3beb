import { auditCluster } from "../../backends/kubernetes/audit/audit.ts";
import { NAMESPACE } from "../../backends/kubernetes/audit/facts/kinds.ts";
import { SelectorError } from "../../backends/kubernetes/audit/inventory.ts";
import type { AuditReport } from "../../model/audit.ts";
import { UsageError } from "../../model/service-errors.ts";
import { counted } from "../../util/words.ts";
import { fixLeaks } from "../audit/fixing.ts";
import type { AuditFlags } from "../audit/options.ts";
import { printReport } from "../audit/report.ts";
import { EXIT } from "../exit.ts";
import { type Cluster, withCluster } from "../kube/connect.ts";
import { printObject } from "../terminal/print-object.ts";
import { stderr } from "../terminal/terminal.ts";

export function audit(flags: AuditFlags): Promise<number> {
  return withCluster(flags, async (cluster) => {
    const place = flags.allNamespaces ? "all namespaces" : `namespace ${cluster.namespace}`;
    stderr.line(`Auditing ${place} of context ${cluster.context} (${cluster.server})`, "dim");
    const report = await scan(cluster, flags);
    if (report.scanned[NAMESPACE.name] === 0 && !report.unscanned.some(({ kind }) => kind === NAMESPACE.name)) {
      stderr.line(`warning: there is no ${place}`, "yellow");
    }
    if (!flags.output) printReport(report);
    if (flags.fix) return fix(cluster, report, flags);
    if (flags.output) printObject(report, flags.output);
    return statusOf(report);
  });
}

async function fix(cluster: Cluster, report: AuditReport, flags: AuditFlags): Promise<number> {
  const fixes = await fixLeaks(cluster, report.findings, flags);
  if (flags.output) printObject({ ...report, fixes }, flags.output);
  if (fixes.length === 0) return statusOf(report);

  const second = await scan(cluster, flags);
  stderr.line(`A second scan finds ${second.total.leaks === 0 ? "no leaks" : counted(second.total.leaks, "leak")}.`);
  for (const { kind, reason } of second.unscanned) stderr.line(`It could not read every ${kind}: ${reason}`, "yellow");
  const results = new Set(fixes.map(({ result }) => result));
  if (results.has("failed")) return EXIT.unavailable;
  // What has only just been deleted is too young for the scan to see.
  return Math.max(statusOf(second), results.has("pending") ? EXIT.failed : EXIT.success);
}

function scan({ client, namespace }: Cluster, flags: AuditFlags): Promise<AuditReport> {
  const { allNamespaces, selector: labelSelector, instanceId, minAge: minAgeMs, rule: rules, match } = flags;
  const options = {
    namespace: allNamespaces ? undefined : namespace,
    labelSelector,
    instanceId,
    minAgeMs,
    rules,
    match,
  };
  return auditCluster(client, options).catch((error: unknown) => {
    throw error instanceof SelectorError ? new UsageError(`--selector: ${error.message}`) : error;
  });
}

function statusOf({ unscanned, total }: AuditReport): number {
  if (unscanned.length > 0) return EXIT.unavailable;
  return total.leaks > 0 ? EXIT.failed : EXIT.success;
}
