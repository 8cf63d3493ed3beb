// Finds the cluster and the credentials for it, in the places and the order that kubectl uses.
import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { catching } from "../util/errors.ts";
import { type AgentFactory, agentFactory, ProxyError, proxyFor } from "../util/proxy.ts";
import { Credentials } from "./access/credentials.ts";
import {
  type ClusterEntry,
  KubeconfigError,
  type KubeconfigFile,
  readKubeconfig,
  type UserEntry,
} from "./access/kubeconfig-file.ts";

export { KubeconfigError };

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const IN_CLUSTER = "in-cluster";

export interface ClusterAccess {
  readonly context: string;
  readonly server: URL;
  /** The context's namespace, or the pod's. */
  readonly namespace: string;
  /** Ask for every request, since tokens and certificates rotate. */
  readonly credentials: Credentials;
  /** Its agents go through the proxy, if there is one. */
  readonly createAgent: AgentFactory;
}

export async function loadClusterAccess(choice: { kubeconfig?: string; context?: string }): Promise<ClusterAccess> {
  const { name, namespace, cluster, user } = resolveContext(readSources(choice.kubeconfig), choice.context);
  const server = serverOf(name, cluster);
  const proxy = catching(ProxyError, () => proxyFor(server, cluster["proxy-url"]));
  if (proxy instanceof ProxyError) throw new KubeconfigError(proxy.message);
  return {
    context: name,
    server,
    namespace: namespace?.trim() || "default",
    credentials: new Credentials(name, cluster, user),
    createAgent: await agentFactory(server, proxy),
  };
}

function readSources(explicitFile: string | undefined): KubeconfigFile[] {
  const listed = (process.env["KUBECONFIG"] ?? "").split(delimiter).filter(Boolean);
  const candidates = listed.length > 0 ? listed : [join(homedir(), ".kube", "config")];
  const files = explicitFile === undefined ? candidates.filter((file) => existsSync(file)) : [explicitFile];
  if (files.length > 0) return files.map(readKubeconfig);
  const own = listed.length === 0 ? podsOwnKubeconfig() : undefined;
  if (own === undefined) throw new KubeconfigError(`there is no kubeconfig at ${candidates.join(" or ")}`);
  return [own];
}

function podsOwnKubeconfig(): KubeconfigFile | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const tokenFile = `${SERVICE_ACCOUNT}/token`;
  if (!host || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = `${SERVICE_ACCOUNT}/namespace`;
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, "utf8") : undefined;
  const name = IN_CLUSTER;
  return {
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` } }],
    users: [{ name, user: { tokenFile } }],
  };
}

/** The first file to define something wins. */
function resolveContext(
  sources: readonly KubeconfigFile[],
  chosen: string | undefined,
): { name: string; namespace: string | null | undefined; cluster: ClusterEntry; user: UserEntry } {
  const name = chosen ?? sources.map((source) => source["current-context"]).find(Boolean);
  const contexts = sources.flatMap((source) => source.contexts ?? []);
  const context = contexts.find((candidate) => candidate.name === name)?.context;
  if (!name || !context) {
    const known = contexts.map((candidate) => candidate.name).join(", ") || "none";
    const missing = name ? `context "${name}"` : "current context";
    throw new KubeconfigError(`the kubeconfig has no ${missing} (its contexts: ${known})`);
  }
  const clusters = sources.flatMap((source) => source.clusters ?? []);
  const cluster = clusters.find((each) => each.name === context.cluster)?.cluster;
  if (!cluster) throw new KubeconfigError(`the kubeconfig has no cluster "${context.cluster ?? ""}"`);
  const user = sources.flatMap((source) => source.users ?? []).find((each) => each.name === context.user)?.user;
  return { name, namespace: context.namespace, cluster, user: user ?? {} };
}

function serverOf(context: string, { server = "", "insecure-skip-tls-verify": isInsecure }: ClusterEntry): URL {
  const url = URL.canParse(server) ? new URL(server) : undefined;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isInsecure)) return url;
  throw new KubeconfigError(
    `the server of context "${context}" must be an https:// address, or an http:// one with insecure-skip-tls-verify: true`,
  );
}
