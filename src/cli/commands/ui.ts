// `ui`: the dashboard, over the runs that the flags mean.
import { join } from "node:path";
import { UnavailableError } from "../../model/service-errors.ts";
import { act, resumeLocalRun } from "../../server/actions.ts";
import type { Backend } from "../../server/api.ts";
import { type Dashboard, startDashboard } from "../../server/server.ts";
import { hasCode, messageOf } from "../../util/errors.ts";
import { explainRefusal } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import { meansCluster, type ReadingOptions } from "../options.ts";
import { openReader } from "../reading/open-source.ts";
import { onInterruptions } from "../signals.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const DEFAULT_PORT = 2747;
/** The build puts this module beside the command and the page. */
const BUILD_FOLDER = import.meta.dirname;

export interface UiOptions extends ReadingOptions {
  readonly port?: number;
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
  const { clusterFlags, resume, ...reach } =
    options.allNamespaces || meansCluster(options)
      ? await (await import("../kube/dashboard.ts")).reachCluster(options)
      : { source: await openReader(options), clusterFlags: undefined, resume: resumeLocalRun };
  const commandLine = { script: join(BUILD_FOLDER, "wakeless.js"), clusterFlags };
  const backend: Backend = {
    ...reach,
    act: (run, request) => act(commandLine, run, request),
    async resume(run, edit) {
      await explainRefusal(`resume ${run.metadata.name}`, () => resume(run, edit));
      return `${run.metadata.name} resumed`;
    },
  };
  // The audit works on a cluster that has no Workflows, and one that is down may come back.
  await backend.cluster
    ?.check()
    .catch((error: unknown) => printRemark({ severity: "warning", message: messageOf(error) }));
  const dashboard = await listen(backend, options.port);
  const interrupted = new Promise<number>((resolve) => {
    const interruptions = onInterruptions(() => {
      interruptions.end();
      resolve(interruptions.exitStatus() ?? EXIT.success);
    });
  });
  stderr.line(`The dashboard for ${backend.source.description} is at:`);
  stdout.line(dashboard.address, "bold");
  stderr.line("The address holds a token that acts with your rights, so do not share it. Press Ctrl-C to stop.", "dim");
  const status = await interrupted;
  await dashboard.close();
  return status;
}
