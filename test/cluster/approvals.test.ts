// An answer reaches the gate that it was meant for, with one of that gate's choices, or changes nothing.
import { expect, it, onTestFinished, vi } from "vitest";
import { changeRuns } from "../../src/cli/commands/change.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { isSuspendedNode } from "../../src/model/run/suspension.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { startUi } from "../support/dashboard.ts";
import { nodeNamed, nodesOf, workflow } from "../support/workflows.ts";

const cluster = useCluster();

const gate = {
  name: "gate",
  suspend: {},
  inputs: { parameters: [{ name: "approve", default: "no", enum: ["yes", "no"] }] },
  outputs: { parameters: [{ name: "approve", valueFrom: { supplied: {} } }] },
};
const main = { name: "main", steps: ["first", "second"].map((name) => [{ name, template: "gate" }]) };
const waitingIn = (run) => nodesOf(run).find(isSuspendedNode);
const untilAt = (name: string, step: string) =>
  cluster.waitForRun(name, `wait at ${step}`, (run) => waitingIn(run)?.displayName === step);

it.each([
  { change: "resume", outputs: [] },
  { change: "fail", selector: "templateName=gate" },
])("does not $change the next gate when another answer overtakes its own", async (request) => {
  const name = await cluster.create(workflow([main, gate]));
  await untilAt(name, "first");
  const patch = vi.spyOn(KubeClient.prototype, "mergePatch");
  onTestFinished(() => patch.mockRestore());
  patch.mockImplementationOnce(async function (this: KubeClient, ...args) {
    await cluster.cli(["resume", name]);
    await untilAt(name, "second");
    return this.mergePatch(...args);
  });
  const options = { namespace: cluster.namespace, kubeconfig: testKubeconfig() };
  expect(await changeRuns(request, [name], options)).toBe(2);
  expect(waitingIn(await cluster.find(name)).displayName).toBe("second");
});

it("refuses a value outside the enum, from the command and from another client", async () => {
  const name = await cluster.create(workflow([main, gate]));
  const { id } = waitingIn(await untilAt(name, "first"));
  const refusal = await cluster.cli(["resume", name, "-p", "approve=maybe"]);
  expect(refusal).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("not one of yes, no") });

  const answered = { phase: "Succeeded", outputs: { parameters: [{ name: "approve", value: "maybe" }] } };
  await api.patch(cluster.path("workflows", name), { status: { nodes: { [id]: answered } } });
  const run = await cluster.waitForRun(name, "refuse it", (each) => waitingIn(each)?.message?.includes("refused"));
  expect(waitingIn(run).id).toBe(id);
  await cluster.cli(["resume", name, "-p", "approve=yes"]);
  expect(nodeNamed(await untilAt(name, "second"), "first").outputs.parameters).toEqual([
    { name: "approve", value: "yes" },
  ]);
});

it("takes the dashboard's answer once, and reads a run by NAME@UID", async () => {
  const name = await cluster.create(workflow([main, gate]));
  const { uid } = (await untilAt(name, "first")).metadata;
  const ui = await startUi({}, ["-n", cluster.namespace, "--kubeconfig", testKubeconfig()]);
  const path = `/runs/${cluster.namespace}/${name}@${uid}`;
  const [{ id, startedAt }] = (await ui.first(path)).header.waiting;
  const request = { action: "resume", uid, unpauses: false, gates: [{ id, startedAt, outputs: [["approve", "yes"]] }] };
  expect((await ui.act(path, request)).status).toBe(200);
  await untilAt(name, "second");
  expect(await (await ui.act(path, request)).json()).toEqual({
    error: expect.stringContaining("first is no longer waiting"),
  });
  expect((await ui.act(path, { action: "stop", uid, startedAt: 0 })).status).toBe(409);

  expect(await ui.first(`/runs/${cluster.namespace}/${name}@earlier`)).toEqual({ isGone: true });
  const reads = await Promise.all([uid, "earlier"].map((each) => cluster.cli(["get", `${name}@${each}`])));
  expect(reads).toMatchObject([{ exitCode: 0, stdout: expect.stringContaining("second") }, { exitCode: 2 }]);
});
