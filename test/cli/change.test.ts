import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { addEntry } from "../../src/backends/local/home.ts";
import { runCli, temporaryFolder, waitFor } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import {
  anyCommand,
  everythingIn,
  living,
  onHost,
  quickRun,
  runIdsIn,
  runNamesIn,
  startLongRun,
} from "./local-runs.ts";

const DAY_MS = 86_400_000;

function backdate(home: string, name: string, days: number) {
  const marker = everythingIn(home).find((entry) => entry.startsWith(`${name}@`) && entry.includes(".ended-"));
  const older = marker.replace(/ended-\d+/, `ended-${Date.now() - days * DAY_MS}`);
  renameSync(join(home, "runs", marker), join(home, "runs", older));
}

describe("changing a live run from another command", () => {
  it.each([
    ["stop", "Stopping", true],
    ["terminate", "Terminating", false],
  ])("%s names its target and ends it", async (verb, doing, runsHandler) => {
    const run = await startLongRun();
    const change = await runCli([verb, "@latest"], { home: run.home });
    expect([change.exitCode, change.stderr]).toEqual([0, `${doing} local run long\n`]);

    const { exitCode, stdout } = await run.exit;
    expect([exitCode, stdout.includes("handled")]).toEqual([1, runsHandler]);
    expect(living(run.pids)).toEqual([]);
    expect((await runCli([verb, "long"], { home: run.home })).stdout).toBe("long has already ended\n");
  });

  it("stop takes the newest live run of a name, and names the others that are live", async () => {
    const older = await startLongRun();
    const { home } = older;
    const newer = await startLongRun({ home });
    const ended = await quickRun(home, "long");
    const [olderId, newerId, endedId] = runIdsIn(home);
    expect(ended.stderr).toContain(`Running ${endedId} in`);

    const first = await runCli(["stop", "long"], { home });
    expect([first.stdout, first.stderr]).toEqual([`${newerId} is stopping\n`, expect.stringContaining(olderId)]);
    expect((await newer.exit).exitCode).toBe(1);
    expect(living(older.pids)).toEqual(older.pids);
    expect((await runCli(["terminate", "long"], { home })).stdout).toBe(`${olderId} is terminating\n`);
    expect((await older.exit).stderr).toContain("Running long in");
  });

  it("delete returns once the steps and the run are gone, also when two ask", async () => {
    const run = await startLongRun({ home: join(temporaryFolder(), "a-long-path".repeat(12)) });
    const deletions = [1, 2].map(() => runCli(["delete", "long"], { home: run.home }));
    const outcomes = (await Promise.all(deletions)).map(({ stdout, stderr }) => stdout || stderr);
    expect(outcomes).toContain("long deleted\n");
    for (const outcome of outcomes) expect(outcome).toMatch(/^long deleted|no local run named/);
    expect(living(run.pids)).toEqual([]);
    expect(everythingIn(run.home)).toEqual([]);
    expect(await run.exit).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("the run itself") });
  });
});

describe("delete", () => {
  it("takes the newest run of a name, or the one with an ID, and nothing if a name is wrong", async () => {
    const home = temporaryFolder();
    for (let count = 0; count < 3; count++) await quickRun(home, "same");
    const [first, second, third] = runIdsIn(home);

    expect((await runCli(["delete", "same", "smae"], { home })).exitCode).toBe(2);
    expect((await runCli(["delete", "same", first], { home })).stdout).toBe(`${third} deleted\n${first} deleted\n`);
    expect(runIdsIn(home)).toEqual([second]);
  });

  it("--older spares younger and live runs", async () => {
    const { home, pids } = await startLongRun();
    await Promise.all([quickRun(home, "old"), quickRun(home, "young")]);
    backdate(home, "old", 3);
    expect((await runCli(["delete", "--older", "2d"], { home })).stdout).toBe("old deleted\n");
    expect((await runCli(["delete", "--older", "0s"], { home })).stdout).toBe("young deleted\n");
    expect(living(pids)).toEqual(pids);
  });

  it("leaves local runs alone when WAKELESS_CONTEXT names a cluster", async () => {
    const { home } = await quickRun(temporaryFolder(), "mine");
    const { exitCode } = await runCli(["delete", "mine"], { home, env: { WAKELESS_CONTEXT: "elsewhere" } });
    expect(exitCode).not.toBe(0);
    expect(runNamesIn(home)).toEqual(["mine"]);
  });
});

