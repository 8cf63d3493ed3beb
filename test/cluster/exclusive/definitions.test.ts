// These change or delete the cluster's definitions, and put ours back afterwards.
import { afterAll, expect, test } from "vitest";
import { runCli, temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import {
  onTestCluster,
  skipUnlessTestCluster,
  testcluster,
  testKubeconfig,
} from "../../support/cluster/environment.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { podNodesOf } from "../cleanup/support/steps.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WORKFLOWS = `${CRDS}/workflows.argoproj.io`;
const TEMPLATES = `${CRDS}/workflowtemplates.argoproj.io`;
const MANAGED_BY = "app.kubernetes.io/managed-by";

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };
const only = (...names) => ({ type: "object", properties: Object.fromEntries(names.map((name) => [name, OPEN])) });

/** Like Argo's full definition, it drops every field that it does not name. */
const PRUNING_SCHEMA = {
  type: "object",
  properties: {
    spec: {
      type: "object",
      properties: {
        entrypoint: OPEN,
        templates: { type: "array", items: only("name", "container", "metadata", "retryStrategy") },
      },
    },
    status: only(
      "phase",
      "message",
      "startedAt",
      "finishedAt",
      "progress",
      "conditions",
      "nodes",
      "artifactRepositoryRef",
      "artifactGCStatus",
    ),
  },
};

const cli = (...args) => runCli([...args, "--kubeconfig", testKubeconfig()]);
const manageBy = (manager) => api.patch(WORKFLOWS, { metadata: { labels: { [MANAGED_BY]: manager } } });

async function restore() {
  if (await api.find(WORKFLOWS)) await manageBy("wakeless");
  expect(await cli("install", "--crds-only")).toMatchObject({ exitCode: 0 });
}

// On any other cluster the definition may really be another's.
if (onTestCluster) afterAll(restore);

test("another's definition that drops unknown fields is left alone, and a podFailurePolicy still takes effect", async (context) => {
  skipUnlessTestCluster(context, "definitions, which are its own to change");
  const scene = await ownScene(context, { startController: false });
  await manageBy(null);
  await api.patch(WORKFLOWS, [
    { op: "replace", path: "/spec/versions/0/schema/openAPIV3Schema", value: PRUNING_SCHEMA },
  ]);
  const rules = [{ action: "FailJob", onExitCodes: { operator: "In", values: [42] } }];
  const failing = (fields) => workflow([shell("main", "exit 42", { retryStrategy: { limit: 1 }, ...fields })]);
  const asField = failing({ podFailurePolicy: { rules } });
  const isPruned = async () =>
    !(await api.create(`${scene.path("workflows")}?dryRun=All`, asField)).spec.templates[0].podFailurePolicy;
  await waitFor("the stand-in to drop fields", isPruned, PATIENCE);
  const theirs = await api.get(WORKFLOWS);

  const installed = await cli("install", "--crds-only");
  expect(installed).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("workflows.argoproj.io belongs to another"),
  });
  scene.controller.start();
  const names = [
    await scene.create(
      failing({ metadata: { annotations: { "wakeless.dev/podFailurePolicy": JSON.stringify({ rules }) } } }),
    ),
    (await scene.cli(["submit", temporaryFile(asField)])).stdout.trim(),
    await scene.create(failing({})),
  ];
  const attempts = await Promise.all(
    names.map(async (name) => podNodesOf(await scene.waitForCleanup(name)).map(({ message }) => message)),
  );
  const byRule = [expect.stringContaining("rule: FailJob")];
  expect(attempts).toEqual([byRule, byRule, [expect.any(String), expect.any(String)]]);
  await scene.controller.kill();

  const foreign = await api.create(`/apis/argoproj.io/v1alpha1/namespaces/${scene.namespace}/cronworkflows`, {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "CronWorkflow",
    metadata: { name: "theirs", labels: { "workflows.argoproj.io/controller-instanceid": "other" } },
  });
  const refused = await scene.cli(["uninstall", "--delete-crds", "--yes"]);
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`${scene.namespace}/theirs`) });
  await api.delete(`/apis/argoproj.io/v1alpha1/namespaces/${scene.namespace}/cronworkflows/${foreign.metadata.name}`);
  const removed = await cli("uninstall", "--delete-crds", "--yes");
  expect(removed.exitCode, removed.stderr).toBe(0);
  await waitFor("our definitions to go", async () => !(await api.find(TEMPLATES)), PATIENCE);
  expect((await api.get(WORKFLOWS)).metadata.resourceVersion).toBe(theirs.metadata.resourceVersion);
  await restore();
});

test("a leader goes on, in the same process, after the API server has been away for longer than its lease", async (context) => {
  skipUnlessTestCluster(context, "crash-api");
  const scene = await ownScene(context, { args: ["--leader-elect=true", "--lease-duration=2s"] });
  const quick = workflow([shell("main", "true")]);
  await scene.run(quick);

  await testcluster("crash-api");
  await scene.controller.process.waitForOutput("no longer leading");
  await waitFor("the API server", () => api.list(scene.path("workflows")).catch(() => undefined), PATIENCE);

  expect((await scene.run(quick)).status.phase).toBe("Succeeded");
});
