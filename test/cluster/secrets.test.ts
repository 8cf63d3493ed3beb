// Plants a marker in a Secret, and looks for it in all that the controller writes.
import { expect, it } from "vitest";
import { API_ADDRESS } from "../../tools/testcluster/cluster.ts";
import { api } from "../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { markedSecret, quotingSteps, spellingsIn } from "../support/secrets.ts";
import { nodeNamed, workflow } from "../support/workflows.ts";

const cluster = useCluster({ ownImage: true });

it("no failure brings a Secret's value into a status, an Event, a pod's spec or the controller's log", async (context) => {
  skipUnlessTestCluster(context, "own image");
  await api.create(cluster.path("secrets"), markedSecret);
  const run = await cluster.run(workflow(await quotingSteps(API_ADDRESS, context)));
  for (const name of ["program", "captured"]) {
    expect(nodeNamed(run, name).message).toContain('cannot start "psql $(TOKEN)"');
  }
  for (const name of ["s3", "upload"]) expect(nodeNamed(run, name).message).toContain("<secret marked/token>");

  // The kubelet's own reports do quote the program.
  const events = (await api.list(cluster.path("events"))).filter(({ involvedObject }) => involvedObject.kind !== "Pod");
  const pods = (await api.list(cluster.path("pods"))).map(({ metadata, spec }) => ({ metadata, spec }));
  expect([events.length, pods.length]).not.toContain(0);
  expect(spellingsIn(JSON.stringify([run, events, pods]) + cluster.controller.log())).toEqual([]);
});
