// A controller that is configured by Argo's ConfigMap on the cluster.
import { beforeAll, expect, test } from "vitest";
import { runCli, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { testKubeconfig } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { shell, workflow } from "../../support/workflows.ts";

const data = {
  instanceID: "green",
  mainContainer:
    "env:\n- {name: A, value: operator}\n- {name: B, value: operator}\nresources:\n  requests: {cpu: 1m}\n",
  retentionPolicy: "completed: 2",
  links:
    '- {name: Logs, scope: workflow, url: "https://logs.example.com/?run=${metadata.name}&team=${workflow.metadata.labels.a.io/team}"}',
  persistence: "archive: true",
};
const labels = { "workflows.argoproj.io/controller-instanceid": "green", "a.io/team": "x" };
const instant = (name: string, spec = {}) =>
  workflow([{ name: "main", suspend: { duration: "0" } }], spec, { name, labels });

const cluster = useCluster({ startController: false });
beforeAll(async () => {
  await api.create(cluster.path("configmaps"), { metadata: { name: "workflow-controller-configmap" }, data });
  cluster.controller.start({ args: ["--configmap", "workflow-controller-configmap", "--listen", "127.0.0.1:0"] });
});

test("says what has no effect, and gives each step the main container's defaults and each run its links", async () => {
  const main = shell("main", 'test "$A $B" = "own operator"', { container: { env: [{ name: "A", value: "own" }] } });
  const run = await cluster.run(workflow([main], {}, { name: "first", labels }));
  expect(run.status.phase).toBe("Succeeded");
  expect((await cluster.childrenOf("first"))[0].spec.containers[0].resources).toEqual({ requests: { cpu: "1m" } });
  expect((await cluster.cli(["get", "first", "--instance-id", "green"])).stdout).toContain(
    "Logs: https://logs.example.com/?run=first&team=x",
  );
  expect(cluster.controller.log()).toMatch(/persistence.*has no effect: a large run needs no database/);
});

test("keeps only the newest runs that succeeded, and counts runs under Argo's names", async () => {
  const going = workflow([{ name: "main", suspend: {} }], {}, { name: "going", labels });
  await cluster.create(going);
  await cluster.waitForRun("going", "wait", (run) => run.status?.phase === "Running");
  await cluster.run(instant("failed", { entrypoint: "absent" }));
  for (const name of ["second", "third", "fourth"]) await cluster.run(instant(name));
  const names = async () => (await api.list(cluster.path("workflows"))).map(({ metadata }) => metadata.name);
  await waitFor("the oldest to go", async () => (await names()).length === 4);
  expect(await names()).toEqual(["failed", "fourth", "going", "third"]);

  const port = /"port":(\d+)/.exec(cluster.controller.log())[1];
  const scrape = async () => (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).split("\n");
  await waitFor("the watch to show that", async () =>
    (await scrape()).includes('argo_workflows_gauge{phase="Succeeded"} 2'),
  );
  expect(await scrape()).toEqual(
    expect.arrayContaining([
      'argo_workflows_count{status="Running"} 1',
      'argo_workflows_gauge{phase="Failed"} 1',
      `argo_workflows_total_count{phase="Failed",namespace="${cluster.namespace}"} 1`,
      'argo_workflows_k8s_request_total{kind="pods",verb="Create",status_code="201"} 1',
      'argo_workflows_error_count{cause="OperationPanic"} 0',
      "argo_workflows_is_leader 1",
      expect.stringMatching(/^argo_workflows_operation_duration_seconds_count [1-9]/),
    ]),
  );
});

test("lint -A and -n check the templates and schedules on the cluster", async () => {
  const template = (name: string, main: object) => ({ ...workflow([main], {}, { name }), kind: "WorkflowTemplate" });
  const calling = (name: string) => ({
    name: "main",
    steps: [[{ name: "a", templateRef: { name, template: "main" } }]],
  });
  const inputs = { artifacts: [{ name: "a", path: "/a", hdfs: { path: "/a" } }] };
  for (const each of [
    template("fine", shell("main", "true")),
    template("caller", calling("fine")),
    template("dangling", calling("absent")),
    template("hadoop", shell("main", "true", { inputs })),
  ]) {
    await api.create(cluster.path("workflowtemplates"), each);
  }
  const { exitCode, stdout } = await cluster.cli(["lint", "-o", "json"]);
  const { summary } = JSON.parse(stdout);
  expect([
    exitCode,
    ...summary.map(({ fileName, outcome }) => `${fileName.replace(cluster.namespace, "")} ${outcome}`),
  ]).toEqual([
    1,
    "/workflowtemplate/caller unchanged",
    "/workflowtemplate/dangling unverified",
    "/workflowtemplate/fine unchanged",
    "/workflowtemplate/hadoop stopped",
  ]);
  const everywhere = await runCli(["lint", "-A", "-o", "json", "--kubeconfig", testKubeconfig()]);
  expect(JSON.parse(everywhere.stdout).summary).toEqual(expect.arrayContaining(summary));
});
