// What `uninstall` decides before it writes anything.
import { expect, onTestFinished, test, vi } from "vitest";
import { labelsOf, nameOf } from "../../../src/backends/kubernetes/install/identity.ts";
import { planRemoval } from "../../../src/backends/kubernetes/install/removal/plan.ts";
import { FEEDBACK } from "../../../src/cli/terminal/feedback.ts";
import { stderr } from "../../../src/cli/terminal/terminal.ts";
import { failure, listOf, metadataOf, scriptedApi } from "../scripted-api.ts";

const plan = (script, options = {}) =>
  planRemoval({ client: scriptedApi(script).client, namespace: "ci" }, options, FEEDBACK);

function marker(home, instanceId) {
  return {
    metadata: metadataOf(nameOf(instanceId), { namespace: home, labels: labelsOf({ instanceId, home }) }),
    data: { "config.json": JSON.stringify({ image: `image-of-${home}` }) },
  };
}

test("an installation whose ConfigMap was copied is not guessed at", async () => {
  const both = () => [listOf([marker("backup"), marker("wakeless")])];
  await expect(plan(both())).rejects.toThrow("backup and wakeless. Give --controller-namespace");
  await expect(plan(both(), { controllerNamespace: "elsewhere" })).rejects.toThrow("Give --controller-namespace");
  expect(await plan(both(), { controllerNamespace: "wakeless" })).toMatchObject({
    assignment: { home: "wakeless" },
    config: { image: "image-of-wakeless" },
  });
});

test("a forgotten instance ID is pointed out", async () => {
  const line = vi.spyOn(stderr, "line").mockImplementation(() => {});
  onTestFinished(() => line.mockRestore());
  expect(await plan([listOf([marker("wakeless", "blue")])])).toMatchObject({ isInstalled: false });
  expect(line.mock.calls[0][0]).toMatch(/not installed.*--instance-id.*wakeless\/wakeless-blue$/);
});

test("definitions that an Argo controller uses are not deleted, although Wakeless installed them", async () => {
  const containers = [{ name: "main", image: "quay.io/argoproj/workflow-controller" }];
  const argo = { metadata: metadataOf("engine", { namespace: "argo" }), spec: { template: { spec: { containers } } } };
  const [installed, none] = [listOf([marker("wakeless")]), listOf([])];
  const workflows = [{ metadata: { labels: labelsOf({}) } }, listOf([{ metadata: metadataOf("run") }])];
  const otherKinds = Array(8).fill(failure(404, "NotFound"));
  const beside = (deployments) =>
    plan([installed, installed, listOf(deployments), none, none, ...workflows, ...otherKinds], { deleteCrds: true });

  expect((await beside([])).definitions).toMatchObject([{ objectCount: 1 }]);
  await expect(beside([argo])).rejects.toThrow("an Argo controller (Deployment argo/engine)");
});
