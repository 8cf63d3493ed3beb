// From a caller to a client with that caller's credentials, and from that client's failures to advice.
import { ApiError, isUnserved } from "../../kube/api-error.ts";
import { DEFAULT_REQUEST_TIMEOUT_MS, KubeClient } from "../../kube/client.ts";
import type { TokenSource } from "../../kube/access/credentials.ts";
import { HttpsTransport } from "../../kube/https-transport.ts";
import { KubeconfigError, loadClusterAccess } from "../../kube/kubeconfig.ts";
import type { Transport } from "../../kube/transport.ts";
import type { Report } from "../../model/feedback.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { systemClock } from "../../util/system-clock.ts";
import { commandLine } from "../../util/words.ts";
import type { ClusterCaller } from "../backend.ts";

const NAMESPACE = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;
const LABEL_VALUE = /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;

export type ClusterChoice = Omit<ClusterCaller, "backend" | "archive" | "guest">;

/** What a controller is told, whether it is run or installed. Without `namespace` it serves every namespace. */
export interface ServingChoice extends ClusterChoice {
  readonly controllerNamespace?: string;
  /** Argo's, on the cluster: `NAME` or `NAMESPACE/NAME`. */
  readonly configmap?: string;
  /** No flag gave the instance ID, so an Argo controller may well have the same. */
  readonly isArgosInstance?: boolean;
  readonly image?: string;
  readonly korifi?: boolean;
  readonly takeOver?: boolean;
  /** In milliseconds. */
  readonly leaseDuration?: number;
}

export interface Cluster {
  readonly client: KubeClient;
  /** For work that needs a client of its own. */
  readonly transport: Transport;
  readonly context: string;
  readonly server: string;
  /** From `--namespace`, or else the context's. */
  readonly namespace: string;
}

export interface Connection extends Cluster {
  /** The same cluster for someone else, who has only this token. It shares the connections, and needs no closing. */
  bearing(token: TokenSource): Cluster;
}

/** These become part of paths and selectors. */
export function checkClusterOptions(options: ClusterChoice & { readonly controllerNamespace?: string }): void {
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

export async function connect(options: ClusterChoice, report: Report = () => {}): Promise<Connection> {
  checkClusterOptions(options);
  const access = await loadClusterAccess(options).catch((error: unknown) => {
    if (!(error instanceof KubeconfigError)) throw error;
    throw new UnavailableError(`${error.message}. Choose a cluster with --kubeconfig, KUBECONFIG or --context.`);
  });
  const namespace = options.namespace ?? access.namespace;
  const through = (transport: Transport): Cluster => {
    const client = new KubeClient(transport, systemClock, {
      requestTimeoutMs: DEFAULT_REQUEST_TIMEOUT_MS,
      onWarning: (message) => report({ severity: "warning", message }),
    });
    return { client, transport, context: access.context, server: access.server.origin, namespace };
  };
  const own = new HttpsTransport(access);
  return {
    ...through(own),
    bearing: (token) => through(new HttpsTransport({ ...access, credentials: access.credentials.bearing(token) }, own)),
  };
}

/** An `ApiError` gains the next step to take. Any other error stays as it is. */
export function withAdvice(error: unknown, cluster: Cluster): unknown {
  if (!(error instanceof ApiError)) return error;
  const reason = error.status === 401 ? "Unauthorized" : error.status === 403 ? "Forbidden" : undefined;
  return new UnavailableError(explain(error, cluster), { cause: error, reason });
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
export function placeFlags({ kubeconfig, context }: ClusterChoice, namespace: string): string {
  const words = ["-n", namespace];
  if (kubeconfig !== undefined) words.push("--kubeconfig", kubeconfig);
  if (context !== undefined) words.push("--context", context);
  return commandLine(words);
}

export function describePlace({ namespace, context }: Pick<Cluster, "namespace" | "context">): string {
  return `namespace ${namespace} of context ${context}`;
}