describe("expiry", () => {
  it("removes runs after seven days, or as WAKELESS_RETAIN says, unless their ttlStrategy is longer", async () => {
    const home = temporaryFolder();
    const ttlStrategy = { secondsAfterCompletion: 3600 };
    await Promise.all([quickRun(home, "six"), quickRun(home, "eight"), quickRun(home, "own-rule", { ttlStrategy })]);
    backdate(home, "six", 6);
    backdate(home, "eight", 8);

    await anyCommand(home, { WAKELESS_RETAIN: "forever" });
    expect(runNamesIn(home)).toEqual(["eight", "own-rule", "six"]);
    expect((await anyCommand(home)).stderr).toContain("Removed 1 expired run.");
    expect(runNamesIn(home)).toEqual(["own-rule", "six"]);
    await anyCommand(home, { WAKELESS_RETAIN: "0s" });
    expect(runNamesIn(home)).toEqual(["own-rule"]);
  });

  it("does not promise a retention that a later command may not share", async () => {
    const { stdout } = await onHost(workflow([shell("main", "true")]), [], { env: { WAKELESS_RETAIN: "forever" } });
    expect(stdout).toMatch(/kept until it is deleted, if later commands also have WAKELESS_RETAIN=forever.*7d/);
  });

  it.each([0, 2])("honours a ttlStrategy of %i seconds", async (secondsAfterSuccess) => {
    const { home, exitCode } = await quickRun(temporaryFolder(), "brief", { ttlStrategy: { secondsAfterSuccess } });
    expect(exitCode).toBe(0);
    await waitFor("the run to expire", async () => (await anyCommand(home)) && everythingIn(home).length === 0);
  });

  it("clears what a crash left half made or half deleted, and nothing that is not ours", async () => {
    const home = temporaryFolder();
    for (const name of ["half@mjk00001.wakeless-deleted/work", "notes"]) {
      mkdirSync(join(home, "runs", name), { recursive: true });
    }
    await addEntry(home, "empty");
    writeFileSync(join(home, "runs", "gone@mjk00002.ended-1-default"), "");
    await anyCommand(home);
    expect(everythingIn(home)).toEqual(["notes"]);
  });

  it("does not touch other people's things that are named like runs", async () => {
    const runs = join(temporaryFolder(), "runs");
    const files = ["resnet@20240101/weights.pt", "bert@20240102/journal.jsonl", "old@20240103.deleted/weights.pt"];
    files.push("file@20240104", "x@20240105.ended-1-2/weights.pt", "y@20240106.ended-1-2");
    for (const file of files) {
      mkdirSync(dirname(join(runs, file)), { recursive: true });
      writeFileSync(join(runs, file), "precious");
    }
    mkdirSync(join(runs, "empty@20240107"));
    const before = readdirSync(runs, { recursive: true });

    const { exitCode, stderr } = await runCli(["delete", "resnet"], { home: dirname(runs) });
    expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/^error: there is no local run named/)]);
    expect(readdirSync(runs, { recursive: true })).toEqual(before);
  });

  it("leaves a newer version's run alone, and so does delete", async () => {
    const home = temporaryFolder();
    const { folder } = await addEntry(home, "future");
    writeFileSync(join(folder, "journal.jsonl"), '{"format":3}\nanything');

    const { exitCode, stderr } = await runCli(["delete", "future"], { home });
    expect([exitCode, stderr]).toEqual([3, expect.stringMatching(/could not delete future: .*a newer Wakeless/)]);
    expect(readdirSync(folder)).toEqual([".wakeless-run", "journal.jsonl"]);
    expect(readFileSync(join(folder, "journal.jsonl"), "utf8")).toBe('{"format":3}\nanything');
  });
});
