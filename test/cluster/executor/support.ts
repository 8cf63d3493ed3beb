import { api } from "../../support/cluster/api.ts";
import type { TestNamespace } from "../../support/cluster/fixture.ts";

export function configMap(name: string, data?: object, metadata = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export async function createAccount(cluster: TestNamespace, name: string, rules: object[]) {
  const metadata = { name };
  await api.create(cluster.path("serviceaccounts"), { metadata });
  await api.create(cluster.path("roles"), { metadata, rules });
  await api.create(cluster.path("rolebindings"), {
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", name, namespace: cluster.namespace }],
  });
}
