import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { restoreHome } from "../../tools/fixtures/home.ts";
import { expectCollected, expectFinished, type Restored, testEndedRuns } from "../service/stored-artifacts.ts";
import { runCli, startCli, temporaryFolder } from "../support/cli.ts";
import { releasesWith, storedBy } from "../support/releases.ts";

describe.each(releasesWith("local-artifacts"))("of the local runs with artifacts that %s stored", (release) => {
  const { shown, home } = storedBy(release, "local-artifacts");
  const options = { home: temporaryFolder(), env: { WAKELESS_RETAIN: "forever" } };
  const store = join(options.home, "artifacts");
  restoreHome(home, options.home);

  const restored: Restored = {
    caller: { backend: "local", home: options.home },
    stored: (name) => shown.find(({ metadata }) => metadata.name === name),
    async cli(...args) {
      const { exitCode, stdout, stderr } = await runCli(args, options);
      expect(exitCode, stderr).toBe(0);
      return stdout;
    },
    keys: async () =>
      readdirSync(store, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => relative(store, join(parentPath, name))),
  };

  testEndedRuns(restored);

  test("the one that was killed while it waited goes on with its artifacts", async () => {
    const before = JSON.parse(await restored.cli("get", "waiting", "-o", "json"));
    const retry = startCli(["retry", "waiting", "-o", "json"], options);
    await retry.waitForOutput("wakeless resume");
    await restored.cli("resume", "waiting");
    expectFinished(JSON.parse((await retry.exit).stdout), before, ["pack"]);
    await expectCollected(restored, "waiting");
  });
});
