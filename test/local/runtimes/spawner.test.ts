// The steps of a long run on Linux are started by a second process. They must not be able to tell.
import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { STEPS_BEFORE_SPAWNER } from "../../../src/backends/local/runtimes/host/host.ts";
import { birthOf, HAS_PROC } from "../../../src/backends/local/runtimes/process-table.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { driverPath, openKubelet, uniqueSleep } from "../kubelet/fixture.ts";
import { pod, sh, stateOf } from "../kubelet/harness.ts";

const PATIENCE = { timeout: 20_000 };

async function afterManySteps() {
  const kubelet = await openKubelet("host");
  for (;;) {
    const parent = Number((await kubelet.run(pod(sh("echo $PPID")))).stdout);
    if (parent !== process.pid) return { kubelet, spawner: parent };
  }
}

describe.runIf(HAS_PROC)("a step that the spawner starts", () => {
  test("has its environment, its folder, both streams and its exit code", async () => {
    vi.stubEnv("INHERITED", "from outside");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { kubelet } = await afterManySteps();
    const script = 'echo "$INHERITED, $OWN"; echo kept > file; echo aside > /dev/stderr; exit 3';
    const container = sh(script, { env: [{ name: "OWN", value: "två\nrader" }] });

    expect(await kubelet.run(pod(container, { files: ["file"] }))).toMatchObject({
      exitCode: 3,
      stdout: expect.stringMatching(/^from outside, två\nrader/),
      stderr: "aside\n",
      outputs: { files: [{ content: expect.stringContaining("kept") }] },
    });
  });

  test.each([
    ["no-such-program", "executable file not found in $PATH"],
    ["/dev/null", "EACCES"],
    ["nul\0byte", "null bytes"],
  ])("says why %j cannot start, and the next step still does", async (program, why) => {
    const { kubelet, spawner } = await afterManySteps();

    expect(await kubelet.run(pod({ command: [program] }))).toMatchObject({
      reason: "StartError",
      message: expect.stringContaining(why),
    });
    expect(Number((await kubelet.run(pod(sh("echo $PPID")))).stdout)).toBe(spawner);
  });

  test("hears SIGTERM, and leaves nothing in the background", async () => {
    const { kubelet } = await afterManySteps();
    const sleep = uniqueSleep();
    const script = `trap 'exit 7' TERM; env -i ${sleep.command} & setsid ${sleep.command} & echo ready; wait`;
    const running = await kubelet.startUntilReady(pod(sh(script)));
    await expect.poll(sleep.count, PATIENCE).toBe(2);

    await kubelet.platform.stop(running, "stopped");

    expect(stateOf(await kubelet.ended(running)).terminated.exitCode).toBe(7);
    expect(sleep.count()).toBe(0);
  });

  test("is ended if the spawner is killed, and later steps start without one", async () => {
    const { kubelet, spawner } = await afterManySteps();
    const sleep = uniqueSleep();
    const running = await kubelet.startUntilReady(pod(sh(`echo ready; exec env -i ${sleep.command}`)));

    process.kill(spawner, "SIGKILL");

    expect(stateOf(await kubelet.ended(running)).terminated).toMatchObject({
      reason: "ContainerStatusUnknown",
      message: "the process that starts steps was killed",
    });
    expect(sleep.count()).toBe(0);
    expect(Number((await kubelet.run(pod(sh("echo $PPID")))).stdout)).toBe(process.pid);
  });

  test("goes on when the spawner gets the signals of a shutdown", async () => {
    const { kubelet, spawner } = await afterManySteps();
    const running = await kubelet.startUntilReady(pod(sh(`trap 'exit 7' TERM; sleep 300 & echo ready; wait`)));

    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.kill(spawner, signal);
    await kubelet.platform.stop(running, "stopped");

    expect(stateOf(await kubelet.ended(running)).terminated.exitCode).toBe(7);
  });

  test("can be killed while the spawner does not answer", async () => {
    const { kubelet, spawner } = await afterManySteps();
    const sleep = uniqueSleep();
    await kubelet.startUntilReady(pod(sh(`echo ready; exec ${sleep.command}`)));
    await expect.poll(sleep.count, PATIENCE).toBe(1);
    process.kill(spawner, "SIGSTOP");
    onTestFinished(() => void process.kill(spawner, "SIGCONT"));

    kubelet.platform.killAll();

    await expect.poll(sleep.count, PATIENCE).toBe(0);
  });

  test("blocks on a full pipe, and loses nothing", async () => {
    const { kubelet } = await afterManySteps();
    const { stderr, exitCode } = await kubelet.run(pod(sh("head -c 3000000 /dev/zero >&2")));
    expect([stderr.length, exitCode]).toEqual([3_000_000, 0]);
  });

  test("is ended when the run's own process is killed", async () => {
    const folder = temporaryFolder();
    const sleep = uniqueSleep();
    const handedOver = join(folder, "handed-over");
    // The first step whose parent is not this process's child stays.
    const script = `[ $(ps -o ppid= -p $PPID) = ${process.pid} ] && exec sleep 0.05; touch ${handedOver}; exec env -i ${sleep.command}`;
    const manifests = Array.from({ length: STEPS_BEFORE_SPAWNER + 400 }, () => pod(sh(script)));
    const driver = spawn(process.execPath, [driverPath()], { stdio: ["pipe", "ignore", "inherit"] });
    onTestFinished(() => void driver.kill("SIGKILL"));
    driver.stdin.end(JSON.stringify({ folder: join(folder, "run"), runtime: "host", manifests }));
    await expect.poll(() => existsSync(handedOver) && sleep.count(), PATIENCE).toBe(1);

    driver.kill("SIGKILL");

    await expect.poll(sleep.count, PATIENCE).toBe(0);
  });

  test("leaves no spawner when the run is closed", async () => {
    const { kubelet, spawner } = await afterManySteps();

    await kubelet.platform.close();

    expect(birthOf(spawner)).toBeUndefined();
  });
});

test.runIf(HAS_PROC && process.getuid() === 0)("a program that has given up root runs a long run without one", () => {
  const folder = temporaryFolder();
  chmodSync(folder, 0o777);
  const manifests = Array.from({ length: STEPS_BEFORE_SPAWNER + 20 }, () => pod(sh("sleep 0.03")));
  const program = `process.setuid(65534); ${readFileSync(driverPath(), "utf8")}`;
  writeFileSync(join(folder, "program.cjs"), program);
  const input = JSON.stringify({ folder: join(folder, "run"), runtime: "host", manifests });

  const results = JSON.parse(
    execFileSync(process.execPath, [join(folder, "program.cjs")], { input, encoding: "utf8" }),
  );

  expect(results.map(({ exitCode }) => exitCode)).toEqual(manifests.map(() => 0));
});
