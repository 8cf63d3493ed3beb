// What the real Hera and Metaflow emit runs unchanged.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { CONTROL_SCRIPT } from "../../../tools/testcluster/cluster.ts";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { statesOf, valuesOf } from "../../suite/graph.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { onTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf } from "../../support/workflows.ts";

describe.runIf(onTestCluster).concurrent("a generator", async () => {
  const packages = (await outputOf(CONTROL_SCRIPT, ["generators"])).trim();
  const sources = temporaryFolder();
  // No registry is in reach, so what a team would build into its image comes from the node.
  const podSpecPatch = JSON.stringify({
    volumes: Object.entries({ packages, sources }).map(([name, path]) => ({ name, hostPath: { path } })),
    containers: [
      {
        name: "main",
        env: [{ name: "PYTHONPATH", value: "/sources" }],
        volumeMounts: [
          { name: "packages", mountPath: "/usr/lib/python3/dist-packages", readOnly: true },
          { name: "sources", mountPath: "/sources", readOnly: true },
        ],
      },
    ],
  });
  const cluster = useCluster({ objectStore: true, config: { workflowDefaults: { spec: { podSpecPatch } } } });
  const python = (args: string[], env = {}) =>
    outputOf("/usr/bin/python3", args, {
      cwd: sources,
      env: { PATH: process.env.PATH, HOME: sources, PYTHONPATH: packages, ...env },
    });

  beforeAll(() => {
    for (const file of ["hera_release.py", "metaflow_squares.py", "../../suite/fixtures/hera_word_stats.py"])
      cpSync(join(import.meta.dirname, file), join(sources, file.split("/").at(-1)!));
  });

  const logsOf = async ({ metadata }) => (await cluster.cli(["logs", metadata.name])).stdout;

  async function exported(module: string, name: string) {
    const source = `import json, ${module}; print(json.dumps(${module}.${name}.to_dict()))`;
    return JSON.parse(await python(["-c", source]));
  }

  test("Hera: a map-reduce of inline scripts", async () => {
    const { status } = await cluster.run(await exported("hera_word_stats", "workflow"));
    expect([status.phase, valuesOf(status.outputs)]).toEqual(["Succeeded", { verdict: "8 is many" }]);
  });

  test("Hera: its runner, a template library and an exit handler", async () => {
    await api.create(cluster.path("workflowtemplates"), await exported("hera_release", "library"));
    const run = await cluster.run(await exported("hera_release", "workflow"));
    expect(statesOf(run), await logsOf(run)).toMatchObject({ wf: "Steps Succeeded", "wf[1].flaky": "Pod Failed" });
    const announcements = nodesOf(run).filter(({ templateRef }) => templateRef?.name === "announcements");
    const said = announcements.map(({ outputs }) => String(valuesOf(outputs).said));
    expect(said.toSorted()).toEqual(["Succeeded", "v2.0 for linux", "v2.0 for mac"]);
  });

  test("Metaflow: a flow that its own commands deploy and trigger", { timeout: 420_000 }, async () => {
    const { s3, secret } = cluster.store;
    const keys = {
      AWS_ACCESS_KEY_ID: secret.stringData.accesskey,
      AWS_SECRET_ACCESS_KEY: secret.stringData.secretkey,
      AWS_DEFAULT_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
      METAFLOW_SKIP_INSTALL_DEPENDENCIES: "true",
    };
    await api.create(cluster.path("secrets"), { metadata: { name: "metaflow" }, stringData: keys });
    const flow = (...args: string[]) =>
      python(["metaflow_squares.py", "--no-pylint", "argo-workflows", ...args], {
        ...keys,
        USER: "tester",
        KUBECONFIG: testKubeconfig(),
        METAFLOW_KUBERNETES_NAMESPACE: cluster.namespace,
        METAFLOW_KUBERNETES_SECRETS: "metaflow",
        METAFLOW_DEFAULT_DATASTORE: "s3",
        METAFLOW_DATASTORE_SYSROOT_S3: `s3://${s3.bucket}/metaflow`,
        METAFLOW_S3_ENDPOINT_URL: `http://${s3.endpoint}`,
      });
    await flow("create");
    await flow("trigger", "--count", "2");

    const runs = await api.list(cluster.path("workflows"));
    const { metadata } = runs.find((each) => each.metadata.name.startsWith("squares-"));
    const run = await cluster.waitForEnd(metadata.name, 390_000);
    const logs = await logsOf(run);
    const pods = nodesOf(run).filter(({ type }) => type === "Pod");
    expect(pods.map(({ templateName, phase }) => `${templateName} ${phase}`).toSorted(), logs).toEqual([
      "add Succeeded",
      "end Succeeded",
      "square Failed",
      "square Succeeded",
      "square Succeeded",
      "start Succeeded",
    ]);
    expect(logs).toContain("the total is 13");
  });
});
