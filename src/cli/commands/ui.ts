// `ui`: the dashboard, over the runs that the flags mean.
import { join } from "node:path";
import type { AuditView } from "../../dashboard/protocol.ts";
import { act } from "../../dashboard/server/actions.ts";
import type { Backend } from "../../dashboard/server/api.ts";
import { type Dashboard, startDashboard } from "../../dashboard/server/server.ts";
import { hasCode } from "../../local/system-error.ts";
import { describeHoldings } from "../audit/amounts.ts";
import { EXIT, UnavailableError } from "../errors.ts";
import { openSource } from "../open-source.ts";
import type { ReadingOptions } from "../options.ts";
import { onInterruptions } from "../signals.ts";
import { meansCluster } from "../targets.ts";
import { stderr, stdout } from "../terminal.ts";

const DEFAULT_PORT = 2747;
/** The build puts this module beside the command and the page. */
const BUILD_FOLDER = import.meta.dirname;

export interface UiOptions extends ReadingOptions {
  readonly port?: number;
}

/** The context is settled once, so that `kubectl config use-context` cannot send an action to another cluster. */
async function clusterBackend(options: UiOptions): Promise<Backend> {
  const [{ connect, withAdvice }, { sourceOn }, { auditCluster }] = await Promise.all([
    import("../kube/connect.ts"),
    import("../kube/source.ts"),
    import("../../audit/audit.ts"),
  ]);
  const cluster = await connect(options);
  const source = sourceOn(cluster, options);
  const { kubeconfig, instanceId } = options;
  const flags = Object.entries({ kubeconfig, context: cluster.context, "instance-id": instanceId });
  const clusterFlags = flags.flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  const audit = async (): Promise<AuditView> => {
    const report = await auditCluster(cluster.client, { namespace: source.namespace, instanceId }).catch(
      (error: unknown) => {
        throw withAdvice(error, cluster);
      },
    );
    const findings = report.findings.map((finding) => ({ ...finding, holding: describeHoldings(finding.holds) }));
    return { ...report, findings, holding: describeHoldings(report.total.holds) };
  };
  return { source, act: actingWith(clusterFlags), audit };
}

function actingWith(clusterFlags: readonly string[] | undefined): Backend["act"] {
  return (run, request) => act({ script: join(BUILD_FOLDER, "wakeless.js"), clusterFlags }, run, request);
}

async function listen(backend: Backend, port: number | undefined): Promise<Dashboard> {
  try {
    return await startDashboard(backend, join(BUILD_FOLDER, "dashboard"), port ?? DEFAULT_PORT);
  } catch (error) {
    const problem = hasCode(error, "EADDRINUSE") ? "is taken" : hasCode(error, "EACCES") && "needs more rights";
    if (!problem) throw error;
    if (port === undefined) return listen(backend, 0);
    throw new UnavailableError(`port ${port} ${problem}. Give another with --port, or 0 for any.`, { cause: error });
  }
}

export async function serveUi(options: UiOptions): Promise<number> {
  const backend =
    options.allNamespaces || meansCluster(options)
      ? await clusterBackend(options)
      : { source: await openSource(options), act: actingWith(undefined), audit: undefined };
  // A cluster that cannot be read is said here, and not only in the browser.
  await backend.source.list();
  const dashboard = await listen(backend, options.port);
  const interrupted = new Promise<number>((resolve) => {
    const interruptions = onInterruptions(() => {
      interruptions.end();
      resolve(interruptions.exitStatus() ?? EXIT.success);
    });
  });
  stderr.line(`The dashboard for ${backend.source.description} is at:`);
  stdout.line(dashboard.address, "bold");
  stderr.line("The address holds a token that lets anyone on this machine act as you. Press Ctrl-C to stop.", "dim");
  const status = await interrupted;
  await dashboard.close();
  return status;
}
