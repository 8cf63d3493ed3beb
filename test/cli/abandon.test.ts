import { describe, expect, it } from "vitest";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { expectBlockageInSight, FAILING, owingRun, teardownsOf } from "../support/owing.ts";
import { shell, workflow } from "../support/workflows.ts";
import { living, onHost, runNamesIn, startLongRun } from "./local-runs.ts";

const HANGING = 'echo "pid $$$$"; exec sleep 300';

function start(dropVm: string) {
  const home = temporaryFolder();
  const run = startCli(["run", temporaryFile(owingRun(dropVm, { name: "etl" })), "--runtime", "host"], { home });
  return { run, home, cli: (...args: string[]) => runCli(args, { home }) };
}

describe("a local run whose teardown is blocked", () => {
  it("says so everywhere, and goes on with the rest once that is abandoned, though its process has left", async () => {
    const { run, cli } = start(FAILING);
    const { exitCode, stdout, stderr } = await run.exit;
    expect(exitCode).toBe(3);
    expect(stdout).toContain("vm.teardown | no route to the VM\n");
    expect(stderr).toMatch(/✓ db\.teardown Succeeded.*✗ vm\.teardown Failed.*wakeless abandon etl vm/s);
    expect(stdout).toMatch(/Torn down db\n.*Blocked +teardown vm: .*exit code 3.*wakeless abandon etl@\w+ vm\n$/s);
    await expectBlockageInSight(cli, "etl");
    expect((await cli("why", "etl")).stdout).toContain("| no route to the VM");
    expect((await cli("why", "etl", "network.teardown")).stdout).toMatch(
      /^network\.teardown is blocked: it comes after/,
    );
    expect((await cli("watch", "etl")).stdout).toMatch(/✗ vm\.teardown Failed.*wakeless abandon etl vm/s);
    expect((await cli("__complete", "--", "abandon", "etl", "v")).stdout).toBe("vm\n");

    const misspelt = await cli("abandon", "etl", "mv");
    expect([misspelt.exitCode, misspelt.stderr]).toEqual([2, expect.stringContaining("Teardown/vm (blocked)")]);
    const abandoned = await cli("abandon", "etl");
    expect(abandoned.stderr).toContain("network.teardown | dropped the network\n");
    expect(abandoned.stdout).toMatch(/^Abandoned Teardown\/vm, which was blocked: .*exit code 3.*\n$/);
    expect(await teardownsOf(cli, "etl")).toMatchObject({
      vm: { state: "abandoned", reason: expect.stringContaining("exit code 3") },
      network: { state: "gone" },
    });
    expect((await cli("get", "etl")).stdout).toMatch(/Abandoned teardown vm: .*exit code 3.*ago\)/);
    expect((await cli("abandon", "etl")).stderr).toContain("nothing is blocked");
  });
});

describe("abandoning a teardown that hangs", () => {
  it("stops its try, and the run's summary names it", async () => {
    const { run, cli } = start(HANGING);
    await run.waitForOutput(/pid \d+\n/);
    expect((await cli("abandon", "etl", "vm")).exitCode).toBe(0);
    const { exitCode, stdout } = await run.exit;
    expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/Torn down network, db\n.*Abandoned teardown vm/s)]);
    expect(living([/pid (\d+)/.exec(stdout)[1]])).toEqual([]);
    expect((await cli("logs", "etl", "vm.teardown", "--follow")).stdout).toMatch(/^pid \d+\n/);
  });

  it("lets a deletion finish", async () => {
    const { run, home, cli } = start(HANGING);
    await run.waitForOutput(/pid \d+\n/);
    const deletion = cli("delete", "etl");
    await run.waitForOutput(/Deleting the run/);
    await cli("abandon", "etl", "Teardown/vm");
    expect((await deletion).stdout).toContain("etl deleted");
    expect((await run.exit).stdout).toMatch(/dropped the network.*Abandoned teardown vm/s);
    expect(runNamesIn(home)).toEqual([]);
  });
});

it("a retained teardown that is abandoned does not run when the run is deleted", async () => {
  const home = temporaryFolder();
  const make = shell("main", "true", { teardown: { template: "drop", strategy: "OnWorkflowDeletion" } });
  await onHost(workflow([make, shell("drop", "exit 1")], {}, { name: "kept" }), [], { home });
  expect((await runCli(["abandon", "kept", "kept"], { home })).stdout).toContain("which was retained");
  expect((await runCli(["delete", "kept"], { home })).exitCode).toBe(0);
  expect(runNamesIn(home)).toEqual([]);
});

it("delete shows the teardowns that it runs", async () => {
  const home = temporaryFolder();
  const make = shell("main", "true", { teardown: { template: "drop", strategy: "OnWorkflowDeletion" } });
  await onHost(workflow([make, shell("drop", "echo dropped")], {}, { name: "kept" }), [], { home });
  const { stdout, stderr } = await runCli(["delete", "kept"], { home });
  expect([stdout, stderr]).toEqual([
    "kept deleted\n",
    expect.stringMatching(/teardown \| dropped\n✓ teardown Succeeded/),
  ]);
});

it("a run that is going keeps the pod that it uses", async () => {
  const { home, exit, pids } = await startLongRun();
  const { exitCode, stderr } = await runCli(["abandon", "long", "Pod/long"], { home });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("still using Pod/long")]);
  await runCli(["terminate", "long"], { home });
  await exit;
  expect(living(pids)).toEqual([]);
});
