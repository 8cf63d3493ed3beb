// Suspending, resuming, retrying and resubmitting by our own commands.
import { describe, expect, test } from "vitest";
import { runCli, temporaryFile } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { kubectl, testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { nodeNamed, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";

const inTurn = (...names: string[]) => ({ name: "main", steps: names.map((name) => [{ name, template: name }]) });
const isWaiting = (run) => nodesOf(run).some(({ type, phase }) => type === "Suspend" && phase === "Running");
const gate = () => ({
  name: "gate",
  suspend: {},
  outputs: { parameters: [{ name: "verdict", globalName: "verdict", valueFrom: { supplied: {} } }] },
});

async function podsOf(cluster, name: string) {
  const pods = await cluster.childrenOf(name);
  return Object.fromEntries(pods.map(({ metadata }) => [metadata.name.slice(name.length).split("-")[1], metadata.uid]));
}

describe.concurrent("our commands", () => {
  const cluster = useCluster({ config: { compression: { minNodes: 4 } } });

  test("submit creates a template and runs it, and retry goes on with a new parameter, also when it is compressed", async () => {
    const check = shell("check", "echo checking; exit {{workflow.parameters.code}}");
    const { spec } = workflow([inTurn("build", "check"), shell("build", "true"), check], {
      arguments: { parameters: [{ name: "code", value: "0", enum: ["0", "1"] }] },
    });
    const template = { ...workflow([], {}, { name: "release" }), kind: "WorkflowTemplate", spec };
    const submit = await cluster.cli(["submit", temporaryFile(template), "-p", "code=1", "--wait", "-o", "json"]);
    expect(submit.exitCode, submit.stderr).toBe(1);
    const { name } = JSON.parse(submit.stdout).metadata;
    const before = await podsOf(cluster, name);

    const changed = temporaryFile({ ...template, spec: { ...spec, parallelism: 1 } });
    const refusals = await Promise.all([
      cluster.cli(["retry", name, "-p", "code=7"]),
      cluster.cli(["submit", changed]),
      cluster.cli(["submit", "--from", "workflowtemplate/absent"]),
    ]);
    expect(refusals).toMatchObject(
      ["enum", "has a different", "there is no"].map((text) => ({
        exitCode: 2,
        stderr: expect.stringContaining(text),
      })),
    );

    const retry = await cluster.cli(["retry", name, "-p", "code=0", "--log"]);
    expect(retry).toMatchObject({ exitCode: 0, stdout: "check | checking\n" });
    expect(await podsOf(cluster, name)).toEqual({
      build: before.build,
      check: expect.not.stringMatching(before.check),
    });
  });

  test("submit --from runs a CronWorkflow once, which is resumed, then resubmitted and rejected", async () => {
    const spec = { schedules: ["0 0 1 1 *"], suspend: true, workflowSpec: workflow([inTurn("gate"), gate()]).spec };
    await cluster.kubectl(
      ["create", "-f", "-"],
      JSON.stringify({ ...workflow([], {}, { name: "yearly" }), kind: "CronWorkflow", spec }),
    );
    const name = (await cluster.cli(["submit", "--from", "cronwf/yearly"])).stdout.trim();
    await cluster.waitForRun(name, "suspend", isWaiting);
    const [refused, resubmit] = await Promise.all(["resume", "resubmit"].map((verb) => cluster.cli([verb, name])));
    // Last, since a copy of a suspended run starts suspended.
    const suspend = await cluster.cli(["suspend", name]);
    expect(suspend.stdout).toBe(`${name} suspended\n`);
    expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("-p verdict=VALUE") });
    const second = resubmit.stdout.trim();
    await cluster.waitForRun(second, "suspend", isWaiting);

    const both = await cluster.cli(["stop", name, second, "--node-field-selector", "displayName=absent"]);
    expect([both.exitCode, both.stderr.match(/^error: cannot/gm)?.length]).toEqual([2, 2]);

    await Promise.all([
      cluster.cli(["resume", name, "-p", "verdict=go"]),
      cluster.cli(["stop", second, "--node-field-selector", "displayName=gate", "--message", "not now"]),
    ]);
    const [resumed, rejected] = await Promise.all([name, second].map((each) => cluster.waitForCleanup(each)));
    expect(resumed.status).toMatchObject({ phase: "Succeeded", outputs: parameters({ verdict: "go" }) });
    expect([rejected.status.phase, nodeNamed(rejected, "gate").message]).toEqual(["Failed", "not now"]);
    expect(resumed.metadata.ownerReferences).toMatchObject([{ kind: "CronWorkflow", name: "yearly" }]);
    expect(rejected.metadata.labels).toMatchObject({
      "workflows.argoproj.io/cron-workflow": "yearly",
      "workflows.argoproj.io/resubmitted-from-workflow": name,
    });
  });

  test("a local run touches the cluster that --context names", async () => {
    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "from-here" }, data: { a: "b" } };
    const resource = { action: "create", manifest: JSON.stringify(configMap) };
    const file = temporaryFile(workflow([{ name: "main", resource }], {}, { namespace: cluster.namespace }));
    const context = String(await kubectl(["config", "current-context"])).trim();
    const { exitCode, stderr } = await runCli([
      "run",
      file,
      "--runtime",
      "host",
      "--context",
      context,
      "--kubeconfig",
      testKubeconfig(),
    ]);
    expect(exitCode, stderr).toBe(0);
    expect(await api.find(cluster.path("configmaps", "from-here"))).toMatchObject({ data: { a: "b" } });
  });
});
