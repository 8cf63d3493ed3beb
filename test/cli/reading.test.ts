import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { RunService } from "../../src/service/run-service.ts";
import { kubeconfigFile, listen } from "../kubernetes/loopback.ts";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import { living, onHost, quickRun, startLongRun } from "./local-runs.ts";

describe.concurrent("local runs that have ended", () => {
  const home = temporaryFolder();
  const cli = (...args: string[]) => runCli(args, { home });
  let summary: string;

  beforeAll(async () => {
    const tasks = [
      { name: "fetch", template: "fetch" },
      { name: "build", template: "build", depends: "fetch" },
    ];
    const build = shell("build", "printf 'try {{retries}}\\033]0;x\\007\\n'; exit 3", { retryStrategy: { limit: 1 } });
    const templates = [{ name: "main", dag: { tasks } }, shell("fetch", "echo fetched"), build];
    await quickRun(home, "fine");
    const manifest = workflow(
      templates,
      { podGC: { strategy: "OnPodCompletion" } },
      { generateName: "broken-", labels: { team: "web" } },
    );
    summary = (await onHost(manifest, [], { home })).stdout;
  }, 120_000);

  test("are listed newest first, and filtered", async () => {
    const [table, chosen, old] = await Promise.all([
      cli("list"),
      cli("list", "--status", "Failed,error", "-l", "team in (web, data),!tier", "--since", "1h", "-o", "json"),
      cli("list", "--older", "1h"),
    ]);
    expect(table.stdout).toMatch(/^NAME +STATUS .*\nbroken-\w+ +Failed .*\nfine +Succeeded .* 1\/1\n$/);
    expect(JSON.parse(chosen.stdout)).toMatchObject([{ phase: "Failed", cleanup: "done" }]);
    expect([old.stdout, old.stderr]).toEqual(["", "No run on this machine matches.\n"]);
  });

  test("give their logs after their pods are gone, as text, by step and attempt", async () => {
    const [all, first, misspelt] = await Promise.all([
      cli("logs", "@latest"),
      cli("logs", "@latest", "build", "--attempt", "0"),
      cli("logs", "@latest", "biuld"),
    ]);
    expect(all.stdout).toBe("fetch | fetched\nbuild(0) | try 0\\x1b]0;x\\x07\nbuild(1) | try 1\\x1b]0;x\\x07\n");
    expect(first.stdout).toBe("try 0\\x1b]0;x\\x07\n");
    expect([misspelt.exitCode, misspelt.stderr]).toEqual([2, expect.stringContaining('did you mean "build"?')]);
  });

  test("account for what they created", async () => {
    const source = new RunService({ backend: "local", home });
    const states = async (name) =>
      (await source.resources(await source.get(name))).map(({ kind, state }) => `${kind} ${state}`);
    const [broken, fine] = await source.list();
    expect([await states(broken), await states(fine)]).toEqual([
      ["Pod gone", "Pod gone", "Pod gone"],
      ["Pod retained"],
    ]);
  });

  test("answer the command that run printed", async () => {
    const [, name] = /wakeless why (\S+)/.exec(summary);
    const [why, get] = await Promise.all([cli("why", name), cli("get", name)]);
    expect(why.stdout).toMatch(
      /Step build\(1\) failed.*exit code 3.*retryStrategy.limit \(1\).*\| try 1\\x1b.*Next: .*wakeless retry broken-\w+\n$/s,
    );
    expect(get.stdout).toMatch(/├─ ✓ fetch.*└─ ✗ build .*2 attempts.*Cleanup +Nothing is left/s);
  });
});

describe.concurrent("a local run that is going", () => {
  test("is followed to its end by watch and by logs, while its owner writes", async () => {
    const cue = join(temporaryFolder(), "cue");
    const steps = [[{ name: "first", template: "first" }], [{ name: "second", template: "second" }]];
    const first = shell("first", `echo waiting; until [ -e ${cue} ]; do sleep 0.1; done; printf last`);
    const manifest = workflow([{ name: "main", steps }, first, shell("second", "echo after")], {}, { name: "live" });
    const { home, ...owner } = startCli(["run", temporaryFile(manifest), "--runtime", "host"]);
    await owner.waitForOutput(/waiting/);
    const [watch, logs] = [
      startCli(["watch", "live", "-o", "json"], { home }),
      startCli(["logs", "live", "-f"], { home }),
    ];
    // The owner prints a step's output before it has stored that the step runs.
    await logs.waitForOutput(/waiting/);
    const why = await runCli(["why", "live", "second"], { home });
    writeFileSync(cue, "");

    expect(why.stdout).toMatch(/Step second has not started.*now for first\..*\| waiting/s);
    expect((await logs.exit).stdout).toBe("first | waiting\nfirst | last\nsecond | after\n");
    const { exitCode, stdout, stderr } = await watch.exit;
    expect([exitCode, JSON.parse(stdout).status.phase]).toEqual([0, "Succeeded"]);
    expect(stderr).toMatch(/✓ first Succeeded.*\n✓ second Succeeded.*\n✓ Run live Succeeded/);
  });

  test("does not hold a follower for ever once its owner is killed", async () => {
    const { home, pids, ...owner } = await startLongRun();
    const logs = startCli(["logs", "long", "--follow"], { home });
    await logs.waitForOutput(/pids/);
    owner.signal("SIGKILL");

    expect((await logs.exit).stderr).toContain("Run long was interrupted");
    expect(living(pids)).toEqual([]);
  });
});

test("a cluster that is missing, unreachable or without the definitions is told from a missing run", async () => {
  const notServed = { kind: "Status", reason: "NotFound", message: "the server could not find the requested resource" };
  const bare = kubeconfigFile(await listen((_, response) => response.writeHead(404).end(JSON.stringify(notServed))));
  const silent = kubeconfigFile(await listen((request) => request.socket.destroy()));
  const ask = async (kubeconfig: string) => new RunService({ backend: "kubernetes", kubeconfig }).find("build");

  await expect(ask(join(temporaryFolder(), "none"))).rejects.toThrow(
    /cannot read the kubeconfig.*Choose a cluster with --kubeconfig/,
  );
  await expect(ask(silent)).rejects.toThrow(/cannot reach the cluster.*Check that it is up/);
  await expect(ask(bare)).rejects.toThrow("wakeless install --crds-only");
});
