import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { describe, expect, test } from "vitest";
import { servingRules } from "../../src/backends/kubernetes/install/rights.ts";
import { runCli, temporaryFile, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { userWithRole } from "../support/cluster/users.ts";
import { claim, nodeNamed, nodesOf, shell, workflow } from "../support/workflows.ts";

const INSTANCE_LABEL = "workflows.argoproj.io/controller-instanceid";
const QUICK_TO_STOP = "trap 'exit 143' TERM; sleep 600 & wait";

const sleeper = (metadata = {}) =>
  workflow([shell("main", QUICK_TO_STOP), shell("bye", "true")], { onExit: "bye" }, metadata);

async function untilRunning(cluster, name) {
  await cluster.waitForRun(name, "run", (run) => nodesOf(run).some((node) => node.phase === "Running"));
  return name;
}

test("install can be repeated", async () => {
  const { exitCode, stdout } = await runCli(["install", "--crds-only", "--kubeconfig", testKubeconfig()]);
  const names = readdirSync("charts/wakeless/crds").map((file) => basename(file, ".yaml"));
  expect(exitCode).toBe(0);
  expect(stdout.trim().split("\n").sort()).toEqual(names.map((name) => `${name} unchanged`).sort());
});

describe.concurrent("with a controller", () => {
  const cluster = useCluster({ config: { compression: { minNodes: 2 } } });

  test("submit --log prints each step's output, and -o the run with its nodes", async () => {
    const steps = [[{ name: "greet", template: "greet" }]];
    const file = temporaryFile(workflow([{ name: "main", steps }, shell("greet", "echo hello; printf there")]));
    const { exitCode, stdout, stderr } = await cluster.cli(["submit", file, "--log", "-o", "json"]);
    const run = JSON.parse(stdout);
    expect(stderr).toContain("greet | hello\ngreet | there\n");
    expect(stderr).toContain(`wakeless stop ${run.metadata.name} -n ${cluster.namespace}`);
    expect(nodeNamed(run, "greet").phase).toBe("Succeeded");
    expect(exitCode).toBe(0);
  });

  test("submit --wait exits 1 for a failed run, which then cannot be stopped or submitted again", async () => {
    const file = temporaryFile(workflow([shell("main", "exit 7")], {}, { name: "fails" }));
    const failed = await cluster.cli(["submit", file, "--wait"]);
    expect(failed).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("exit code 7") });
    expect((await cluster.cli(["stop", "fails"])).stdout).toBe("fails has already ended\n");
    expect((await cluster.find("fails")).spec).not.toHaveProperty("shutdown");
    expect(await cluster.cli(["submit", file])).toMatchObject({ exitCode: 2 });
  });

  test.each([
    ["stop", 1],
    ["terminate", 0],
  ])("%s ends a run, with %i exit handlers", async (command, handlers) => {
    const name = await untilRunning(cluster, await cluster.create(sleeper()));
    expect(await cluster.cli([command, name])).toMatchObject({ exitCode: 0 });
    const run = await cluster.waitForCleanup(name);
    expect(run.status.phase).toBe("Failed");
    expect(nodesOf(run).filter((node) => node.templateName === "bye" && node.phase === "Succeeded")).toHaveLength(
      handlers,
    );
  });

  test("delete removes a running run with its pod, and ends a wait for it", async () => {
    const waiting = cluster.cli(["submit", temporaryFile(sleeper({ name: "doomed" })), "--wait"]);
    await untilRunning(cluster, "doomed");
    expect(await cluster.cli(["delete", "doomed"])).toMatchObject({ exitCode: 0 });
    expect(await waiting).toMatchObject({ exitCode: 1 });
    await waitFor("the run to go", async () => (await cluster.find("doomed")) === undefined);
    await waitFor("its pod to go", async () => (await cluster.childrenOf("doomed")).length === 0);
  });

  test("a status that is made unreadable is written again, compressed as it was, and its run goes on", async () => {
    const { spec } = sleeper();
    const steps = [[{ name: "sleep", template: spec.entrypoint }]];
    const name = await cluster.create(workflow([{ name: "top", steps }, ...spec.templates]));
    const isAsleep = (run) => nodesOf(run).some(({ type, phase }) => type === "Pod" && phase === "Running");
    const before = await cluster.waitForRun(name, "run its step", isAsleep);
    await api.patch(cluster.path("workflows", name), {
      status: { nodes: { odd: { phase: "Odd" } }, compressedNodes: null },
    });
    const { status } = await cluster.waitForRun(name, "be compressed again", (run) => run.status.compressedNodes);
    expect(status).toMatchObject({ phase: "Running", nodes: before.status.nodes });
    await cluster.cli(["delete", name]);
  });

  test("another instance's run, and one that Argo completed, are left alone", async () => {
    const quick = (labels) => workflow([shell("main", "true")], {}, { labels });
    const status = { phase: "Succeeded", finishedAt: "2020-01-01T00:00:00Z" };
    const theirs = [
      await api.create(cluster.path("workflows"), quick({ [INSTANCE_LABEL]: "blue" })),
      await api.create(cluster.path("workflows"), { ...quick({ "workflows.argoproj.io/completed": "true" }), status }),
    ];
    const refused = await cluster.cli(["delete", theirs[0].metadata.name]);
    expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--instance-id blue") });
    // The controller has seen both by the time that it has finished a later run.
    await cluster.run(quick({}));
    for (const { metadata } of theirs) {
      expect((await cluster.find(metadata.name)).metadata.resourceVersion).toBe(metadata.resourceVersion);
    }
  });
});

