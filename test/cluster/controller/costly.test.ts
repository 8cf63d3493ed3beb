import { expect, test } from "vitest";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";

const cluster = useCluster();

function searching(length: number, items: number) {
  const when = `{{=len(sprig.regexFindAll('a*b|a', repeat('a', ${length}), -1))}} == 0`;
  const step = { name: "search", template: "pause", when, withSequence: { count: String(items) } };
  return workflow([
    { name: "main", steps: [[step]] },
    { name: "pause", suspend: {} },
  ]);
}

test("a run finishes beside one that passes the limit, and one that keeps just under it", async () => {
  const tireless = await cluster.create(searching(2500, 2000));
  const [costly, healthy] = await Promise.all([
    cluster.run(searching(200_000, 1)),
    cluster.run(workflow([shell("main", "true")])),
  ]);

  expect(healthy.status?.phase).toBe("Succeeded");
  expect(nodesOf(costly).filter(({ phase }) => phase === "Error")).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining("the expression needs more than 5000000 steps") }),
  );
  expect(await cluster.find(tireless)).not.toHaveProperty("status.finishedAt");
});
