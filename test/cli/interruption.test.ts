import { once } from "node:events";
import { existsSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { describe, expect, inject, it } from "vitest";
import { startProcess } from "../../tools/testcluster/process.ts";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { claim, conditionOf } from "../support/workflows.ts";
import {
  anyCommand,
  everythingIn,
  journalOf,
  living,
  quickRun,
  runIdsIn,
  startLongRun,
  storedRun,
} from "./local-runs.ts";

async function killedRun(options = {}) {
  const run = await startLongRun(options);
  run.signal("SIGKILL");
  await run.exit;
  return run;
}

describe("a signal", () => {
  it.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("%s stops the run, which runs its exit handler and cleans up", async (signal, status) => {
    const run = await startLongRun();
    run.signal(signal);
    const { exitCode, stdout } = await run.exit;
    expect(exitCode).toBe(status);
    expect(stdout).toContain("onExit | handled");
    expect(living(run.pids)).toEqual([]);
    const stored = await storedRun(run.home, "long");
    expect(stored).toMatchObject({ spec: { shutdown: "Stop" }, status: { phase: "Failed" } });
    expect(conditionOf(stored, "CleanedUp").status).toBe("True");
  });

  it("terminates the run the second time, and kills it the third", async () => {
    const handler = 'trap "echo deaf" TERM; echo "handler $$$$"; while :; do sleep 0.1; done';
    const run = await startLongRun({ handler, spec: { podSpecPatch: '{"terminationGracePeriodSeconds":300}' } });
    run.signal("SIGINT");
    await run.waitForOutput(/handler \d+\n/);
    run.signal("SIGINT");
    await run.waitForOutput("onExit | deaf");
    expect((await storedRun(run.home, "long")).spec.shutdown).toBe("Terminate");

    run.signal("SIGINT");
    const { exitCode, stdout } = await run.exit;
    expect(exitCode).toBe(130);
    expect(living([/handler (\d+)/.exec(stdout)[1]])).toEqual([]);
    expect(stdout).not.toMatch(/Retained +nothing|wakeless delete/);
    const advice = /^ {2}wakeless (.*)\n$/m.exec(stdout)[1];
    expect((await runCli(advice.split(" "), { home: run.home })).exitCode).toBe(0);
    expect(conditionOf(await storedRun(run.home, "long"), "CleanedUp").status).toBe("True");
  });
});

it("SIGTERM ends a controller that is PID 1, also before the cluster has answered", async (context) => {
  skipUnlessSandbox(context);
  const silent = createServer().listen(0, "127.0.0.1");
  await once(silent, "listening");
  const cluster = { server: `http://127.0.0.1:${silent.address().port}`, "insecure-skip-tls-verify": true };
  const kubeconfig = temporaryFile({
    "current-context": "silent",
    contexts: [{ name: "silent", context: { cluster: "silent" } }],
    clusters: [{ name: "silent", cluster }],
  });
  const command = [process.execPath, inject("wakeless"), "controller", "--kubeconfig", kubeconfig];
  const asUser = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  const env = { ...process.env, WAKELESS_HOME: temporaryFolder(), WAKELESS_CONTEXT: undefined };
  const unshare = startProcess("unshare", [...asUser, "--pid", "--kill-child", ...command], { env });
  context.onTestFinished(() => {
    unshare.signal("SIGKILL");
    silent.close();
  });

  await once(silent, "request");
  process.kill(Number(readFileSync(`/proc/${unshare.pid}/task/${unshare.pid}/children`, "utf8")), "SIGTERM");
  expect(await unshare.exit).toMatchObject({ exitCode: 143, stderr: "" });
});

describe("after kill -9", () => {
  it("the next command ends what survived, cleans up and records the run, once", async () => {
    const spec = { volumeClaimTemplates: [claim("data")], volumeClaimGC: { strategy: "OnWorkflowCompletion" } };
    const { home, pids } = await killedRun({ spec });
    const scratch = join(dirname(journalOf(home, "long")), "work/scratch");
    expect(existsSync(scratch)).toBe(true);

    const next = await anyCommand(home);
    expect([next.exitCode, next.stderr]).toEqual([0, expect.stringContaining("Run long was interrupted")]);
    expect(living(pids)).toEqual([]);
    expect(existsSync(scratch)).toBe(false);
    const stored = await storedRun(home, "long");
    expect(stored.status).toMatchObject({ phase: "Error", message: expect.stringMatching(/^interrupted/) });
    expect(conditionOf(stored, "CleanedUp")).toMatchObject({
      status: "True",
      message: expect.not.stringMatching("claim"),
    });
    expect((await anyCommand(home)).stderr).not.toContain("interrupted");
  });

  it("one of several commands takes the run over, and none harms a live run of the same name", async () => {
    const home = temporaryFolder();
    const live = await startLongRun({ home });
    const dead = await killedRun({ home });
    const results = await Promise.all([anyCommand(home), anyCommand(home), quickRun(home, "a"), quickRun(home, "a")]);

    expect(results.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0, 0]);
    expect(results.filter(({ stderr }) => stderr.includes("was interrupted"))).toHaveLength(1);
    expect(results.filter(({ stderr }) => stderr.includes("warning"))).toEqual([]);
    expect(living([...dead.pids, ...live.pids])).toEqual(live.pids);
    expect(runIdsIn(home)).toHaveLength(4);
  });

  it("a damaged journal is reported once, and its steps are ended all the same", async () => {
    const { home, pids } = await killedRun();
    const journal = journalOf(home, "long");
    writeFileSync(journal, readFileSync(journal, "utf8").replace('"kind"', "kind"));

    const next = await anyCommand(home);
    expect([next.exitCode, next.stderr]).toEqual([0, expect.stringContaining("is damaged at line 2")]);
    expect(living(pids)).toEqual([]);
    expect((await anyCommand(home)).stderr).not.toContain("damaged");
  });
});

it("an ended run whose journal has lost its end is taken over, and one that has lost its start is named", async () => {
  const { home } = await quickRun(temporaryFolder(), "cut");
  const journal = journalOf(home, "cut");
  truncateSync(journal, readFileSync(journal).indexOf('"finishedAt"'));
  const watched = await runCli(["watch", "cut"], { home });
  expect([watched.exitCode, watched.stdout]).toEqual([1, expect.stringContaining("Run cut Error")]);
  expect(everythingIn(home)).toHaveLength(2);

  truncateSync(journal, 40);
  expect((await runCli(["list"], { home })).stdout).toMatch(/cut +Error/);
  expect((await runCli(["get", "cut"], { home })).stderr).toContain("is damaged at line 2");
  await runCli(["delete", "cut"], { home });
  expect(everythingIn(home)).toEqual([]);
});

it("a suspended wakeless keeps its run", async () => {
  const run = await startLongRun();
  run.signal("SIGSTOP");
  const { stderr } = await anyCommand(run.home).finally(() => run.signal("SIGCONT"));
  expect(stderr).not.toContain("interrupted");
  expect(living(run.pids)).toEqual(run.pids);
});
