// The home is a small file system of its own, which only its lock manager has mounted. Others reach it through /proc.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, it, onTestFinished } from "vitest";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { shell, workflow } from "../support/workflows.ts";
import { everythingIn, onHost, quickRun, storedRun } from "./local-runs.ts";

const DISK_BYTES = 1024 * 1024;
const IS_FULL = /the disk that holds \S+ is full/i;

beforeEach((context) => skipUnlessSandbox(context));

async function smallDisk() {
  const folder = temporaryFolder();
  const asUser = process.getuid() === 0 ? [] : ["--user", "--map-root-user"];
  const script = `mount -t tmpfs -o size=${DISK_BYTES},nr_inodes=200 disk "$0" && echo mounted && exec cat`;
  const manager = spawn("unshare", [...asUser, "--mount", "sh", "-c", script, folder]);
  onTestFinished(() => void manager.kill());
  await once(manager.stdout, "data");
  const top = `/proc/${manager.pid}/root${folder}`;
  const ballast = join(top, "ballast");
  const fill = (bytesEach = DISK_BYTES) => {
    mkdirSync(ballast);
    expect(() => {
      for (let count = 0; ; count++) writeFileSync(join(ballast, String(count)), Buffer.alloc(bytesEach));
    }).toThrow("ENOSPC");
  };
  return { home: join(top, "home"), fill, makeRoom: () => rmSync(ballast, { recursive: true }) };
}

/** Resolves once the run cannot store its step's output, which is more than the rest of a block. */
async function startStuckRun({ home, fill }) {
  const outside = temporaryFolder();
  const script = `echo waiting; until test -e ${outside}/go; do sleep 0.05; done; seq 20000 >${outside}/out`;
  const outputs = { parameters: [{ name: "out", valueFrom: { path: `${outside}/out` } }] };
  const spec = { synchronization: { mutexes: [{ name: "only" }] } };
  const manifest = workflow([{ ...shell("main", script), outputs }], spec, { name: "stuck" });
  const run = startCli(["run", temporaryFile(manifest), "--runtime", "host"], { home });
  await run.waitForOutput(/\| waiting/);
  fill();
  writeFileSync(join(outside, "go"), "");
  await run.waitForOutput(IS_FULL);
  return run;
}

it.for([
  ["blocks", DISK_BYTES],
  ["inodes", 0],
] as const)("with no %s left, a run is refused, and earlier ones are read and deleted", async ([, bytesEach]) => {
  const { home, fill } = await smallDisk();
  await quickRun(home, "earlier");
  fill(bytesEach);
  expect(await quickRun(home, "later")).toMatchObject({ exitCode: 3, stderr: expect.stringMatching(IS_FULL) });
  expect((await runCli(["list"], { home })).stdout).toMatch(/^NAME.*\nearlier +Succeeded.*\n$/);
  expect((await runCli(["delete", "earlier"], { home })).exitCode).toBe(0);
  expect(everythingIn(home)).toEqual([]);
});

it("a run says that it waits for room, and then goes on with nothing lost", async () => {
  const disk = await smallDisk();
  const run = await startStuckRun(disk);
  expect((await runCli(["why", "stuck"], disk)).stdout).toMatch(IS_FULL);
  disk.makeRoom();
  expect((await run.exit).exitCode).toBe(0);
  expect((await storedRun(disk.home, "stuck")).status.nodes.stuck.outputs.parameters[0].value).toMatch(/\n20000$/);
});

it("a run that waits for room can be deleted", async () => {
  const disk = await smallDisk();
  const run = await startStuckRun(disk);
  expect((await runCli(["delete", "stuck"], disk)).exitCode).toBe(0);
  expect((await run.exit).exitCode).toBe(1);
  expect(everythingIn(disk.home)).toEqual([]);
});

it("a run that waits for room can be terminated, and is recorded once there is some", async () => {
  const disk = await smallDisk();
  const run = await startStuckRun(disk);
  await runCli(["terminate", "stuck"], disk);
  expect((await run.exit).stdout).toMatch(/Cleanup is not finished \(the disk that holds \S+ is full/);
  disk.makeRoom();
  expect((await runCli(["list"], disk)).stdout).toMatch(/stuck +(Error|Failed)/);
});

it("an artifact that does not fit fails its step, and gives the room back", async () => {
  const { home } = await smallDisk();
  const path = temporaryFile("", "data");
  const outputs = { artifacts: [{ name: "data", path }] };
  const step = { ...shell("main", `head -c ${DISK_BYTES} /dev/urandom >${path}`), outputs };
  expect((await onHost(workflow([step]), [], { home })).stdout).toContain("outputs.artifacts.data: ENOSPC");
  writeFileSync(join(home, "other"), Buffer.alloc(DISK_BYTES - 100_000));
});
