import { expect, test } from "vitest";
import { ClusterPlatform } from "../../src/backends/kubernetes/adapters/cluster-platform.ts";
import { connect } from "../../src/backends/kubernetes/connect.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { shell, workflow } from "../support/workflows.ts";

const cluster = useCluster();

/** Applies a run with one pod and so many skipped steps as the manager `gitops`, and waits for its cleanup. */
async function applyAndRun(name: string, skippedSteps: number) {
  const skipped = Array.from({ length: skippedSteps }, (_, index) => ({
    name: `skipped-${index}`,
    template: "work",
    when: "false",
  }));
  const steps = [[{ name: "work", template: "work" }, ...skipped]];
  const manifest = workflow([{ name: "main", steps }, shell("work", "true")]);
  const apply = (labels: object) =>
    cluster.kubectl(
      ["apply", "--server-side", "--field-manager=gitops", "-f", "-"],
      JSON.stringify({ ...manifest, metadata: { name, labels } }),
    );
  await apply({ team: "a", tier: "b" });
  return { run: await cluster.waitForCleanup(name), apply };
}

const entryOf = ({ metadata }, manager: string) => metadata.managedFields?.find((entry) => entry.manager === manager);

test("whoever applied a run still owns its fields afterwards, and so can remove one", async () => {
  const { run, apply } = await applyAndRun("applied", 0);
  expect(run.status.phase).toBe("Succeeded");
  expect(entryOf(run, "gitops").fieldsV1).toHaveProperty("f:spec");

  await apply({ team: "a" });
  const { labels } = (await cluster.find("applied")).metadata;
  expect(labels.team).toBe("a");
  expect(labels).not.toHaveProperty("tier");
});

test("the record of owners does not grow with a run's nodes", async () => {
  const [small, large] = await Promise.all([applyAndRun("small", 0), applyAndRun("large", 100)]);
  expect(Object.keys(large.run.status.nodes).length).toBeGreaterThan(100);
  expect(entryOf(large.run, "wakeless").fieldsV1["f:status"]).toEqual({});
  expect(entryOf(large.run, "wakeless").fieldsV1).toEqual(entryOf(small.run, "wakeless").fieldsV1);
});

test("starting a pod keeps what another tool has come to own of it meanwhile", async ({ onTestFinished }) => {
  const { client, transport } = await connect({ kubeconfig: testKubeconfig() });
  onTestFinished(() => transport.close());
  const run = { name: "run", namespace: cluster.namespace, uid: "run-uid" };
  const platform = new ClusterPlatform({ client, run, mutate: async (pod) => pod });
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "shared" } };
  const schedulingGates = [{ name: "wakeless.dev/recorded" }, { name: "queue.test/admission" }];
  const containers = [{ name: "main", image: "busybox" }];
  const created = await platform.create({ ...pod, spec: { schedulingGates, containers } });
  await cluster.kubectl(
    ["apply", "--server-side", "--field-manager=queue", "-f", "-"],
    JSON.stringify({ ...pod, metadata: { name: "shared", labels: { queue: "a" } } }),
  );

  await platform.ungate(await platform.ungate(created));

  const started = await api.get(cluster.path("pods", "shared"));
  expect(started.spec.schedulingGates).toEqual([{ name: "queue.test/admission" }]);
  expect(started.metadata.managedFields.map(({ manager }) => manager)).toEqual(["queue"]);
  expect(entryOf(started, "queue").fieldsV1).toHaveProperty(["f:metadata", "f:labels", "f:queue"]);
});
