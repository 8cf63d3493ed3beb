// The one cluster that a local run's resource templates may touch.
import { resolve } from "node:path";
import type { ClusterConnection } from "../../executor/tasks/context.ts";
import { DEFAULT_REQUEST_TIMEOUT_MS, KubeClient } from "../../kube/client.ts";
import { HttpsTransport } from "../../kube/https-transport.ts";
import { KubeconfigError, loadClusterAccess } from "../../kube/kubeconfig.ts";
import { UnavailableError } from "../../model/service-errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import type { RunSetup } from "./store/setup.ts";

type NamedCluster = NonNullable<RunSetup["cluster"]>;

export async function findCluster(context: string, file?: string, namespace?: string): Promise<NamedCluster> {
  const kubeconfig = file === undefined ? undefined : resolve(file);
  const access = await loadClusterAccess({ context, kubeconfig }).catch((error: unknown) => {
    throw error instanceof KubeconfigError ? new UnavailableError(error.message, { cause: error }) : error;
  });
  return { context, kubeconfig, server: access.server.origin, namespace: namespace || access.namespace };
}

export async function withConnection<T>(
  cluster: NamedCluster,
  work: (connect: () => Promise<ClusterConnection>) => Promise<T>,
): Promise<T> {
  const transports: HttpsTransport[] = [];
  try {
    return await work(async () => {
      const access = await loadClusterAccess(cluster);
      // A later command may have another KUBECONFIG, with a context of the same name.
      if (access.server.origin !== cluster.server) {
        throw new Error(`context "${cluster.context}" no longer leads to ${cluster.server}, where the run began`);
      }
      const transport = new HttpsTransport(access);
      transports.push(transport);
      const client = new KubeClient(transport, systemClock, { requestTimeoutMs: DEFAULT_REQUEST_TIMEOUT_MS });
      return { client, namespace: cluster.namespace };
    });
  } finally {
    for (const transport of transports) transport.close();
  }
}
