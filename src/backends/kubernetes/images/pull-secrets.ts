// The registry logins that the kubelet would try for a pod. Nothing of a Secret is ever quoted in an error.
import * as z from "zod";
import type { KubeClient } from "../../../kube/client.ts";
import { isObjectName, type Resource, SECRETS, SERVICE_ACCOUNTS } from "../../../kube/resources.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { refuse } from "../refusals.ts";
import { DOCKER_HUB } from "./reference.ts";

const DOCKER_HUB_HOSTS = ["index.docker.io", "registry-1.docker.io"];

export interface Login {
  /** A host, whose labels may hold `*`, and perhaps the start of a repository's path. */
  readonly scope: string;
  /** `user:password` in base64. */
  readonly basic: string;
}

const text = z.string().optional();
const entriesSchema = z.record(z.string(), z.object({ auth: text, username: text, password: text }));
const secretSchema = z.object({ type: z.string(), data: z.record(z.string(), z.string()) });

const holderSchema = z.object({
  serviceAccountName: z.string().optional(),
  imagePullSecrets: z.array(z.object({ name: z.string().optional() })).optional(),
});

/** A Secret that is missing, malformed or of another type holds none, as for the kubelet. */
export function readLogins(secret: unknown): Login[] {
  return Object.entries(entriesOf(secret)).flatMap(([address, { auth, username, password = "" }]) => {
    const pair = auth ? Buffer.from(auth, "base64") : username && Buffer.from(`${username}:${password}`);
    const scope = address.replace(/^https?:\/\//, "").replace(/\/v[12](?=\/|$)/, "");
    return pair ? [{ scope: scope.replace(/\/$/, ""), basic: pair.toString("base64") }] : [];
  });
}

/** The most specific first. */
export function loginsFor(logins: readonly Login[], host: string, repository: string): Login[] {
  const covers = ({ scope }: Login): boolean => {
    const [pattern = "", ...path] = scope.split("/");
    const repositoryPath = repository.split("/");
    return matchesHost(pattern.toLowerCase(), host) && path.every((part, index) => part === repositoryPath[index]);
  };
  return logins.filter(covers).sort((a, b) => b.scope.length - a.scope.length);
}

function entriesOf(secret: unknown): z.infer<typeof entriesSchema> {
  const { type, data = {} } = secretSchema.safeParse(secret).data ?? {};
  const decode = (key: string): string => Buffer.from(data[key] ?? "", "base64").toString();
  if (type === "kubernetes.io/dockercfg") return parseJsonAs(entriesSchema, decode(".dockercfg")) ?? {};
  if (type !== "kubernetes.io/dockerconfigjson") return {};
  return parseJsonAs(z.object({ auths: entriesSchema }), decode(".dockerconfigjson"))?.auths ?? {};
}

function matchesHost(pattern: string, host: string): boolean {
  if (DOCKER_HUB_HOSTS.includes(pattern)) return host === DOCKER_HUB;
  const [wanted, labels] = [pattern.split(/(?=[.:])/), host.split(/(?=[.:])/)];
  return wanted.length === labels.length && wanted.every((glob, index) => matchesLabel(glob, labels[index] ?? ""));
}

function matchesLabel(glob: string, label: string): boolean {
  const star = glob.indexOf("*");
  if (star === -1) return glob === label;
  return label.startsWith(glob.slice(0, star)) && label.slice(star).endsWith(glob.slice(star + 1));
}

/** Those of the pod's own `imagePullSecrets`, or of its service account's if it names none. */
export async function loginsOf(client: KubeClient, pod: PodManifest): Promise<Login[]> {
  const { namespace } = pod.metadata;
  const read = async (resource: Resource, name = ""): Promise<unknown> =>
    isObjectName(name) ? client.get({ resource, namespace, name, flow: namespace }).catch(refuse) : undefined;
  const own = holderSchema.parse(pod.spec);
  const { imagePullSecrets = [] } = own.imagePullSecrets?.length
    ? own
    : holderSchema.parse((await read(SERVICE_ACCOUNTS, own.serviceAccountName || "default")) ?? {});
  const secrets = await Promise.all(imagePullSecrets.map(({ name }) => read(SECRETS, name)));
  return secrets.flatMap(readLogins);
}
