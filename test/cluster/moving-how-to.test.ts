// Follows the how-to as written. In place of Argo's controller there is a Deployment of its name that does nothing.
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { startProcess } from "../../tools/testcluster/process.ts";
import { temporaryFolder } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { argo } from "../support/cluster/argo.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { ownImage, useCluster } from "../support/cluster/fixture.ts";
import { SHELL_IMAGE, shell, workflow } from "../support/workflows.ts";

const [, ...STEPS] = Array.from(
  readFileSync("docs/moving-how-to.md", "utf8").matchAll(/^```sh\n(.*?)^```$/gms),
  ([, script]) => script,
);

const cluster = useCluster({ startController: false });

test("a team tries Wakeless beside Argo, switches, and goes back", { timeout: 300_000 }, async (context) => {
  skipUnlessTestCluster(context, "images");
  const { namespace } = cluster;
  const template = {
    ...workflow([shell("main", 'test "$TEAM" = blue')], {}, { name: "build" }),
    kind: "WorkflowTemplate",
  };
  const schedule = (name: string, suspend: boolean) => ({
    apiVersion: template.apiVersion,
    kind: "CronWorkflow",
    metadata: { name },
    spec: { schedules: ["0 0 29 2 *"], suspend, workflowSpec: { workflowTemplateRef: { name: "build" } } },
  });
  const labels = { app: "workflow-controller" };
  const idle = { name: "idle", image: SHELL_IMAGE, command: ["sh", "-c", "sleep 1000", "--namespaced"] };
  const items = [
    template,
    schedule("active", false),
    schedule("paused", true),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "workflow-controller-configmap" },
      data: { mainContainer: "env:\n- {name: TEAM, value: blue}\n", navColor: "red", instanceID: "1.10" },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "workflow-controller" },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [idle] } },
      },
    },
  ];
  await cluster.kubectl(["create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

  const bin = temporaryFolder();
  symlinkSync(inject("wakeless"), join(bin, "wakeless"));
  const settings = {
    ARGO: namespace,
    TEAM: namespace,
    SCOPE: `-n ${namespace}`,
    ID: "--instance-id 1.10",
    TEMPLATE: "build",
    IMAGE: await ownImage(),
  };
  const env = { ...process.env, ...settings, PATH: `${bin}:${process.env.PATH}`, KUBECONFIG: testKubeconfig() };
  const bash = startProcess("bash", ["-ec", ["exec 2>&1", ...STEPS].join("\n")], { env });
  onTestFinished(() => bash.signal("SIGTERM"));
  const { exitCode, stdout } = await bash.exit;
  expect(exitCode, stdout).toBe(0);
  expect(stdout).toContain("Run unchanged: 3 of 3 objects");
  expect(stdout).toMatch(/navColor.*has no effect/);

  const runs = await api.list(cluster.path("workflows"));
  expect(runs.map(({ metadata, status }) => [status.phase, metadata.finalizers])).toEqual([
    ["Succeeded", undefined],
    ["Succeeded", undefined],
  ]);
  expect((await argo(cluster, "list", "--instanceid", "1.10")).match(/Succeeded/g)).toHaveLength(1);
  expect((await api.list(cluster.path("cronworkflows"))).map(({ spec }) => spec.suspend)).toEqual([false, true]);
  expect(
    await cluster.kubectl(["get", "deployments", "-o", "jsonpath={.items[*].metadata.name} {.items[*].spec.replicas}"]),
  ).toBe("workflow-controller 1");
});
