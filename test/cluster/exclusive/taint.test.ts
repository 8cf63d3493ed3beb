import { expect, test } from "vitest";
import { disruptable, endingsOf } from "../../support/attempts.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf, workflow } from "../../support/workflows.ts";
import { ONE_RETRY, readyPod } from "../verdicts/support.ts";

const TAINT = { key: "example.com/maintenance", effect: "NoExecute" };

const cluster = useCluster();

test("a NoExecute taint is a disruption: the replacement waits for a node, and no retry is spent", async (context) => {
  skipUnlessTestCluster(context, "node, to evict all that runs on it");
  const name = await cluster.create(workflow([disruptable("main", 1, { afterwards: "exit 1", ...ONE_RETRY })]));
  const pod = await api.get(cluster.path("pods", await readyPod(cluster, name, "(0)")));
  const node = `/api/v1/nodes/${pod.spec.nodeName}`;
  const { taints = [] } = (await api.get(node)).spec;
  const untaint = async () => {
    await api.patch(node, { spec: { taints } });
  };
  context.onTestFinished(untaint);

  await api.patch(node, { spec: { taints: [...taints, TAINT] } });
  await cluster.waitForRun(name, "say that the taint keeps the replacement waiting", (run) =>
    nodesOf(run).some(({ phase, message }) => phase === "Pending" && message?.includes("untolerated taint")),
  );
  await untaint();

  const endings = endingsOf(await cluster.waitForEnd(name));
  expect(endings).toEqual(["System, DeletionByTaintManager", "User, Error", "User, Error"]);
});
