// What `install`, `controller` and `uninstall` refuse, and how `uninstall` copes with trouble. Each test has a namespace.
import { expect, test } from "vitest";
import { unlessMissing } from "../../../tools/testcluster/direct-api.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { deploymentPath } from "../../support/cluster/deployed.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { held, KEEP_NOTHING } from "../cleanup/support/steps.ts";

const failure = (exitCode, text) => ({ exitCode, stderr: expect.stringContaining(text) });
const has = (task, type) => task.status?.conditions?.some((each) => each.type === type && each.status === "True");

test.concurrent(
  "beside Argo's controller, `install` and `controller` want an instance ID or --take-over",
  async (context) => {
    const scene = await ownScene(context, { startController: false });
    // It serves only this namespace, or it would stop every other test's controller.
    const labels = { app: "workflow-controller" };
    const containers = [{ name: "main", image: "quay.io/argoproj/workflow-controller", args: ["--namespaced"] }];
    const template = { metadata: { labels }, spec: { containers, schedulingGates: [{ name: "example.com/never" }] } };
    await api.create(deploymentPath(scene.namespace, ""), {
      metadata: { name: "argo" },
      spec: { selector: { matchLabels: labels }, template },
    });
    await api.create(scene.path("serviceaccounts"), { metadata: { name: "wakeless-taken" } });

    const install = (...flags) => scene.cli(["install", "--image", "127.0.0.1:5000/missing", ...flags]);
    const refusals = await Promise.all([install(), scene.cli(["controller"]), install("--instance-id", "taken")]);
    const argo = failure(2, `an Argo controller is present (Deployment ${scene.namespace}/argo)`);
    expect(refusals).toMatchObject([
      argo,
      argo,
      failure(2, `will not overwrite them: ServiceAccount ${scene.namespace}/wakeless-taken`),
    ]);
    expect(await api.find(scene.path("configmaps", "wakeless"))).toBeUndefined();

    const [tookOver, beside] = await Promise.all([
      install("--take-over"),
      install("--instance-id", scene.namespace, "--wait", "--timeout", "1s"),
    ]);
    expect(tookOver).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("--retain 7d") });
    expect(beside).toMatchObject(failure(3, "is installed, but is not ready"));

    expect(await scene.cli(["uninstall"])).toMatchObject({ exitCode: 0 });
    const deployments = await api.list(deploymentPath(scene.namespace, ""));
    expect(deployments.map(({ metadata }) => metadata.name)).toEqual(["argo", `wakeless-${scene.namespace}`]);
  },
);

test.concurrent("`install` does not take over a run that Argo has under way", async (context) => {
  const scene = await ownScene(context, { startController: false });
  const labels = { "workflows.argoproj.io/phase": "Running" };
  const name = await scene.create({
    ...workflow([shell("main", "true")], {}, { labels }),
    status: { phase: "Running" },
  });
  await api.create(scene.path("pods"), {
    metadata: { name, labels: { "workflows.argoproj.io/workflow": name } },
    spec: { schedulingGates: [{ name: "example.com/never" }], containers: [{ name: "main", image: "busybox" }] },
  });

  const install = (...flags) => scene.cli(["install", "--image", "127.0.0.1:5000/missing", ...flags]);
  expect(await Promise.all([install("--take-over"), install("--instance-id", scene.namespace)])).toMatchObject([
    failure(2, `Argo has runs under way that this controller would serve (${scene.namespace}/${name})`),
    { exitCode: 0 },
  ]);
  expect(await api.find(scene.path("configmaps", "wakeless"))).toBeUndefined();
});

test.concurrent("`uninstall` keeps its finalizer on a run that is blocked, unless it is forced", async (context) => {
  const scene = await ownScene(context);
  const { name } = await scene.begin(workflow([held("main")], KEEP_NOTHING, { finalizers: ["example.com/theirs"] }));
  const [claim] = await scene.childrenOf(name, "persistentvolumeclaims");
  await api.patch(scene.path("persistentvolumeclaims", claim.metadata.name), {
    metadata: { finalizers: ["example.com/hold"] },
  });
  await api.patch(scene.path("workflows", name), { spec: { shutdown: "Terminate" } });
  await scene.waitUntilBlocked(name);
  await scene.controller.kill();

  const blocked = await scene.cli(["uninstall", "--yes", "--timeout", "1s"]);
  expect(blocked).toMatchObject(failure(3, "example.com/hold"));
  expect((await scene.find(name)).metadata.finalizers).toContain("wakeless.dev/cleanup");
  expect(await scene.cli(["uninstall", "--yes", "--timeout", "1s", "--force"])).toMatchObject({ exitCode: 0 });
  expect((await scene.find(name)).metadata.finalizers).toEqual(["example.com/theirs"]);
});

test.concurrent("`uninstall` frees a namespace that was deleted with its controller", async (context) => {
  const scene = await ownScene(context);
  await scene.begin(workflow([held("main")], { podSpecPatch: "terminationGracePeriodSeconds: 1" }));
  await scene.controller.kill();
  const namespace = `/api/v1/namespaces/${scene.namespace}`;
  await api.delete(namespace);

  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes"]);
  expect(exitCode, stderr).toBe(0);
  await waitFor("the namespace to go", async () => !(await api.find(namespace)), PATIENCE);
});

/** A task whose pod is running, and whose controller is dead. */
async function abandonTask(context) {
  const scene = await ownScene(context, { startController: false });
  await scene.cli(["install", "--korifi"]);
  scene.controller.start({ args: ["--korifi"] });
  const [apiVersion, kind] = ["korifi.cloudfoundry.org/v1alpha1", "TaskWorkload"];
  const tasks = `/apis/${apiVersion}/namespaces/${scene.namespace}/taskworkloads`;
  const command = ["sh", "-c", "trap 'exit 1' TERM; while true; do sleep 0.2; done"];
  await api.create(tasks, { apiVersion, kind, metadata: { name: "task" }, spec: { image: "alpine", command } });
  context.onTestFinished(() => unlessMissing(api.patch(`${tasks}/task`, { metadata: { finalizers: null } })));
  await waitFor("the task to start", async () => has(await api.get(`${tasks}/task`), "Started"), PATIENCE);
  await scene.controller.kill();
  return { scene, path: `${tasks}/task` };
}

test.concurrent("`uninstall` cleans up the pod of a task that was deleted by force", async (context) => {
  const { scene, path } = await abandonTask(context);
  await api.patch(path, { metadata: { finalizers: null } });
  await api.delete(path);

  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes", "--timeout", "1m"]);
  expect(exitCode, stderr).toBe(0);
  expect((await api.list(scene.path("pods"))).flatMap(({ metadata }) => metadata.finalizers ?? [])).toEqual([]);
});

test.concurrent("`uninstall` ends a task without deleting it, since Korifi would run it again", async (context) => {
  const { scene, path } = await abandonTask(context);
  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes"]);
  expect(exitCode, stderr).toBe(0);
  const task = await api.get(path);
  expect({ failed: has(task, "Failed"), finalizers: task.metadata.finalizers }).toEqual({ failed: true });
  expect(await api.list(scene.path("pods"))).toEqual([]);
});
