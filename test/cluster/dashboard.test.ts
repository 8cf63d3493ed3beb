import { expect, it } from "vitest";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { startUi } from "../support/dashboard.ts";
import { shell, workflow } from "../support/workflows.ts";

const cluster = useCluster();

it("follows a run and its log on a cluster, and stops, retries and deletes it", async () => {
  const { namespace } = cluster;
  const ui = await startUi({}, ["-n", namespace, "--kubeconfig", testKubeconfig()]);
  const name = await cluster.create(workflow([shell("main", "trap 'exit 1' TERM; echo up; sleep 600 & wait")]));
  const path = `/runs/${namespace}/${name}`;
  const { header, changed } = await ui.first(path, (update) => update.changed[0]?.state === "Running");
  const act = async (action: string) => (await ui.act(path, { action, uid: header.uid })).json();

  expect(await ui.first("/runs")).toMatchObject([{ namespace, name, phase: "Running" }]);
  expect(await ui.first(`${path}/logs?step=${changed[0].id}`, (piece) => piece.text)).toEqual({ text: "up\n" });
  expect(await (await ui.request(`${path}/creations`)).json()).toEqual([{ kind: "Pod", name, state: "in use" }]);
  expect(await (await ui.request("/audit")).json()).toMatchObject({ findings: [], scanned: { Pod: 1 }, unscanned: [] });

  expect(await act("stop")).toEqual({ message: `${name} is stopping` });
  await ui.first(path, (update) => update.header.state === "Failed" && update.header.isSettled);
  expect(await act("retry")).toEqual({ message: `${name} is running again` });
  await ui.first(path, (update) => update.header.state === "Running");
  await act("delete");
  await ui.first(path, (update) => update.isGone);
  expect(await cluster.childrenOf(name)).toEqual([]);
});
