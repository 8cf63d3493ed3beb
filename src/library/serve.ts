import { CHILD_KINDS } from "../backends/kubernetes/adapters/selectors.ts";
import { parseControllerConfig } from "../backends/kubernetes/controller/config.ts";
import { serveEndpoints } from "../backends/kubernetes/health/endpoints.ts";
import { findArgo, findTwin } from "../backends/kubernetes/install/conflicting-controllers.ts";
import type { Assignment } from "../backends/kubernetes/install/identity.ts";
import { Replica } from "../backends/kubernetes/lease/replica.ts";
import { DEFAULT_LEASE_DURATION_MS } from "../backends/kubernetes/lease/timing.ts";
import { DEFAULT_REQUEST_TIMEOUT_MS, KubeClient } from "../kube/client.ts";
import { HttpsTransport } from "../kube/https-transport.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { WORKFLOWS } from "../kube/resources.ts";
import { UsageError } from "../model/service-errors.ts";
import type { Logger } from "../util/logger.ts";
import { systemClock } from "../util/system-clock.ts";
import { checkOptions, harmless, serveOptionsSchema } from "./options.ts";
import { pluginPort } from "./plugins.ts";
import type { ServeOptions } from "./types.ts";

/** A running controller waits out any refusal, which would hide a wrong address or a missing role. */
async function checkPost(client: KubeClient, assignment: Assignment): Promise<void> {
  for (const { resource } of [{ resource: WORKFLOWS }, ...Object.values(CHILD_KINDS)]) {
    await client.pages({ resource, namespace: assignment.served }, {}, 1).next();
  }
  const argo = assignment.instanceId === undefined ? await findArgo(client, assignment.served, Date.now()) : undefined;
  const other = argo ?? (await findTwin(client, assignment, Date.now()));
  if (other) throw new UsageError(`another controller (${other}) would drive the same workflows. Give an instanceId`);
}

export async function serveCluster(options: ServeOptions): Promise<void> {
  checkOptions(serveOptionsSchema, options);
  const { namespace, instanceId, listen, signal } = options;
  const config = parseControllerConfig(options.config ?? {});
  const onLog = harmless(options.onLog);
  const log: Logger = {
    info: (fields, message) => onLog("info", message, fields),
    warn: (fields, message) => onLog("warn", message, fields),
    error: (fields, message) => onLog("error", message, fields),
  };
  const access = await loadClusterAccess(options);
  const assignment: Assignment = { instanceId, served: namespace, home: namespace ?? access.namespace };
  const controller = { config, ownNamespace: assignment.home, plugins: pluginPort(options.plugins) };
  const transport = new HttpsTransport(access);
  try {
    await checkPost(
      new KubeClient(transport, systemClock, { requestTimeoutMs: DEFAULT_REQUEST_TIMEOUT_MS }),
      assignment,
    );
    const replica = new Replica({ transport, log, assignment, leaseDurationMs: DEFAULT_LEASE_DURATION_MS, controller });
    const server = listen && (await serveEndpoints({ host: listen.host, port: listen.port }, replica));
    await replica.runUntil(signal).finally(() => server?.close().closeAllConnections());
  } finally {
    transport.close();
  }
}
