import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { reapRun } from "../../src/backends/local/kubelet/reap.ts";
import { containerLabelOf } from "../../src/backends/local/runtimes/tracker.ts";
import { DAEMON, keepsCompany, named } from "../local/kubelet/company.ts";
import { driverPath, uniqueSleep } from "../local/kubelet/fixture.ts";
import { pod } from "../local/kubelet/harness.ts";
import { movesArtifacts, movesArtifactsInVolumes } from "../local/kubelet/transfers.ts";
import { temporaryFolder, waitFor } from "../support/cli.ts";
import { skipUnlessTestCluster } from "../support/cluster/environment.ts";

beforeEach((context) => skipUnlessTestCluster(context, "container engine and stand-in images"));

keepsCompany("container");
movesArtifacts("container");
movesArtifactsInVolumes("container");

test("after kill -9, a daemon's containers go, and so does the one that holds their network", async () => {
  const folder = temporaryFolder();
  const sleep = uniqueSleep();
  const containers = ["main", "other"].map((name) => named(name, `exec ${sleep.command}`));
  const manifests = [pod({}, { spec: { containers }, annotations: DAEMON })];
  const driver = spawn(process.execPath, [driverPath()]);
  onTestFinished(() => (driver.kill("SIGKILL"), reapRun(folder)));
  driver.stdin.end(JSON.stringify({ folder, runtime: "container", manifests }));
  await waitFor("both containers", () => sleep.count() === 2);
  driver.kill("SIGKILL");
  await once(driver, "exit");

  const [, token] = /"token":"(\w+)"/.exec(readFileSync(join(folder, "traces.jsonl"), "utf8")) ?? [];
  const list = () => execFileSync("docker", ["ps", "-aq", "--filter", `label=${containerLabelOf(token)}`]).toString();
  expect(list()).toMatch(/^(\w+\n){3}$/);
  await reapRun(folder);
  expect([list(), sleep.count()]).toEqual(["", 0]);
});
