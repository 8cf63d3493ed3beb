// What a cluster's clients see of teardowns, and how they give one up.
import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryFile, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { expectBlockageInSight, FAILING, owingRun, teardownsOf, untilBlocked } from "../support/owing.ts";
import { conditionOf, shell, workflow } from "../support/workflows.ts";
import { PATIENCE } from "./cleanup/support/history.ts";

const cluster = useCluster({ config: { podDeleteDelay: 0 }, args: ["--listen", "127.0.0.1:0"] });
const cli = (...args: string[]) => cluster.cli(args);

async function untilAnnounced(name: string) {
  const isIt = ({ reason, involvedObject }) => reason === "Abandoned" && involvedObject.name === name;
  return waitFor("the Event", async () => (await api.get(cluster.path("events"))).items.find(isIt));
}

describe.concurrent("a teardown", () => {
  test("that is blocked is in sight, and once it is abandoned the deletion of its run goes on", async () => {
    const name = await cluster.create(owingRun(FAILING));
    await untilBlocked(cli, name);
    await expectBlockageInSight(cli, name);
    expect((await cli("watch", name)).stdout).toMatch(/✓ db\.teardown Succeeded.*teardown vm is blocked/s);

    expect((await cli("delete", name)).stdout).toContain("will go once it is cleaned up");
    const { exitCode, stdout } = await cli("abandon", name);
    expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/^Abandoned Teardown\/vm, .*exit code 3.*\n$/)]);
    expect((await untilAnnounced(name)).message).toBe("Given up by request: Teardown/vm");
    await waitFor("the run to go", async () => !(await cluster.find(name)), PATIENCE);
  });

  test("that hangs has a log, and loses its pod when it is abandoned", async () => {
    const name = await cluster.create(owingRun("trap 'exit 1' TERM; echo waiting; sleep 600 & wait"));
    const printed = async () => (await cli("logs", name, "vm.teardown")).stdout === "waiting\n";
    await waitFor("its log", printed, { ...PATIENCE, intervalMs: 1000 });
    expect((await cli("abandon", name)).stderr).toContain("nothing is blocked. These are open: Teardown/");
    await cli("abandon", name, "vm");
    await cluster.waitForRun(name, "settle", (run) => !run.metadata.finalizers?.length);
    expect(await teardownsOf(cli, name)).toMatchObject({ vm: { state: "abandoned" }, network: { state: "gone" } });
    expect((await cluster.childrenOf(name)).filter(({ status }) => status?.phase === "Running")).toEqual([]);
  });

  test("prints through submit --log", async () => {
    const templates = [shell("main", "true", { teardown: { template: "drop" } }), shell("drop", "echo dropped")];
    const { stdout } = await cli("submit", temporaryFile(workflow(templates)), "--log");
    expect(stdout).toContain("teardown | dropped\n");
  });
});

test("a pod that another's finalizer holds is abandoned, and counted, and what is retained outlasts a restart", async () => {
  const untilMeasured = (line: string) =>
    waitFor(line, async () => {
      const [, port] = /"port":(\d+)/.exec(cluster.controller.process.output()) ?? [];
      return port && (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).includes(line);
    });
  const name = await cluster.create(workflow([shell("main", "true")]));
  await cluster.waitForCleanup(name);
  await cluster.controller.restart();
  await untilMeasured(`wakeless_retained_objects{run_namespace="${cluster.namespace}",kind="Pod"}`);

  await api.patch(cluster.path("pods", name), { metadata: { finalizers: ["example.com/backup"] } });
  onTestFinished(() => api.patch(cluster.path("pods", name), { metadata: { finalizers: null } }));
  await api.patch(cluster.path("workflows", name), { spec: { podGC: { strategy: "OnWorkflowCompletion" } } });
  await untilMeasured(`wakeless_blocked_cleanups{run_namespace="${cluster.namespace}",kind="Pod"} 1`);
  // A metric may tell of it before it is stored.
  await cluster.waitForRun(name, "be blocked", (run) => conditionOf(run, "CleanedUp")?.message?.startsWith("Blocked"));
  expect((await cli("abandon", name)).stdout).toContain(`Abandoned Pod/${name}, which was blocked: held by`);
  await untilMeasured('wakeless_abandoned_cleanups_total{kind="Pod"} 1');
  expect(conditionOf(await cluster.waitForCleanup(name), "CleanedUp").message).toBe(`Abandoned: pod ${name}.`);
});
