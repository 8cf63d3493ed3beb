import { parse } from "yaml";
import { temporaryFile } from "../cli.ts";
import { api } from "./api.ts";
import { kubectl } from "./environment.ts";
import type { TestNamespace } from "./fixture.ts";

/** Returns the kubeconfig of a user who has that role in the namespace. With `rules`, the role is made first. */
export async function userWithRole(cluster: TestNamespace, role: string, rules?: readonly object[]) {
  if (rules) await api.create(cluster.path("roles"), { metadata: { name: role }, rules });
  const roleRef = { kind: "Role", name: role };
  await api.create(cluster.path("rolebindings"), {
    metadata: { name: role },
    roleRef,
    subjects: [{ kind: "User", name: role }],
  });
  return kubeconfigWith((user) => ({ ...user, as: role }));
}

export function kubeconfigOf(token: string) {
  return kubeconfigWith(() => ({ token }));
}

async function kubeconfigWith(change: (user: object) => object) {
  const kubeconfig = parse(await kubectl(["config", "view", "--raw", "--minify", "--flatten"]));
  kubeconfig.users[0].user = change(kubeconfig.users[0].user);
  return temporaryFile(kubeconfig, "kubeconfig");
}
