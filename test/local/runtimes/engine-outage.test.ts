import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { containerRuntime } from "../../../src/backends/local/runtimes/container/container.ts";
import { everythingIn } from "../../cli/local-runs.ts";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../../support/cli.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { openKubelet } from "../kubelet/fixture.ts";
import { pod, sh, stateOf } from "../kubelet/harness.ts";

const INSPECTION = [
  {
    State: { Running: false, OOMKilled: false, ExitCode: 0, Error: "", StartedAt: "2026" },
    Config: { WorkingDir: "" },
  },
];

/** A stand-in for `docker`. Files in the folder that this returns say how it behaves. */
function installStandIn() {
  const folder = temporaryFolder();
  const script = `#!/bin/sh
    cd ${folder}
    test -e down && { echo 'Cannot connect to the Docker daemon' >&2; exit 1; }
    while test -e stuck; do sleep 0.05; done
    case $1 in
      image) echo id ;;
      create) test -e snap && { printf '%s\\n' "$@" | sed -n 's/^--env-file=\\(.*\\)/open \\1: permission denied/p' >&2; exit 1; }; touch created ;;
      cp) test -e remote ;;
      ps) ! test -e created || echo id ;;
      rm) rm -f created ;;
      start) echo ready; until test -e over; do sleep 0.05; done ;;
      container) echo '${JSON.stringify(INSPECTION)}' ;;
    esac`;
  writeFileSync(join(folder, "docker"), script, { mode: 0o755 });
  vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const set = (state: string) => writeFileSync(join(folder, state), "");
  const clear = (state: string) => rmSync(join(folder, state), { force: true });
  const mend = () => (set("over"), ["down", "stuck"].forEach(clear));
  onTestFinished(mend);
  return { set, clear, mend, hasContainer: () => existsSync(join(folder, "created")) };
}

async function openStandIn() {
  const standIn = installStandIn();
  const kubelet = await openKubelet(await containerRuntime({ callMs: 60_000, pingMs: 1000 }));
  // Before the kubelet closes.
  onTestFinished(standIn.mend);
  return { kubelet, ...standIn };
}

test("an engine that hangs under a step is reported, and the step goes on when it is back", async () => {
  const { kubelet, set, clear } = await openStandIn();
  const running = await kubelet.startUntilReady(pod(sh("true")));
  set("stuck");
  expect(await kubelet.until(() => kubelet.events[0])).toMatchObject({
    reason: "EngineNotAnswering",
    message: expect.stringMatching(/^docker has stopped answering: docker ps timed out after 1 s/),
  });
  clear("stuck");
  set("over");
  expect((await kubelet.ended(running)).status.phase).toBe("Succeeded");
});

test("an engine that is down is not taken for a step's fault", async () => {
  const { kubelet, set, clear } = await openStandIn();
  set("over");
  await kubelet.run(pod(sh("true")));
  set("down");
  const started = await kubelet.start(pod(sh("true")));
  expect((await kubelet.until(() => kubelet.events[0])).message).toContain("will keep trying: Cannot connect");
  clear("down");
  expect(stateOf(await kubelet.ended(started)).terminated).toMatchObject({
    reason: "ContainerStatusUnknown",
    message: "docker has stopped answering: Cannot connect to the Docker daemon",
  });
});

test.for([
  ["remote", "docker does not see this machine's files"],
  ["snap", "Docker's snap cannot read hidden folders"],
])("a %s engine that cannot reach our files starts no step, and the message says why", async ([state, cause]) => {
  const { kubelet, set } = await openStandIn();
  set(state);
  expect(await kubelet.run(pod(sh("true")))).toMatchObject({
    reason: "StartError",
    message: expect.stringContaining(cause),
  });
});

test("a step that ends while the engine is down has its result once the engine is back", async () => {
  const { kubelet, set, clear } = await openStandIn();
  const running = await kubelet.startUntilReady(pod(sh("true")));
  set("down");
  set("over");
  expect((await kubelet.until(() => kubelet.events[0])).reason).toBe("EngineNotAnswering");
  clear("down");
  expect((await kubelet.ended(running)).status.phase).toBe("Succeeded");
});

test("the third interruption leaves a stuck engine, and only --force deletes the run before it is back", async () => {
  const { set } = installStandIn();
  const manifest = workflow([shell("main", "true")], {}, { name: "held" });
  const run = startCli(["run", temporaryFile(manifest), "--runtime", "container"]);
  await run.waitForOutput(/\| ready/);
  set("stuck");
  for (const answer of [/Stopping/, /Terminating/, /leaving/]) {
    run.signal("SIGINT");
    await run.waitForOutput(answer);
  }
  expect(await run.exit).toMatchObject({ exitCode: 130, stdout: expect.stringContaining("Cleanup is not finished") });

  set("down");
  const { home } = run;
  const left = /docker did not remove its containers \(label wakeless.dev\/local-run=\w+\): Cannot connect/;
  expect(await runCli(["delete", "held"], { home })).toMatchObject({
    exitCode: 3,
    stderr: expect.stringMatching(left),
  });
  expect((await runCli(["list"], { home })).stdout).toContain("held");
  expect((await runCli(["delete", "held", "--force"], { home })).exitCode).toBe(0);
  expect(everythingIn(home)).toEqual([]);
});

test("a killed run's container is removed also if a git artifact was fetched before it", async () => {
  const { hasContainer } = installStandIn();
  const bin = temporaryFolder();
  // A clone is an empty folder, named by the last argument.
  writeFileSync(join(bin, "git"), '#!/bin/sh\ntest $1 != clone || for folder; do :; done\nmkdir -p "${folder:-.}"', {
    mode: 0o755,
  });
  const inputs = { artifacts: [{ name: "code", path: "/code", git: { repo: "http://127.0.0.1/code.git" } }] };
  const file = temporaryFile(workflow([shell("main", "true", { inputs })]));
  const run = startCli(["run", file, "--runtime", "container"], { env: { PATH: `${bin}:${process.env.PATH}` } });
  await run.waitForOutput(/\| ready/);
  run.signal("SIGKILL");
  await run.exit;
  expect(hasContainer()).toBe(true);
  await runCli(["list"], { home: run.home });
  expect(hasContainer()).toBe(false);
});
