// What a run owes outside the cluster neither vanishes with its namespace, nor holds that up.
import { beforeEach, expect, test } from "vitest";
import { homeRules, servingRules } from "../../../src/backends/kubernetes/install/rights.ts";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { isDeployed } from "../../support/cluster/deployed.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { userWithRole } from "../../support/cluster/users.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, type Scene } from "../cleanup/support/scene.ts";
import { audited, Outside, STAY } from "./outside.ts";

const ON_DELETION = { strategy: "OnWorkflowDeletion" };
const RBAC = "/apis/rbac.authorization.k8s.io/v1";

beforeEach((context) => {
  skipUnlessTestCluster(context, "a folder of the node");
  context.skip(isDeployed, "a controller in that namespace would go with it");
});

const pathOf = ({ namespace }: Scene) => `/api/v1/namespaces/${namespace}`;

function untilNamespaceIsGone(scene: Scene) {
  return waitFor("the namespace to go", async () => !(await api.find(pathOf(scene))), PATIENCE);
}

async function debtsOf(scene: Scene) {
  const { findings } = await audited(scene, "--rule=unsettled-debt");
  return findings.sort((a, b) => a.name.localeCompare(b.name));
}

test.concurrent("debts outlast their namespace, until they are settled elsewhere or abandoned", async (context) => {
  const [scene, other] = await Promise.all([
    ownScene(context, { objectStore: true }),
    ownScene(context, { ownImage: true }),
  ]);
  const outside = new Outside();
  const build = shell("build", "touch /tmp/out", { outputs: { artifacts: [{ name: "out", path: "/tmp/out" }] } });
  await Promise.all([
    scene.run(workflow([build], { artifactGC: ON_DELETION }, { name: "built" })),
    scene.run(outside.run("forgiven", "lease", ON_DELETION)),
    scene.create(outside.run("live", "vm", { rest: STAY })).then(() => outside.untilMade("vm")),
  ]);
  const [key] = await scene.store.keys();
  await scene.controller.kill();
  await api.delete(pathOf(scene));
  scene.controller.start();
  await untilNamespaceIsGone(scene);

  const owed = {
    state: "blocked",
    since: expect.any(String),
    reason: expect.stringContaining("its namespace was deleted"),
  };
  const teardown = { ...owed, kind: "Teardown", template: "remove", arguments: { folder: "/outside" } };
  expect(await debtsOf(scene)).toMatchObject([
    { name: "built", entries: [{ ...owed, name: key, store: { bucket: scene.store.s3.bucket } }] },
    { name: "forgiven", entries: [teardown] },
    { name: "live", entries: [teardown] },
  ]);
  expect(await scene.cli(["audit"])).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining(`artifact ${key} in`),
  });
  expect(await scene.cli(["abandon", "forgiven"])).toMatchObject({ exitCode: 0 });

  const fix = ["audit", "--fix", "--yes", "--rule=unsettled-debt", "--backup-dir", temporaryFolder()];
  expect(await scene.cli(fix)).toMatchObject({ exitCode: 3, stderr: expect.stringContaining("--settle-in") });
  await api.create(other.path("secrets"), scene.store.secret);
  const { stderr } = await scene.cli([...fix, "--settle-in", other.namespace]);
  expect(stderr).toContain(`in namespace ${other.namespace}`);
  await waitFor("the records to go", async () => (await api.list(other.path("runrecords"))).length === 0, PATIENCE);
  expect([outside.things, await scene.store.keys(), await debtsOf(scene)]).toEqual([["lease"], [], []]);
});

test.concurrent("`uninstall` files the debts of a namespace that took its controller with it", async (context) => {
  const scene = await ownScene(context);
  await scene.run(new Outside().run("ended", "vm", ON_DELETION));
  await scene.controller.kill();
  await api.delete(pathOf(scene));

  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes"]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: expect.stringContaining("1 debt") });
  await untilNamespaceIsGone(scene);
  expect(await debtsOf(scene)).toMatchObject([{ name: "ended", entries: [{ template: "remove" }] }]);
});

test.concurrent("`uninstall` names the teardowns that will never run", async (context) => {
  const scene = await ownScene(context);
  await scene.run(new Outside().run("ended", "vm", ON_DELETION));
  await scene.controller.kill();
  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes"]);
  expect({ exitCode, stderr }).toEqual({
    exitCode: 0,
    stderr: expect.stringMatching(/owes 1 teardown[^]*remove with folder=/),
  });
  expect(await debtsOf(scene)).toEqual([]);
});

test.concurrent(
  "a controller with no right to namespaces or debts logs what is owed, and holds nothing up",
  async (context) => {
    const scene = await ownScene(context, { startController: false });
    // A role in the namespace would go with it.
    const name = scene.namespace;
    const kubeconfig = await userWithRole(scene, name, []);
    const rules = [...servingRules({ korifi: false, usePullSecrets: false }), ...homeRules("wakeless", {})];
    await api.create(`${RBAC}/clusterroles`, { metadata: { name }, rules });
    const binding = { roleRef: { kind: "ClusterRole", name }, subjects: [{ kind: "User", name }] };
    await api.create(`${RBAC}/clusterrolebindings`, { metadata: { name }, ...binding });
    context.onTestFinished(async () => {
      for (const kind of ["clusterroles", "clusterrolebindings"]) await api.delete(`${RBAC}/${kind}/${name}`);
    });
    scene.controller.start({ kubeconfig });
    await scene.run(new Outside().run("ended", "vm", ON_DELETION));

    await api.delete(pathOf(scene));
    await untilNamespaceIsGone(scene);
    expect(scene.controller.log()).toMatch(/"level":"error".*"template":"remove","arguments":\{"folder":"\/outside"\}/);
  },
);
