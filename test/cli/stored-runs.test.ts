// Local runs that a release stored must open and finish in every later one. They ran tools/fixtures/local.yaml.
import { describe, expect, test } from "vitest";
import { version } from "../../package.json";
import { restoreHome } from "../../tools/fixtures/home.ts";
import { runCli, startCli, temporaryFolder } from "../support/cli.ts";
import { RELEASES, storedBy } from "../support/releases.ts";
import { nodeNamed } from "../support/workflows.ts";
import { everythingIn } from "./local-runs.ts";

function openHome(release: string) {
  const options = { home: temporaryFolder(), env: { WAKELESS_RETAIN: "forever" } };
  restoreHome(storedBy(release, "local"), options.home);
  async function text(...args: string[]) {
    const { exitCode, stdout, stderr } = await runCli(args, options);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  }
  return { options, text, json: async (...args: string[]) => JSON.parse(await text(...args, "-o", "json")) };
}

test("this release has its fixtures, which `npm run fixtures` records", () => {
  expect(RELEASES).toContain(version);
});

describe.concurrent.each(RELEASES)("of the runs that %s stored", (release) => {
  test("the finished one can be read, resubmitted and deleted", async () => {
    const { options, text, json } = openHome(release);
    expect(await text("list")).toMatch(/^interrupted +\W*Error.*\nfinished +\W*Succeeded/m);
    const run = await json("get", "finished");
    expect(nodeNamed(run, "finished").outputs.parameters).toMatchObject([{ name: "size", value: "42" }]);
    expect(await text("logs", "finished", "flaky", "--attempt", "0")).toBe("attempt 0\n");
    expect(await text("why", "finished", "flaky(0)")).toMatch(/exit code 3|exited with.* 3/);

    expect(nodeNamed(await json("resubmit", "finished"), "measure").memoizationStatus.hit).toBe(true);
    await text("delete", "finished");
    expect(everythingIn(options.home).filter((name) => name.startsWith("finished@"))).toEqual([]);
  });

  test("the one that was killed while suspended and holding a lock is taken over, retried and resumed", async () => {
    const { options, text, json } = openHome(release);
    expect(await text("why", "interrupted")).toContain("interrupted");
    const before = await json("get", "interrupted");
    expect(before.status).toMatchObject({ phase: "Error", message: expect.stringMatching(/^interrupted/) });
    expect(await text("logs", "interrupted", "work")).toBe("working\n");

    const retry = startCli(["retry", "interrupted", "-p", "seconds=0", "-o", "json"], options);
    await retry.waitForOutput("wakeless resume");
    await text("resume", "interrupted", "-p", "verdict=yes");
    const { exitCode, stdout, stderr } = await retry.exit;
    expect(exitCode, stderr).toBe(0);
    expect(stderr).toContain("reported 42 yes");
    for (const step of ["measure", "flaky(0)", "flaky(1)"]) {
      expect(nodeNamed(JSON.parse(stdout), step)).toMatchObject(nodeNamed(before, step));
    }
  });
});
