// Follows the tutorial as written, and looks at what it has installed before it cleans up.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { CONTROL_SCRIPT } from "../../../tools/testcluster/cluster.ts";
import { pathOf } from "../../../tools/testcluster/direct-api.ts";
import { removeNamespace } from "../../../tools/testcluster/namespaces.ts";
import { outputOf, startProcess } from "../../../tools/testcluster/process.ts";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { ownImage } from "../../support/cluster/fixture.ts";

const STEPS = Array.from(
  readFileSync("docs/server-tutorial.md", "utf8").matchAll(/^```sh\n(.*?)^```$/gms),
  ([, script]) => script,
);
const PAUSE = "echo before the cleanup; until test -e go-on; do sleep 0.2; done";

test("a Hera script runs on this machine, and then on a cluster", { timeout: 420_000 }, async (context) => {
  skipUnlessTestCluster(context, "images");
  const folder = temporaryFolder();
  const links = { wakeless: inject("wakeless"), python3: "/usr/bin/python3", examples: resolve("examples") };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  const env = {
    ...process.env,
    IMAGE: await ownImage(),
    PATH: `${folder}:${process.env.PATH}`,
    PYTHONPATH: (await outputOf(CONTROL_SCRIPT, ["generators"])).trim(),
    KUBECONFIG: testKubeconfig(),
    WAKELESS_HOME: join(folder, "home"),
  };
  const script = [
    "exec 2>&1",
    "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT",
    ...STEPS.slice(0, -1),
    PAUSE,
    STEPS.at(-1),
  ].join("\n");
  const bash = startProcess("bash", ["-ec", script], { env, cwd: folder });
  onTestFinished(async () => {
    bash.signal("SIGTERM");
    await removeNamespace(api, "squares");
  });
  await waitFor("the second run", () => !bash.isRunning() || bash.stdout().includes("before the cleanup"), {
    timeoutMs: 360_000,
    explain: bash.output,
  });
  expect(bash.stdout().match(/^squares-\w+ Succeeded$/gm), bash.stdout()).toHaveLength(2);
  expect(bash.stdout().match(/ 16$/gm)).toHaveLength(2);

  const replicas = await api.list(`${pathOf("squares", "pods")}?labelSelector=app.kubernetes.io/name=wakeless-server`);
  const metrics = await Promise.all(
    replicas.map(async ({ status }) => (await fetch(`http://${String(status.podIP)}:9090/metrics`)).text()),
  );
  expect(metrics).toEqual([
    expect.stringContaining("wakeless_server_live_runs 1"),
    expect.stringContaining("wakeless_server_live_runs 1"),
  ]);
  expect(metrics.join()).toContain(
    'wakeless_server_requests_total{method="POST",route="/api/v1/workflows/:namespace",code="200"} 1',
  );
  const certificate = join(folder, "wakeless.crt");
  for (const { status } of replicas) {
    const host = "wakeless-server.squares.svc";
    const answer = await outputOf("curl", [
      "-s",
      "--cacert",
      certificate,
      "--resolve",
      `${host}:2746:${String(status.podIP)}`,
      `https://${host}:2746/api/v1/info`,
    ]);
    expect(JSON.parse(answer)).toMatchObject({ code: 16 });
  }

  writeFileSync(join(folder, "go-on"), "");
  const { exitCode, stdout } = await bash.exit;
  expect(exitCode, stdout).toBe(0);
  for (const kind of ["Deployment", "Service", "Secret", "ServiceAccount"])
    expect(stdout).toContain(`${kind} squares/wakeless-server deleted`);
});
