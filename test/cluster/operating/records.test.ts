// What the commands that operate a cluster do about records.
import { expect, test } from "vitest";
import { homeRules, RECORD_RULE, servingRules } from "../../../src/backends/kubernetes/install/rights.ts";
import { runCli, temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { userWithRole } from "../../support/cluster/users.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, type Scene } from "../cleanup/support/scene.ts";

const KINDS = ["runrecords", "runrecordpages"];

/** A run with a head and a page, as a controller that has since died would have left them. */
async function plantRecord(scene: Scene, name: string) {
  const run = await api.create(scene.path("workflows"), workflow([shell("main", "true")], {}, { name }));
  const { uid } = run.metadata;
  const metadata = {
    name: uid,
    labels: { "workflows.argoproj.io/workflow": name, "wakeless.dev/run-uid": uid },
    ownerReferences: [{ apiVersion: run.apiVersion, kind: run.kind, name, uid }],
    finalizers: ["wakeless.dev/record"],
  };
  const apiVersion = "wakeless.dev/v1alpha1";
  await api.create(scene.path("runrecords"), { apiVersion, kind: "RunRecord", metadata, format: 2 });
  await api.create(scene.path("runrecordpages"), { apiVersion, kind: "RunRecordPage", metadata, data: "" });
}

/** Leaves the records of three runs, of which only `kept` is still there. */
async function strandRecords(scene: Scene) {
  for (const name of ["kept", "deleted", "orphaned"]) await plantRecord(scene, name);
  await api.delete(scene.path("workflows", "deleted"));
  await api.delete(scene.path("workflows", "orphaned"), { propagationPolicy: "Orphan" });
  const isStuck = async () =>
    !(await scene.find("orphaned")) &&
    (await recordsIn(scene)).filter(({ deletionTimestamp }) => deletionTimestamp).length === 2;
  await waitFor("Kubernetes to collect what it can", isStuck, PATIENCE);
}

async function recordsIn(scene: Scene) {
  return (await Promise.all(KINDS.map((kind) => api.list(scene.path(kind))))).flat().map(({ metadata }) => metadata);
}

const ofKept = { labels: { "workflows.argoproj.io/workflow": "kept" } };

test.concurrent("`uninstall` frees every record, and deletes those whose run is gone", async (context) => {
  const scene = await ownScene(context, { startController: false });
  await strandRecords(scene);
  expect(await scene.kubectl(["get", "runrecords"])).toMatch(/^NAME +WORKFLOW +AGE\n[^]* kept /);

  const { exitCode, stderr } = await scene.cli(["uninstall", "--yes"]);
  expect(exitCode, stderr).toBe(0);
  const left = await recordsIn(scene);
  expect(left).toMatchObject([ofKept, ofKept]);
  expect(left.flatMap(({ finalizers = [] }) => finalizers)).toEqual([]);
});

test.concurrent("`audit --fix` removes the records whose run is gone, and no other", async (context) => {
  const scene = await ownScene(context, { startController: false });
  await strandRecords(scene);

  const fix = ["--fix", "--yes", "--rule=stuck-finalizer,ownerless-record", "--backup-dir", temporaryFolder()];
  const { exitCode, stderr } = await scene.cli(["audit", "--min-age=0s", ...fix]);
  expect(exitCode, stderr).toBe(0);
  const untouched = { ...ofKept, finalizers: ["wakeless.dev/record"] };
  expect(await recordsIn(scene)).toMatchObject([untouched, untouched]);
});

test.concurrent.for([
  ["no right", [], "get, list, watch, create, update, patch, delete runrecords.wakeless.dev, nor"],
  ["only the right to read", ["get", "list", "watch"], "may not create, update, patch, delete runrecords.wakeless.dev"],
])(
  "a controller with %s to records says so, and takes neither the lease nor a run",
  async ([, verbs, text], context) => {
    const scene = await ownScene(context, { startController: false });
    const others = servingRules({ korifi: false, usePullSecrets: false }).filter((rule) => rule !== RECORD_RULE);
    const rules = [...others, ...homeRules("wakeless", {}), ...(verbs.length > 0 ? [{ ...RECORD_RULE, verbs }] : [])];
    const kubeconfig = await userWithRole(scene, "earlier", rules);
    const run = await api.create(scene.path("workflows"), workflow([shell("main", "true")]));

    const { exitCode, stderr } = await runCli(["controller", "-n", scene.namespace, "--kubeconfig", kubeconfig]);
    expect({ exitCode, stderr }).toEqual({ exitCode: 3, stderr: expect.stringContaining(text) });
    expect(stderr).toContain("`wakeless install`");
    expect(await api.list(scene.path("leases"))).toEqual([]);
    expect(await scene.find(run.metadata.name)).toEqual(run);
  },
);

test.concurrent("the role for readers reads runs and records, and writes neither", async (context) => {
  const scene = await ownScene(context, { startController: false });
  expect(await scene.cli(["install", "--image", "127.0.0.1:5000/missing"])).toMatchObject({ exitCode: 0 });
  await userWithRole(scene, "wakeless:reader");
  const rights = await scene.kubectl(["auth", "can-i", "--list", "--as=wakeless:reader"]);
  expect(
    rights
      .split("\n")
      .filter((line) => /argoproj|wakeless/.test(line))
      .sort(),
  ).toEqual(
    ["runrecordpages", "runrecords", "workflows"].map((kind) =>
      expect.stringMatching(`^${kind}\\..* \\[get list watch]`),
    ),
  );
});
