import { describe, expect, test, type TestContext } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { conditionOf, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "./support/history.ts";
import { type Call, proxiedScene, SERVER_ERROR } from "./support/proxy.ts";
import { ownScene, type Scene } from "./support/scene.ts";
import { COLLECT_PODS, held, KEEP_NOTHING, NOTHING_LEFT, usingClaim } from "./support/steps.ts";

const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
const REFUSAL = "pods are frozen";
const FOREIGN_FINALIZER = "example.com/backup";

const quickWorkflow = workflow([shell("main", "true")], COLLECT_PODS);

/** Has the API server refuse every update to a pod of the scene once its gate is lifted. Returns the way to undo that. */
async function freezePods(scene: Scene, context: TestContext) {
  const metadata = { name: scene.namespace };
  const resources = ["validatingadmissionpolicybindings", "validatingadmissionpolicies"];
  const thaw = () => Promise.all(resources.map((resource) => api.delete(`${ADMISSION}/${resource}/${metadata.name}`)));
  context.onTestFinished(thaw);
  const matchConstraints = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": scene.namespace } },
    // Service accounts are covered only so that there is something to try the policy on.
    resourceRules: [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["pods", "serviceaccounts"] },
    ],
  };
  const expression = "request.resource.resource == 'pods' && has(oldObject.spec.schedulingGates)";
  await api.create(`${ADMISSION}/validatingadmissionpolicies`, {
    metadata,
    spec: { matchConstraints, validations: [{ expression, message: REFUSAL }] },
  });
  await api.create(`${ADMISSION}/validatingadmissionpolicybindings`, {
    metadata,
    spec: { policyName: metadata.name, validationActions: ["Deny"] },
  });
  const isRefused = () =>
    api.patch(`${scene.path("serviceaccounts", "default")}?dryRun=All`, {}).then(
      () => false,
      (error) => error.message.includes(REFUSAL),
    );
  await waitFor("the policy to take effect", isRefused, PATIENCE);
  return thaw;
}

async function expectToFinishUnaided(scene: Scene, name: string) {
  const run = await scene.waitForCleanup(name);
  expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
  expect(await scene.leftOf(name)).toEqual([]);
  return run;
}

describe.concurrent("cleanup says what blocks it, and finishes unaided afterwards", () => {
  test("when a policy refuses pod updates", async (context) => {
    const scene = await ownScene(context);
    const thaw = await freezePods(scene, context);
    const name = await scene.create(quickWorkflow);

    expect(await scene.waitUntilBlocked(name)).toMatchObject({
      status: "False",
      message: expect.stringMatching(`pod ${name}: our finalizer could not be removed: .*${REFUSAL}`),
    });
    const isAnnounced = async () => (await scene.eventsOf(name)).some(({ reason }) => reason === "CleanupBlocked");
    await waitFor("an Event about it", isAnnounced, PATIENCE);
    expect((await scene.find(name)).metadata.finalizers).toEqual(["wakeless.dev/cleanup"]);

    await thaw();
    expect((await expectToFinishUnaided(scene, name)).status.phase).toBe("Succeeded");
  });

  test("when a policy refuses pod updates, and a step must be stopped all the same", async (context) => {
    const scene = await ownScene(context);
    const thaw = await freezePods(scene, context);
    const { name } = await scene.begin(workflow([held("main")]));

    await api.patch(scene.path("workflows", name), { spec: { shutdown: "Terminate" } });

    expect((await scene.waitForEnd(name)).status.message).toBe("Stopped with strategy 'Terminate'");
    expect((await scene.waitUntilBlocked(name)).message).toContain(REFUSAL);
    await thaw();
    await expectToFinishUnaided(scene, name);
  });

  const isRelease = ({ method, resource, body }: Call) =>
    method === "PATCH" && resource === "pods" && body.includes("finalizers");
  const isPodDeletion = ({ method, resource }: Call) => method === "DELETE" && resource === "pods";

  test.for([
    ["pod updates are never answered", isRelease, "never answer", 2, "our finalizer could not be removed: .*5s"],
    ["pod deletions keep failing", isPodDeletion, SERVER_ERROR, 10, "it could not be deleted: .*leader changed"],
  ] as const)("when %s", async ([, isAffected, treatment, furtherTries, account], context) => {
    const { scene, proxy } = await proxiedScene(context);
    proxy.rule = (call) => (isAffected(call) ? treatment : undefined);
    const name = await scene.create(quickWorkflow);

    await scene.waitUntilBlocked(name);
    await proxy.waitForCalls(furtherTries, isAffected);
    expect(conditionOf(await scene.find(name), "CleanedUp")).toMatchObject({
      status: "False",
      message: expect.stringMatching(`pod ${name}: ${account}`),
    });

    proxy.rule = undefined;
    await expectToFinishUnaided(scene, name);
  });

  test("when a pod carries another controller's finalizer, which stays while ours goes", async (context) => {
    const scene = await ownScene(context);
    const { name, pod } = await scene.begin(workflow([held("main")], COLLECT_PODS));
    const path = scene.path("pods", pod);
    await api.patch(path, [{ op: "add", path: "/metadata/finalizers/0", value: FOREIGN_FINALIZER }]);
    await scene.cue(pod);

    expect(await scene.waitUntilBlocked(name)).toMatchObject({
      status: "False",
      message: expect.stringContaining(
        `Blocked: pod ${pod}: held by the finalizer ${FOREIGN_FINALIZER}, which is not ours (since `,
      ),
    });
    expect((await api.get(path)).metadata.finalizers).toEqual([FOREIGN_FINALIZER]);

    await api.patch(path, { metadata: { finalizers: null } });
    await expectToFinishUnaided(scene, name);
  });

  test("and the API server warns of nothing that it does", async (context) => {
    const { scene, proxy } = await proxiedScene(context);
    await scene.run(workflow([usingClaim("main", "true")], KEEP_NOTHING));
    expect(proxy.warnings).toEqual([]);

    // The same server does warn of a name with no domain.
    const careless = { ...quickWorkflow, metadata: { name: "careless", finalizers: ["cleanup"] } };
    const answer = await api.open("POST", `${scene.path("workflows")}?dryRun=All`, careless);
    expect(answer.resume().headers.warning).toContain("domain-qualified finalizer");
  });
});
