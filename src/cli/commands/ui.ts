// `ui`: the dashboard, over the runs that the flags mean.
import { join, resolve } from "node:path";
import { UnavailableError } from "../../model/service-errors.ts";
import type { Services } from "../../server/api.ts";
import { type Dashboard, startDashboard } from "../../server/server.ts";
import { type Place, RunService } from "../../service/run-service.ts";
import { hasCode, messageOf } from "../../util/errors.ts";
import { type AuditView, viewOfAudit } from "../../views/audit.ts";
import { EXIT } from "../exit.ts";
import { callerOf, clusterCallerOf, type ReadingOptions } from "../options.ts";
import { onInterruptions } from "../signals.ts";
import { printRemark } from "../terminal/feedback.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const DEFAULT_PORT = 2747;
/** The build puts this module beside the command and the page. */
const BUILD_FOLDER = import.meta.dirname;

export interface UiOptions extends ReadingOptions {
  readonly port?: number;
}

async function listen(services: Services, port: number | undefined): Promise<Dashboard> {
  try {
    return await startDashboard(services, join(BUILD_FOLDER, "dashboard"), port ?? DEFAULT_PORT);
  } catch (error) {
    const problem = hasCode(error, "EADDRINUSE") ? "is taken" : hasCode(error, "EACCES") && "needs more rights";
    if (!problem) throw error;
    if (port === undefined) return listen(services, 0);
    throw new UnavailableError(`port ${port} ${problem}. Give another with --port, or 0 for any.`, { cause: error });
  }
}

/** The context is named, so that a later `kubectl config use-context` cannot lead the audit, or its fix, elsewhere. */
async function auditorOf(options: UiOptions, { context, namespace }: Place): Promise<() => Promise<AuditView>> {
  const { kubeconfig, instanceId } = options;
  const { AdminService } = await import("../../service/admin-service.ts");
  const admin = new AdminService(clusterCallerOf({ ...options, context }), { report: printRemark });
  const flags = Object.entries({ kubeconfig: kubeconfig && resolve(kubeconfig), context, "instance-id": instanceId });
  const scopeFlags = [
    ...(namespace === undefined ? ["-A"] : ["-n", namespace]),
    ...flags.flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`)),
  ];
  return async () => viewOfAudit(await admin.audit(), scopeFlags);
}

export async function serveUi(options: UiOptions): Promise<number> {
  const runs = new RunService(callerOf(options), { report: printRemark });
  const place = await runs.place();
  const { description, context } = place;
  const services = { runs, audit: context === undefined ? undefined : await auditorOf(options, place) };
  // The audit works on a cluster that has no Workflows, and one that is down may come back.
  await runs.check().catch((error: unknown) => printRemark({ severity: "warning", message: messageOf(error) }));
  const dashboard = await listen(services, options.port);
  const interrupted = new Promise<number>((resolve) => {
    const interruptions = onInterruptions(() => {
      interruptions.end();
      resolve(interruptions.exitStatus() ?? EXIT.success);
    });
  });
  stderr.line(`The dashboard for ${description} is at:`);
  stdout.line(dashboard.address, "bold");
  stderr.line("The address holds a token that acts with your rights, so do not share it. Press Ctrl-C to stop.", "dim");
  const status = await interrupted;
  await dashboard.close();
  return status;
}
