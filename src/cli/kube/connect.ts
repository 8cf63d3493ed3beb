// From the cluster flags to a client, and from that client's failures to advice.
import { ApiError, isUnserved } from "../../kube/api-error.ts";
import { type ClientOptions, DEFAULT_REQUEST_TIMEOUT_MS, KubeClient } from "../../kube/client.ts";
import { HttpsTransport } from "../../kube/https-transport.ts";
import { KubeconfigError, loadClusterAccess } from "../../kube/kubeconfig.ts";
import type { Transport } from "../../kube/transport.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { commandLine } from "../../util/words.ts";
import type { ClusterOptions } from "../options.ts";
import { stderr } from "../terminal/terminal.ts";

const NAMESPACE = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;
const LABEL_VALUE = /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;

export interface Cluster {
  readonly client: KubeClient;
  /** For work that needs a client of its own. */
  readonly transport: Transport;
  readonly context: string;
  readonly server: string;
  /** From `--namespace`, or else the context's. */
  readonly namespace: string;
}

/** These become part of paths and selectors. */
export function checkClusterOptions(options: ClusterOptions & { readonly controllerNamespace?: string }): void {
  const { instanceId } = options;
  for (const namespace of [options.namespace, options.controllerNamespace]) {
    if (namespace === undefined || NAMESPACE.test(namespace)) continue;
    throw new UsageError(`"${namespace}" is not a namespace: use up to 63 lower-case letters, digits and inner dashes`);
  }
  if (instanceId !== undefined && !LABEL_VALUE.test(instanceId)) {
    throw new UsageError(
      `"${instanceId}" is not an instance ID: use up to 63 letters, digits and inner "-", "_" or "."`,
    );
  }
}

export async function connect(options: ClusterOptions, clientOptions: Partial<ClientOptions> = {}): Promise<Cluster> {
  checkClusterOptions(options);
  const access = await loadClusterAccess(options).catch((error: unknown) => {
    if (!(error instanceof KubeconfigError)) throw error;
    throw new UnavailableError(`${error.message}. Choose a cluster with --kubeconfig, KUBECONFIG or --context.`);
  });
  const transport = new HttpsTransport(access);
  const client = new KubeClient(transport, systemClock, {
    requestTimeoutMs: DEFAULT_REQUEST_TIMEOUT_MS,
    onWarning: (text) => stderr.line(`warning: ${text}`, "yellow"),
    ...clientOptions,
  });
  const namespace = options.namespace ?? access.namespace;
  return { client, transport, context: access.context, server: access.server.origin, namespace };
}

/** An `ApiError` gains the next step to take. Any other error stays as it is. */
export function withAdvice(error: unknown, cluster: Cluster): unknown {
  return error instanceof ApiError ? new UnavailableError(explain(error, cluster), { cause: error }) : error;
}

/** Does the work with a client for the chosen cluster. */
export async function withCluster<T>(
  options: ClusterOptions,
  work: (cluster: Cluster) => Promise<T>,
  clientOptions: Partial<ClientOptions> = {},
): Promise<T> {
  const cluster = await connect(options, clientOptions);
  try {
    return await work(cluster);
  } catch (error) {
    throw withAdvice(error, cluster);
  } finally {
    cluster.transport.close();
  }
}

/** Rethrows the failure of a request about TaskWorkloads, with advice if the cluster does not know the kind. */
export function explainTaskError(error: unknown): never {
  if (!isUnserved(error)) throw error;
  throw new UnavailableError("the cluster does not serve TaskWorkloads. Run `wakeless install --korifi` first.");
}

function explain(error: ApiError, { context, server }: Cluster): string {
  const { status, message, cause } = error;
  const cluster = `the cluster at ${server} (context "${context}")`;
  if (cause instanceof KubeconfigError) return message;
  if (status === undefined)
    return `cannot reach ${cluster}: ${message}. Check that it is up, or choose another context.`;
  if (status === 401) return `${cluster} does not accept these credentials. Log in again, or choose another context.`;
  if (isUnserved(error)) {
    return `${cluster} does not serve Workflows. Run \`wakeless install --crds-only\` first.`;
  }
  return `${cluster} refused: ${message}`;
}

/** The flags that lead a later `kubectl` or `wakeless` command to the same namespace, ready to paste into a shell. */
export function placeFlags({ kubeconfig, context }: ClusterOptions, namespace: string): string {
  const words = ["-n", namespace];
  if (kubeconfig !== undefined) words.push("--kubeconfig", kubeconfig);
  if (context !== undefined) words.push("--context", context);
  return commandLine(words);
}

export function describePlace({ namespace, context }: Cluster): string {
  return `namespace ${namespace} of context ${context}`;
}