describe("with no controller", () => {
  const cluster = useCluster({ startController: false });
  const names = async () => (await api.list(cluster.path("workflows"))).map(({ metadata }) => metadata.name);
  const endedAt = (name, finishedAt) => ({ ...sleeper({ name }), status: { phase: "Succeeded", finishedAt } });

  test("delete takes only what it is sure of", async () => {
    await cluster.create(endedAt("old", "2020-01-01T00:00:00Z"));
    await cluster.create(endedAt("recent", new Date().toISOString()));
    await cluster.create(sleeper({ name: "waiting" }));
    expect((await cluster.cli(["delete", "--older", "7d"])).stdout).toBe("old deleted\n");
    expect(await cluster.cli(["delete", "recent", "mistyped"])).toMatchObject({ exitCode: 2 });
    expect(await names()).toEqual(["recent", "waiting"]);

    await cluster.cli(["delete", "recent"]);
    const unconfirmed = await cluster.cli(["delete", "@latest"]);
    expect(unconfirmed).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("@latest is waiting") });
    expect((await cluster.cli(["delete", "@latest", "--yes"])).stdout).toBe("waiting deleted\n");
    expect(await names()).toEqual([]);
  });
});

describe("with only the shipped role", () => {
  const cluster = useCluster({ startController: false });

  test("the controller runs a workflow with a claim and a budget, through a SIGTERM", async () => {
    const rules = servingRules({ korifi: false, usePullSecrets: false });
    const limited = { kubeconfig: await userWithRole(cluster, "controller", rules) };

    cluster.controller.start(limited);
    const container = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
    const spec = { volumeClaimTemplates: [claim("data")], podDisruptionBudget: { minAvailable: 1 } };
    const name = await untilRunning(
      cluster,
      await cluster.create(
        workflow([shell("main", QUICK_TO_STOP, { container })], {
          ...spec,
          volumeClaimGC: { strategy: "OnWorkflowCompletion" },
        }),
      ),
    );
    expect(await cluster.controller.kill("SIGTERM")).toMatchObject({ exitCode: 143 });
    const [pod] = await cluster.childrenOf(name);
    expect(pod.status.phase).toBe("Running");
    expect(pod.metadata).not.toHaveProperty("deletionTimestamp");

    cluster.controller.start(limited);
    await cluster.cli(["terminate", name]);
    await cluster.waitForCleanup(name);
    expect(await cluster.childrenOf(name, "persistentvolumeclaims")).toEqual([]);
    expect(await cluster.childrenOf(name, "poddisruptionbudgets")).toEqual([]);
    expect(cluster.controller.log()).not.toContain("forbidden");
  });
});
