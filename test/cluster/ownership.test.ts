// What a run may do to another run's artifacts, with a real S3 server.
import { beforeEach, describe, expect, it } from "vitest";
import { waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { conditionOf, nodeNamed, nodesOf, shell, workflow } from "../support/workflows.ts";

const ON_DELETION = { artifactGC: { strategy: "OnWorkflowDeletion" } };

const cluster = useCluster({ objectStore: true });
beforeEach((context) => skipUnlessTestCluster(context, "own image and S3 server"));

const writer = (script: string, artifact: object) =>
  shell("build", script, { outputs: { artifacts: [{ name: "out", path: "/tmp/out", ...artifact }] } });

const whenGone = (name: string) =>
  waitFor(`${name} to go`, async () => !(await cluster.find(name)), { timeoutMs: 150_000, intervalMs: 250 });

async function remove(name: string) {
  await api.delete(cluster.path("workflows", name));
  await whenGone(name);
}

describe.concurrent("artifactGC", () => {
  it("of a copy leaves what the original stored", async () => {
    const run = await cluster.run(workflow([writer("touch /tmp/out", { s3: { key: "copied/out" } })], ON_DELETION));
    const { name, annotations, labels, finalizers } = run.metadata;
    await remove(await cluster.create({ ...run, metadata: { name: "copy", annotations, labels, finalizers } }));
    expect(await cluster.store.keys("copied/")).toEqual(["copied/out"]);
    await remove(name);
    expect(await cluster.store.keys("copied/")).toEqual([]);
  });

  it("leaves what another run has stored beneath its key, or at it", async () => {
    const storing = (script: string, spec: object) =>
      cluster.run(
        workflow(
          [writer(`mkdir /tmp/out; cd /tmp/out; ${script}`, { s3: { key: "shared" }, archive: { none: {} } })],
          spec,
        ),
      );
    const first = await storing("touch a b; head -c 6000000 /dev/zero > parts", ON_DELETION);
    await storing("touch b c", {});
    await remove(first.metadata.name);
    expect(await cluster.store.keys("shared/")).toEqual(["shared/b", "shared/c"]);
  });

  it("waits for a run that has taken the artifact from a cache, and later runs miss", async () => {
    const artifacts = [{ name: "in", from: "{{steps.build.outputs.artifacts.out}}" }];
    const pipeline = (pauses: boolean) => {
      const steps = [
        [{ name: "build", template: "build" }],
        [{ name: "pause", template: "pause", when: String(pauses) }],
        [{ name: "use", template: "use", arguments: { artifacts } }],
      ];
      const build = {
        ...writer("touch /tmp/out", { s3: { key: "lent/{{workflow.name}}" } }),
        memoize: { key: "k", cache: { configMap: { name: "builds" } } },
      };
      const use = shell("use", "test -f /tmp/in", { inputs: { artifacts: [{ name: "in", path: "/tmp/in" }] } });
      return workflow([{ name: "main", steps }, build, { name: "pause", suspend: {} }, use], ON_DELETION);
    };
    const lender = (await cluster.run(pipeline(false))).metadata.name;
    const borrower = await cluster.create(pipeline(true));
    await cluster.waitForRun(borrower, "pause", (run) => nodesOf(run).some(({ type }) => type === "Suspend"));
    await api.delete(cluster.path("workflows", lender));
    await cluster.waitForRun(lender, "wait", (run) => conditionOf(run, "CleanedUp").message.includes(borrower));

    const later = await cluster.run(pipeline(false));
    await cluster.cli(["resume", borrower]);
    const outcomes = [await cluster.waitForEnd(borrower), later].map((run) => [
      run.status.phase,
      nodeNamed(run, "build").memoizationStatus.hit,
    ]);
    expect(outcomes).toEqual([
      ["Succeeded", true],
      ["Succeeded", false],
    ]);
    await whenGone(lender);
    expect(await cluster.store.keys("lent/")).toEqual([`lent/${later.metadata.name}`]);
  });
});
