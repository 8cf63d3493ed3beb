import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { everythingIn, living } from "../cli/local-runs.ts";
import { sequence } from "../cluster/cleanup/support/steps.ts";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import { startRelease } from "./release.ts";

/** Each step notes that it ran. The second does `trouble`, until `retry` mends that. */
function startChain(trouble: string) {
  const [home, folder] = [temporaryFolder(), temporaryFolder()];
  const [ledger, mended] = [join(folder, "ledger"), join(folder, "mended")];
  const step = (name: string, script = "") => shell(name, `echo ${name} >> ${ledger}; ${script}`);
  const steps = [step("first"), step("second", `[ -f ${mended} ] || { ${trouble}; }`), step("last")];
  const file = temporaryFile(workflow([sequence("main", "first", "second", "last"), ...steps], {}, { name: "old" }));

  async function retry() {
    writeFileSync(mended, "");
    const { exitCode, stderr } = await runCli(["retry", "old"], { home });
    expect(exitCode, stderr).toBe(0);
    expect(readFileSync(ledger, "utf8")).toBe("first\nsecond\nsecond\nlast\n");
    await runCli(["delete", "old"], { home });
    expect(everythingIn(home)).toEqual([]);
  }
  return { release: startRelease(["run", file, "--runtime", "host"], home), retry };
}

test("a run of the release that was killed loses its live step, and goes on from there", async () => {
  // Kubernetes reads `$$` as `$`.
  const { release, retry } = startChain('echo "pid $$$$"; sleep 300');
  await release.waitForOutput(/pid \d+\n/);
  const [, pid] = /pid (\d+)/.exec(release.stdout());
  release.signal("SIGKILL");
  await release.exit;

  await retry();
  expect(living([pid])).toEqual([]);
});

test("a run that failed under the release is retried from its failed step", async () => {
  const { release, retry } = startChain("exit 1");
  expect(await release.exit).toMatchObject({ exitCode: 1 });
  await retry();
});
