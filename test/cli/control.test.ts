// Suspending, resuming, retrying and resubmitting local runs, and the locks that they share.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { runCli, startCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { parameters, shell, workflow } from "../support/workflows.ts";
import { journalOf, living, onHost, runNamesIn, startLongRun, storedRun } from "./local-runs.ts";

const inTurn = (...names: string[]) => ({ name: "main", steps: names.map((name) => [{ name, template: name }]) });
const start = (manifest: unknown, options = {}) =>
  startCli(["run", temporaryFile(manifest), "--runtime", "host"], options);

describe.concurrent("a local run", () => {
  it("says how to resume a suspended step, and that command does", async () => {
    const outputs = { parameters: [{ name: "verdict", globalName: "verdict", valueFrom: { supplied: {} } }] };
    const templates = [inTurn("gate", "go"), { name: "gate", suspend: {}, outputs }];
    const cli = start(workflow([...templates, shell("go", "echo heard {{workflow.outputs.parameters.verdict}}")]));
    await cli.waitForOutput(/wakeless resume .*\n/);
    const [, command] = /wakeless (resume .*)\n/.exec(cli.output());
    expect(command).toMatch(/^resume test-\w+ --node-field-selector displayName=gate -p verdict=VALUE$/);

    const { home } = cli;
    const [refused, suspended] = await Promise.all([
      runCli(["resume", "@latest"], { home }),
      runCli(["suspend", "@latest"], { home }),
    ]);
    expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("-p verdict=VALUE") });
    expect(suspended.stdout).toMatch(/ suspended\n$/);
    expect(await runCli(command.split(" "), { home })).toMatchObject({ exitCode: 0 });
    await cli.waitForOutput(/✓ gate Succeeded/);
    await cli.waitForOutput(/waits: Suspended.*\n +wakeless resume test-\w+\n/);
    expect(cli.stdout()).toBe("");

    await runCli(["resume", "@latest"], { home });
    expect(await cli.exit).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("go | heard VALUE") });
  });

  it("is retried with new parameters and its Secret, which was not kept, and is resubmitted", async () => {
    const secret = temporaryFile({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "key" },
      stringData: { k: "s3cr3t" },
    });
    const env = [{ name: "KEY", valueFrom: { secretKeyRef: { name: "key", key: "k" } } }];
    const check = shell("check", 'echo "${#KEY}"; exit {{workflow.parameters.code}}', { container: { env } });
    const manifest = workflow([inTurn("build", "check"), shell("build", "echo built"), check], {
      arguments: { parameters: [{ name: "code", value: "1", enum: ["0", "1"] }] },
    });
    const { home, stdout } = await onHost(manifest, [secret]);
    const [, name] = /wakeless retry (\S+)\n/.exec(stdout);
    const folder = dirname(journalOf(home, name));
    for (const file of readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
      expect(readFileSync(join(file.parentPath, file.name), "utf8")).not.toContain("s3cr3t");
    }

    const [withoutSecret, outOfRange] = await Promise.all([
      runCli(["retry", name], { home }),
      runCli(["retry", name, "-f", secret, "-p", "code=7"], { home }),
    ]);
    expect(withoutSecret).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Give key again") });
    expect(outOfRange).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("enum") });

    const retry = await runCli(["retry", name, "-f", secret, "-p", "code=0"], { home });
    expect(retry.exitCode, retry.stderr).toBe(0);
    expect(retry.stdout).toContain("check | 6");
    expect(retry.stdout + retry.stderr).not.toMatch(/built|build Succeeded/);

    const resubmit = await runCli(["resubmit", name, "-f", secret], { home });
    expect(resubmit).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("build | built") });
    expect(runNamesIn(home)).toHaveLength(2);
  });

  it("is continued by retry after it was killed", async () => {
    const flag = join(temporaryFolder(), "flag");
    const slow = shell("slow", `test -e ${flag} || { echo "pid $$$$"; exec sleep 300; }`);
    const cli = start(workflow([inTurn("build", "slow"), shell("build", "echo built"), slow], {}, { name: "cut" }));
    await cli.waitForOutput(/pid \d+\n/);
    cli.signal("SIGKILL");
    await cli.exit;
    writeFileSync(flag, "");

    const { exitCode, stdout, stderr } = await runCli(["retry", "cut"], { home: cli.home });
    expect(exitCode, stderr).toBe(0);
    expect(stderr).toMatch(/was interrupted.*Keeping 1 step that succeeded.*✓ slow Succeeded/s);
    expect(stdout).not.toContain("built");
    expect(living([/pid (\d+)/.exec(cli.stdout())[1]])).toEqual([]);
  });

  it("waits for another run's mutex, and gets it once a killed holder's steps are gone", async () => {
    const synchronization = { mutexes: [{ name: "deploy" }] };
    const holder = await startLongRun({ spec: { synchronization } });
    const { home } = holder;
    const waiter = start(workflow([shell("main", "echo mine", { synchronization })]), { home });
    await waiter.waitForOutput(/main waits: Waiting for default\/Mutex\/deploy lock/);
    expect(await runCli(["retry", "long"], { home })).toMatchObject({ exitCode: 2 });

    holder.signal("SIGKILL");
    await waiter.waitForOutput(/main \| mine/);
    expect(living(holder.pids)).toEqual([]);
    expect(await waiter.exit).toMatchObject({ exitCode: 0 });
    expect((await storedRun(home, "long")).status.phase).toBe("Error");
  });

  it("is made from a template or a CronWorkflow, with the templates and ConfigMaps of further files", async () => {
    const object = (kind: string, name: string, spec: object) => ({ ...workflow([], {}, { name }), kind, spec });
    const greet = shell("greet", "echo {{workflow.parameters.word}} {{workflow.parameters.whom}}");
    const step = { name: "greet", templateRef: { name: "shared", template: "greet", clusterScope: true } };
    const word = { name: "word", valueFrom: { configMapKeyRef: { name: "words", key: "word" } } };
    const { spec } = workflow([{ name: "main", steps: [[step]] }], {
      arguments: { parameters: [word, ...parameters({ whom: "all" }).parameters] },
    });
    const labels = { "workflows.argoproj.io/configmap-type": "Parameter" };
    const files = [
      object("WorkflowTemplate", "hello", spec),
      object("CronWorkflow", "daily", {
        schedules: ["0 0 * * *"],
        workflowSpec: { workflowTemplateRef: { name: "hello" } },
      }),
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "words", labels }, data: { word: "ahoy" } },
      object("ClusterWorkflowTemplate", "shared", { templates: [greet] }),
    ].map((each) => temporaryFile(each));
    const run = (...args: string[]) => runCli(["run", "--runtime", "host", ...args]);
    const [template, cron, lacking] = await Promise.all([
      run(...files, "-p", "whom=you"),
      run(...files, "--from", "cronwf/daily"),
      run(...files.slice(0, -1)),
    ]);
    expect(template.stdout, template.stderr).toMatch(/greet \| ahoy you.*Run hello-\w+ Succeeded/s);
    expect(cron.stdout, cron.stderr).toMatch(/greet \| ahoy all.*Run daily-\w+ Succeeded/s);
    expect(lacking).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('no ClusterWorkflowTemplate "shared"'),
    });
    expect(runNamesIn(lacking.home)).toEqual([]);
  });
});
