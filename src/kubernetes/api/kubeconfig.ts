// Finds the cluster and the credentials for it, in the places and the order that kubectl uses.
import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { Cluster, KubeConfig, User } from "@kubernetes/client-node";
import { z } from "zod";
import { messageOf } from "../../runner/message-of.ts";

const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

export class KubeconfigError extends Error {
  override readonly name = "KubeconfigError";
}

export interface ClusterAccess {
  readonly context: string;
  readonly server: URL;
  /** The context's namespace. */
  readonly namespace: string;
  /** If so, only the agent that comes with `credentials()` reaches the server. */
  readonly proxied: boolean;
  /** Headers and TLS settings. Ask for every request, since tokens and certificates rotate. */
  credentials(): Promise<RequestOptions>;
}

export async function loadClusterAccess(choice: { kubeconfig?: string; context?: string }): Promise<ClusterAccess> {
  // The library takes longer to load than most commands take to run.
  const { KubeConfig } = await import("@kubernetes/client-node");
  const sources = readSources(choice.kubeconfig, () => new KubeConfig());
  const { name, namespace, cluster, user } = resolveContext(sources, choice.context);
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, withExecInfo(user));
  return {
    context: name,
    server: serverOf(cluster),
    namespace: namespace?.trim() || "default",
    proxied: Boolean(cluster.proxyUrl),
    credentials: shareWhilePending(async () => {
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options).catch((cause: unknown) => {
        throw new KubeconfigError(`cannot get credentials for context "${name}": ${messageOf(cause).trim()}`, {
          cause,
        });
      });
      return options;
    }),
  };
}

function readSources(explicitFile: string | undefined, create: () => KubeConfig): KubeConfig[] {
  const listed = (process.env["KUBECONFIG"] ?? "").split(delimiter).filter(Boolean);
  const candidates = listed.length > 0 ? listed : [join(homedir(), ".kube", "config")];
  const files = explicitFile === undefined ? candidates.filter((file) => existsSync(file)) : [explicitFile];
  if (files.length === 0) {
    const inCluster =
      listed.length === 0 && process.env["KUBERNETES_SERVICE_HOST"] && existsSync(SERVICE_ACCOUNT_TOKEN);
    if (!inCluster) throw new KubeconfigError(`there is no kubeconfig at ${candidates.join(" or ")}`);
    const config = create();
    config.loadFromCluster();
    return [config];
  }
  return files.map((file) => {
    const config = create();
    try {
      config.loadFromFile(file);
    } catch (cause) {
      // The lines after the first quote the file, which holds secrets.
      throw new KubeconfigError(`cannot read the kubeconfig ${file}: ${messageOf(cause).split("\n")[0]}`);
    }
    return config;
  });
}

/** The first file to define something wins. The library's own merge refuses a name that two files share. */
function resolveContext(
  sources: readonly KubeConfig[],
  chosen: string | undefined,
): { name: string; namespace: string | undefined; cluster: Cluster; user: User } {
  const name = chosen ?? sources.find((source) => source.currentContext)?.currentContext;
  const contexts = sources.flatMap((source) => source.contexts);
  const context = contexts.find((candidate) => candidate.name === name);
  if (context === undefined) {
    const known = contexts.map((candidate) => candidate.name).join(", ") || "none";
    const missing = name === undefined ? "current context" : `context "${name}"`;
    throw new KubeconfigError(`the kubeconfig has no ${missing} (its contexts: ${known})`);
  }
  const cluster = sources.flatMap((source) => source.clusters).find((each) => each.name === context.cluster);
  if (cluster === undefined) throw new KubeconfigError(`the kubeconfig has no cluster "${context.cluster}"`);
  const user = sources.flatMap((source) => source.users).find((each) => each.name === context.user);
  // Without a user the library would skip the cluster's certificate authority too.
  return { name: context.name, namespace: context.namespace, cluster, user: user ?? { name: "anonymous" } };
}

function serverOf({ name, server, skipTLSVerify }: Cluster): URL {
  const url = URL.canParse(server) ? new URL(server) : undefined;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && skipTLSVerify)) return url;
  throw new KubeconfigError(
    `the server of cluster "${name}" must be an https:// address, or an http:// one with insecure-skip-tls-verify: true`,
  );
}

const execSchema = z.looseObject({ apiVersion: z.string(), env: z.array(z.unknown()).nullish() });

/** Credential plugins read from this variable which version of the protocol to answer in. */
function withExecInfo(user: User): User {
  const exec = execSchema.safeParse(user.exec).data;
  if (exec === undefined) return user;
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } });
  return { ...user, exec: { ...exec, env: [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value }] } };
}

/** A burst of requests must not start a credential plugin once for each. */
function shareWhilePending<T>(fetch: () => Promise<T>): () => Promise<T> {
  let pending: Promise<T> | undefined;
  return () => (pending ??= fetch().finally(() => (pending = undefined)));
}
