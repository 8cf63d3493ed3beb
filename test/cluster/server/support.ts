// A server for a test's namespace, and callers with the rights that a test gives them.
import { randomBytes } from "node:crypto";
import { CONTROL_SCRIPT } from "../../../tools/testcluster/cluster.ts";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { testKubeconfig } from "../../support/cluster/environment.ts";
import type { TestNamespace } from "../../support/cluster/fixture.ts";
import { startServer } from "../../support/server.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const CORE = ["pods", "pods/log", "secrets", "persistentvolumeclaims"];

export function serverFor(
  { namespace }: TestNamespace,
  config = {},
  flags: string[] = [],
  kubeconfig = testKubeconfig(),
) {
  return startServer([
    "-n",
    namespace,
    "--kubeconfig",
    kubeconfig,
    "--config",
    temporaryFile(config, "config.yaml"),
    ...flags,
  ]);
}

function ruleOf(right: string | object) {
  if (typeof right !== "string") return right;
  const [verb, resource] = right.split(" ");
  const group = CORE.includes(resource)
    ? ""
    : resource.startsWith("runrecord")
      ? "wakeless.dev"
      : resource === "poddisruptionbudgets"
        ? "policy"
        : "argoproj.io";
  return { apiGroups: [resource === "*" ? "*" : group], resources: [resource], verbs: [verb] };
}

/** Each right is `VERB RESOURCE`, or a rule. Resolves to the account's token, once the rights hold. */
export async function accountWith(cluster: TestNamespace, rights: readonly (string | object)[], metadata = {}) {
  const { name = `user-${randomBytes(5).toString("hex")}` } = metadata;
  const { namespace } = cluster;
  await api.create(cluster.path("serviceaccounts"), { metadata: { name, ...metadata } });
  const subjects = [{ kind: "ServiceAccount", name, namespace }];
  const isShared = (right) => typeof right === "string" && right.includes("clusterworkflowtemplates");
  const grant = async (kind: string, rules: object[], base: string, own: object) => {
    if (rules.length === 0) return;
    await api.create(`${base}/${kind.toLowerCase()}s`, { metadata: own, rules });
    await api.create(`${base}/${kind.toLowerCase()}bindings`, {
      metadata: own,
      roleRef: { kind, name: own.name },
      subjects,
    });
    const [
      {
        apiGroups: [group],
        resources: [path],
        verbs: [verb],
      },
    ] = rules;
    const [resource, subresource] = path.split("/");
    const spec = {
      user: `system:serviceaccount:${namespace}:${name}`,
      resourceAttributes: { namespace, group, resource, subresource, verb },
    };
    const review = () => api.text("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
    await waitFor("the rights to hold", async () => JSON.parse(await review()).status.allowed);
  };
  await grant("Role", rights.filter((right) => !isShared(right)).map(ruleOf), `${RBAC}/namespaces/${namespace}`, {
    name,
  });
  if (rights.some(isShared)) {
    await grant("ClusterRole", rights.filter(isShared).map(ruleOf), RBAC, {
      name: `${namespace}-${name}`,
      ownerReferences: await ownedBy(cluster),
    });
  }
  const answer = await api.text("POST", `${cluster.path("serviceaccounts", name)}/token`, { spec: {} });
  return JSON.parse(answer).status.token as string;
}

/** For an object outside the namespace, so that it goes with it. */
async function ownedBy({ namespace: name }: TestNamespace) {
  const { uid } = (await api.get(`/api/v1/namespaces/${name}`)).metadata;
  return [{ apiVersion: "v1", kind: "Namespace", name, uid }];
}

/** Runs Argo's own command against a server. It has no kubeconfig to fall back on. */
export async function argoThrough(origin: string, token: string, namespace: string) {
  const program = process.env.ARGO ?? (await outputOf(CONTROL_SCRIPT, ["argo"])).trim();
  const env = {
    KUBECONFIG: "/dev/null",
    ARGO_SERVER: new URL(origin).host,
    ARGO_HTTP1: "true",
    ARGO_SECURE: "false",
    ARGO_TOKEN: `Bearer ${token}`,
    ARGO_NAMESPACE: namespace,
  };
  return async (...args: string[]) => (await outputOf(program, args, { env })).trim();
}
