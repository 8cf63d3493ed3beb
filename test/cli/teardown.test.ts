import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { conditionOf, shell, workflow } from "../support/workflows.ts";
import { anyCommand, everythingIn, onHost, quickRun, storedRun } from "./local-runs.ts";

/** The thing is a file, and each try of its teardown adds a line to another. */
function site({ make = "true", drop = "true", teardown = {}, spec = {}, dropping = {} } = {}) {
  const [home, world] = [temporaryFolder(), temporaryFolder()];
  const templates = [
    shell("main", `cd ${world}; touch thing; echo made; ${make}`, { teardown: { template: "drop", ...teardown } }),
    shell("drop", `cd ${world}; echo try >> tries; echo dropping; ${drop} && rm -f thing`, dropping),
  ];
  const manifest = workflow(templates, spec, { name: "w" });
  return {
    home,
    manifest,
    mend: () => writeFileSync(join(world, "mended"), ""),
    hasThing: () => existsSync(join(world, "thing")),
    tries: () =>
      existsSync(join(world, "tries")) ? readFileSync(join(world, "tries"), "utf8").split("\n").length - 1 : 0,
    start: () => startCli(["run", temporaryFile(manifest), "--runtime", "host"], { home }),
  };
}

describe.concurrent("a local run's teardown", () => {
  it.each([
    ["its step", { make: "sleep 300" }, "made"],
    ["the teardown", { drop: "{ test -e mended || sleep 300; }" }, "dropping"],
  ])("is run by the next command that changes runs, after a kill -9 during %s", async (_, scripts, sign) => {
    const { home, start, mend, hasThing } = site(scripts);
    const run = start();
    await run.waitForOutput(`| ${sign}`);
    run.signal("SIGKILL");
    await run.exit;
    mend();
    expect((await anyCommand(home)).stderr).toContain("Run w owes a teardown");
    expect(hasThing()).toBe(true);
    expect((await quickRun(home, "other")).exitCode).toBe(0);
    expect(hasThing()).toBe(false);
    expect(conditionOf(await storedRun(home, "w"), "CleanedUp").status).toBe("True");
  });

  it.each(["terminate", "delete"])("has run when %s has ended the run", async (command) => {
    const { home, start, hasThing } = site({ make: "sleep 300" });
    const run = start();
    await run.waitForOutput("| made");
    expect((await runCli([command, "w"], { home })).exitCode).toBe(0);
    await run.exit;
    expect(hasThing()).toBe(false);
  });

  it("that keeps failing is left blocked, holds up deletion, and goes through once it is mended", async () => {
    const { home, manifest, mend, hasThing, tries } = site({ drop: "test -e mended" });
    const { exitCode, stdout } = await onHost(manifest, [], { home });
    expect([exitCode === 0, (await storedRun(home, "w")).status.phase]).toEqual([false, "Succeeded"]);
    expect(stdout).toMatch(/Blocked.*exit code 1/s);
    const before = tries();
    await anyCommand(home);
    expect(tries()).toBe(before);
    const refused = await runCli(["delete", "w"], { home });
    expect([refused.exitCode === 0, hasThing()]).toEqual([false, true]);
    expect(refused.stderr).toContain("wakeless abandon");
    mend();
    expect((await runCli(["delete", "w"], { home })).exitCode).toBe(0);
    expect([hasThing(), everythingIn(home)]).toEqual([false, []]);
  }, 60_000);

  it("that is retained runs when the run expires, but not for a command that only reads", async () => {
    const { home, manifest, hasThing } = site({ teardown: { strategy: "OnWorkflowDeletion" } });
    expect((await onHost(manifest, [], { home })).exitCode).toBe(0);
    const env = { WAKELESS_RETAIN: "0s" };
    expect([(await anyCommand(home, env)).stdout, hasThing()]).toEqual(["w\n", true]);
    await runCli(["delete", "--older", "1d"], { home, env });
    expect([hasThing(), everythingIn(home)]).toEqual([false, []]);
  });

  it("asks for a Secret that was not kept", async () => {
    const env = [{ name: "KEY", valueFrom: { secretKeyRef: { name: "cloud", key: "key" } } }];
    const { home, manifest, hasThing } = site({
      teardown: { strategy: "OnWorkflowDeletion" },
      drop: 'test "$KEY" = sesame',
      dropping: { container: { env } },
    });
    const secret = temporaryFile({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "cloud" },
      stringData: { key: "sesame" },
    });
    expect((await onHost(manifest, [secret], { home })).exitCode).toBe(0);
    expect((await runCli(["delete", "w"], { home })).stderr).toContain("The Secret cloud is not kept");
    expect((await runCli(["delete", "w", "-f", secret], { home })).exitCode).toBe(0);
    expect(hasThing()).toBe(false);
  }, 60_000);
});

describe.concurrent("a local teardown and the locks of other runs", () => {
  const synchronization = { mutexes: [{ name: "state" }] };
  const holder = workflow([shell("main", "echo holding; sleep 300")], { synchronization }, { name: "holder" });
  const startOnHost = (manifest, home) => startCli(["run", temporaryFile(manifest), "--runtime", "host"], { home });
  const kill = (run) => (run.signal("SIGKILL"), run.exit);

  it.each([
    ["has died too", true],
    ["is to be terminated", false],
  ])(
    "does not hold up a command for a lock whose holder %s",
    async (_, dies) => {
      const { home, start, hasThing } = site({ make: "sleep 300", dropping: { synchronization } });
      const run = start();
      await run.waitForOutput("| made");
      const other = startOnHost(holder, home);
      await other.waitForOutput("| holding");
      await kill(run);
      if (dies) await kill(other);
      else {
        expect((await runCli(["terminate", "holder"], { home })).stderr).toMatch(/teardown of w .*Mutex\/state/);
        await other.exit;
      }
      expect((await quickRun(home, "next")).exitCode).toBe(0);
      expect(hasThing()).toBe(false);
    },
    90_000,
  );

  it("keeps its backoff while another run waits for its run's lock", async () => {
    const { home, manifest, tries } = site({ drop: "false", spec: { synchronization } });
    await onHost(manifest, [], { home });
    const waiter = startOnHost(holder, home);
    await waiter.waitForOutput("Run w owes a teardown");
    // Four by the run itself, and one by the command before it started the waiter.
    expect(tries()).toBeLessThan(8);
    await runCli(["abandon", "w"], { home });
    await waiter.waitForOutput("| holding");
    await runCli(["terminate", "holder"], { home });
    await waiter.exit;
  }, 90_000);
});
