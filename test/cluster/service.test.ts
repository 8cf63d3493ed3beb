// The service's contract on a cluster, and what it does for callers whose rights differ.
import { expect, it } from "vitest";
import {
  collect,
  follow,
  gated,
  isWaiting,
  openService,
  requestFor,
  testContract,
  untilFinished,
  watchUntil,
} from "../service/contract.ts";
import { temporaryFile, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";

const cluster = useCluster({ objectStore: true });
const FORBIDDEN = { reason: "Forbidden" };

const callerWith = (kubeconfig = testKubeconfig()) =>
  ({ backend: "kubernetes", kubeconfig, namespace: cluster.namespace }) as const;

/** A service for a new service account, which may do only `verbs`, and only to Workflows. */
async function serviceFor(name: string, verbs: string[]) {
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${cluster.namespace}`;
  const metadata = { name };
  await api.create(cluster.path("serviceaccounts"), { metadata });
  const rules = verbs.length > 0 ? [{ apiGroups: ["argoproj.io"], resources: ["workflows"], verbs }] : [];
  await api.create(`${rbac}/roles`, { metadata, rules });
  await api.create(`${rbac}/rolebindings`, {
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", name, namespace: cluster.namespace }],
  });
  const token = (await cluster.kubectl(["create", "token", name])).trim();
  const config = JSON.parse(await cluster.kubectl(["config", "view", "--minify", "--flatten", "-o", "json"]));
  config.users[0].user = { token };
  const service = openService(callerWith(temporaryFile(config, "kubeconfig")));
  if (verbs.length > 0) await waitFor("the role to take effect", () => service.list().catch(() => false));
  return service;
}

testContract(callerWith, (context) => skipUnlessTestCluster(context, "object store"));

it("serves nothing of a watched run to a caller who may not read it", async () => {
  const [owner, stranger] = [openService(callerWith()), await serviceFor("stranger", [])];
  const { name, ended } = follow(await owner.submit(requestFor(gated())));
  const watch = owner.watch(name, untilFinished());
  const { value: watched } = await watch.next();
  expect(await owner.getCached(name)).toBe(watched);

  await expect(stranger.getCached(name)).rejects.toMatchObject(FORBIDDEN);
  await expect(stranger.list()).rejects.toMatchObject(FORBIDDEN);
  await expect(watchUntil(stranger, name, () => true)).rejects.toMatchObject(FORBIDDEN);
  await expect(stranger.submit(requestFor(gated()))).rejects.toMatchObject(FORBIDDEN);
  await watch.return(undefined);
  await owner.changeOne(name, { change: "terminate" });
  await ended;
});

it("lets a viewer read runs, but neither change them nor read their logs and artifacts", async (context) => {
  skipUnlessTestCluster(context, "object store");
  const [owner, viewer] = [openService(callerWith()), await serviceFor("viewer", ["get", "list", "watch"])];
  const outputs = { artifacts: [{ name: "report", path: "/tmp/report" }] };
  const main = shell("main", "echo private | tee /tmp/report", { outputs });
  const done = follow(await owner.submit(requestFor(workflow([main]))));
  const live = follow(await owner.submit(requestFor(gated())));
  await Promise.all([done.ended, watchUntil(viewer, live.name, isWaiting)]);

  const run = await viewer.find(done.name);
  const log = viewer.logs(run, { nodeId: nodesOf(run)[0].id, follow: false }, untilFinished());
  await expect(collect(log)).rejects.toMatchObject(FORBIDDEN);
  await expect(viewer.openArtifact(run, viewer.artifacts(run)[0], untilFinished())).rejects.toThrow(/forbidden/);
  expect(await collect(viewer.change([done.name, live.name], { change: "delete" }))).toMatchObject([
    { error: FORBIDDEN },
    { error: FORBIDDEN },
  ]);
  await expect(viewer.changeOne(live.name, { change: "resume", outputs: [] })).rejects.toMatchObject(FORBIDDEN);
  expect(isWaiting(await owner.get(live.name))).toBe(true);
  await owner.changeOne(live.name, { change: "terminate" });
  await live.ended;
});
