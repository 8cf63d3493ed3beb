// Each store as a run's artifact repository, through the built command and through pods.
import { basename } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { listKeys } from "../../../src/locations/artifacts.ts";
import { withKey } from "../../../src/model/children/address.ts";
import { GCS_BUCKET, startGcsEmulator } from "../../../tools/testcluster/emulators.ts";
import { runCli, temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { ownImage, useCluster } from "../../support/cluster/fixture.ts";
import { nodeNamed, nodesOf, shell, workflow } from "../../support/workflows.ts";
import { OSS_KEYS, startAzure, startOssStandIn } from "./support.ts";

const STORES = ["gcs", "azure", "oss", "artifactory"] as const;

/** Its keys are written for S3, and go to whatever store the repository is. */
function workflowFor(store: string, name: string) {
  const folder = `/generic/${name}/folder`;
  const made = (output: string) => `{{steps.make.outputs.artifacts.${output}}}`;
  const passed = [
    { name: "packed", from: made("packed") },
    { name: "part", from: made("folder"), subPath: "deep" },
  ];
  const source = { artifactPaths: { name: "all", s3: { key: folder.slice(1) } } };
  return workflow(
    [
      {
        name: "main",
        steps: [
          [{ name: "make", template: "make" }],
          [
            { name: "use", template: "use", arguments: { artifacts: passed } },
            { name: "list", template: "list" },
          ],
        ],
      },
      shell("make", "mkdir -p out/deep; echo 1 >out/a; echo 2 >out/deep/b; echo made it", {
        container: { workingDir: "/tmp" },
        archiveLocation: { archiveLogs: true },
        outputs: {
          artifacts: [
            { name: "packed", path: "/tmp/out" },
            { name: "folder", path: "/tmp/out", archive: { none: {} }, s3: { key: folder.slice(1) } },
          ],
        },
      }),
      shell("use", 'test "$(cat /tmp/packed/a /tmp/part/b | xargs)" = "1 2"', {
        inputs: { artifacts: passed.map((each) => ({ name: each.name, path: `/tmp/${each.name}` })) },
      }),
      { name: "list", data: { source, transformation: [{ expression: "data" }] } },
    ],
    { artifactRepositoryRef: { key: store }, artifactGC: { strategy: "OnWorkflowDeletion" } },
    // As a generated name is stored. Artifactory collects a folder under no other.
    { name, generateName: name.slice(0, -1) },
  );
}

describe.skipIf(!onTestCluster).concurrent("a repository", () => {
  const cluster = useCluster({ objectStore: true, startController: false });
  const servers: { stop(): unknown }[] = [];
  let locations: Record<string, object>;
  let supplied: { kind: string; stringData?: Record<string, string> }[];
  let env: Record<string, string>;

  beforeAll(async () => {
    const [gcs, azure, oss] = await Promise.all([startGcsEmulator(), startAzure(), startOssStandIn(cluster.store)]);
    servers.push(gcs, azure, oss);
    const url = `${cluster.store.webdavOrigin}/generic`;
    locations = { gcs: { bucket: GCS_BUCKET }, azure: azure.azure, oss: oss.oss, artifactory: { url } };
    const format = "generic/{{workflow.name}}/{{pod.name}}";
    const repositories = {
      gcs: { ...locations.gcs, keyFormat: format },
      azure: { ...locations.azure, blobNameFormat: format },
      oss: { ...locations.oss, keyFormat: format },
      artifactory: { repoURL: url },
    };
    const data = Object.fromEntries(STORES.map((store) => [store, JSON.stringify({ [store]: repositories[store] })]));
    const stringData = { ...OSS_KEYS, key: azure.accountKey };
    supplied = [
      { apiVersion: "v1", kind: "Secret", metadata: { name: "credentials" }, stringData },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "artifact-repositories" }, data },
    ];
    for (const object of supplied) await api.create(cluster.path(`${object.kind.toLowerCase()}s`), object);
    env = { STORAGE_EMULATOR_HOST: gcs.origin };
    vi.stubEnv("STORAGE_EMULATOR_HOST", gcs.origin);
    const executor = { env: [{ name: "STORAGE_EMULATOR_HOST", value: gcs.origin }] };
    cluster.controller.start({ config: { image: await ownImage(), executor } });
  });
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  async function filesOf(store: string, name: string) {
    const context = { secret: (_: string, key: string) => supplied[0].stringData[key] };
    const keys = await listKeys(withKey({ [store]: locations[store] }, `generic/${name}`), context);
    return keys.map((key) => basename(key)).sort();
  }

  async function expectStored(run, store: string) {
    const { name } = run.metadata;
    expect(
      run.status.phase,
      nodesOf(run)
        .map(({ message }) => message)
        .join(),
    ).toBe("Succeeded");
    expect(JSON.parse(nodeNamed(run, "list").outputs.result)).toEqual([
      `generic/${name}/folder/a`,
      `generic/${name}/folder/deep/b`,
    ]);
    expect(await filesOf(store, name)).toEqual(["a", "b", "main.log", "packed.tgz"]);
  }

  test.for(STORES)("in %s serves a run on a cluster, and is left empty", async (store) => {
    const name = `pods-${store}`;
    const run = await cluster.run(workflowFor(store, name));
    await expectStored(run, store);
    await cluster.kubectl(["delete", "pods", "-l", `workflows.argoproj.io/workflow=${name}`]);
    expect((await cluster.cli(["logs", name, "make"], { env })).stdout).toContain("made it");
    await cluster.kubectl(["delete", "workflow", name, "--wait=false"]);
    await waitFor("the run to go", async () => !(await cluster.find(name)), { timeoutMs: 150_000 });
    expect(await filesOf(store, name)).toEqual([]);
  });

  test.for(STORES)("in %s serves a local run, and is left empty", async (store) => {
    const name = `local-${store}`;
    const files = [workflowFor(store, name), ...supplied].map((each) => temporaryFile(each));
    const { stdout, stderr, home } = await runCli(["run", ...files, "-o", "json", "--runtime", "sandbox"], { env });
    expect(stdout, stderr).not.toBe("");
    await expectStored(JSON.parse(stdout), store);
    const deletion = await runCli(["delete", name, "-f", files[1]], { env, home });
    expect(await filesOf(store, name), deletion.stderr).toEqual([]);
  });
});
