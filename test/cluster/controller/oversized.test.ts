import { expect, test } from "vitest";
import { useCluster } from "../../support/cluster/fixture.ts";
import { OVERSIZED } from "../../support/oversized.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";

const cluster = useCluster();

test("runs that ask for too much end and are cleaned up, and the run beside them succeeds", async () => {
  const healthy = cluster.run(workflow([shell("main", "true")]));
  const endings = Object.entries(OVERSIZED).map(async ([name, [manifest, message]]) => {
    const run = await cluster.run(manifest);
    expect(run.status?.phase, name).toMatch(/Error|Failed/);
    expect([run.status?.message, ...nodesOf(run).map((node) => node.message)].join("\n"), name).toMatch(message);
  });
  const [{ status }] = await Promise.all([healthy, ...endings]);
  expect(status?.phase).toBe("Succeeded");
  expect(cluster.controller.log()).not.toContain("internal error");
});
