import { expect, it, onTestFinished } from "vitest";
import { RunService } from "../../src/service/run-service.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { startUi } from "../support/dashboard.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Plot } from "./audit/planting.ts";

const cluster = useCluster();

it("follows a run and its log on a cluster, and stops, retries and deletes it", async () => {
  const { namespace } = cluster;
  const ui = await startUi({}, ["-n", namespace, "--kubeconfig", testKubeconfig()]);
  const name = await cluster.create(workflow([shell("main", "trap 'exit 1' TERM; echo up; sleep 600 & wait")]));
  const path = `/runs/${namespace}/${name}`;
  const { header, changed } = await ui.first(path, (update) => update.changed[0]?.state === "Running");
  const act = async (action: string) => (await ui.act(path, { action, uid: header.uid })).json();

  // A list goes by the status, which follows the record.
  const listed = await ui.first("/runs", ([run]) => run.phase !== "Pending");
  expect(listed).toMatchObject([{ namespace, name, phase: "Running" }]);
  expect(await ui.first(`${path}/logs?step=${changed[0].id}`, (piece) => piece.text)).toEqual({ text: "up\n" });
  expect(await (await ui.request(`${path}/resources`)).json()).toMatchObject([{ kind: "Pod", name, state: "owed" }]);
  expect(await (await ui.request("/audit")).json()).toMatchObject({ findings: [], scanned: { Pod: 1 }, unscanned: [] });

  expect(await act("stop")).toEqual({ message: `${name} is stopping` });
  await ui.first(path, (update) => update.header.state === "Failed" && update.header.isSettled);
  expect(await act("retry")).toEqual({ message: `${name} is running again` });
  await ui.first(path, (update) => update.header.state === "Running");
  await act("delete");
  await ui.first(path, (update) => update.isGone);
  expect(await cluster.childrenOf(name)).toEqual([]);
});

it("leaves alone a run that took the name after the request was checked", async () => {
  const name = await cluster.create(workflow([shell("main", "true")], { suspend: true }));
  const earlier = { namespace: cluster.namespace, name: `${name}@of-an-earlier-run` };
  const service = new RunService({ backend: "kubernetes", kubeconfig: testKubeconfig(), namespace: cluster.namespace });
  await expect(service.changeOne(earlier, { change: "delete" })).rejects.toThrow("another run has taken the name");
  expect((await cluster.find(name)).metadata.deletionTimestamp).toBeUndefined();
});

it("with -A, tells namesakes in two namespaces apart, and audits both", async () => {
  const plots = await Promise.all([new Plot().open(), new Plot().open()]);
  onTestFinished(async () => {
    await Promise.all(plots.map((plot) => plot.close()));
  });
  const runs = await Promise.all(plots.map((plot) => plot.workflow("twin", "Failed")));
  const ui = await startUi({}, ["-A", "--kubeconfig", testKubeconfig()]);
  const [first, second] = plots.map(({ namespace }) => namespace);

  const listed = (await ui.first("/runs")).map(({ namespace, name }) => `${namespace}/${name}`);
  expect(listed).toEqual(expect.arrayContaining([`${first}/twin`, `${second}/twin`]));

  // Nothing that is planted now is old enough to be a leak.
  for (const plot of plots) await api.patch(plot.path("Workflow", "twin"), { metadata: { finalizers: ["legacy"] } });
  const { findings } = await (await ui.request("/audit")).json();
  for (const namespace of [first, second]) {
    expect(findings).toContainEqual(
      expect.objectContaining({ rule: "unqualified-finalizer", namespace, name: "twin" }),
    );
  }

  await ui.act(`/runs/${second}/twin`, { action: "delete", uid: runs[1].metadata.uid });
  const after = await Promise.all(plots.map((plot) => api.get(plot.path("Workflow", "twin"))));
  expect(after.map(({ metadata }) => "deletionTimestamp" in metadata)).toEqual([false, true]);
});
