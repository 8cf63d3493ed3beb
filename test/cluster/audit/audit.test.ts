import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, it } from "vitest";
import { parse } from "yaml";
import { startProcess } from "../../../tools/testcluster/process.ts";
import { runCli, temporaryFile, temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { kubectl, skipUnlessTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { TestNamespace } from "../../support/cluster/fixture.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { LEAKS, LOOK_ALIKES } from "./leaks.ts";
import { defineFlyte, ownedBy, Plot } from "./planting.ts";

const AT_ONCE = ["--min-age", "0"];
const LEAK_RULES = "live-pod,ownerless-pod,orphaned-pod,uncollected-claim,stuck-claim,stuck-finalizer,stuck-namespace";
const FIX_ALL = [...AT_ONCE, "--fix", "--yes", "--rule", LEAK_RULES];

const places: { close(): Promise<void> }[] = [];
let undefineFlyte;

beforeAll(async () => {
  const plot = await opened(new Plot());
  const installing = runCli(["install", "--korifi", "-n", plot.namespace, "--kubeconfig", testKubeconfig()]);
  undefineFlyte = await defineFlyte();
  const { exitCode, stderr } = await installing;
  expect(exitCode, stderr).toBe(0);
});
afterAll(async () => {
  await Promise.all(places.map((place) => place.close()));
  await undefineFlyte?.();
});

function opened(place) {
  places.push(place);
  return place.open();
}

function cli({ namespace }, flags, kubeconfig = testKubeconfig()) {
  return runCli(["audit", "-n", namespace, "--kubeconfig", kubeconfig, ...flags]);
}

async function audit(place, flags, kubeconfig?) {
  const { stdout, ...result } = await cli(place, [...flags, "-o", "json"], kubeconfig);
  expect(stdout, result.stderr).not.toBe("");
  const report = JSON.parse(stdout);
  return { ...result, report, found: report.findings.map(({ rule, kind, name }) => `${rule} ${kind}/${name}`).sort() };
}

/** Through a terminal, since the question is asked nowhere else. */
async function fixAnswering(answer, { namespace }) {
  const command = `"$NODE" "$WAKELESS" audit -n ${namespace} --min-age 0 --fix`;
  const env = {
    ...process.env,
    NODE: process.execPath,
    WAKELESS: inject("wakeless"),
    WAKELESS_HOME: temporaryFolder(),
    WAKELESS_CONTEXT: undefined,
    KUBECONFIG: testKubeconfig(),
  };
  return startProcess("script", ["-qec", command, "/dev/null"], { env, input: `${answer}\n` }).exit;
}

async function kubeconfigOf(user) {
  const kubeconfig = parse(await kubectl(["config", "view", "--raw", "--minify", "--flatten"]));
  kubeconfig.users[0].user.as = user;
  return temporaryFile(kubeconfig, "kubeconfig");
}

/** All that a fix could change of each object. */
async function marksOf(plot: Plot) {
  const marks = (await plot.contents()).map(({ kind, metadata: { name, uid, deletionTimestamp, finalizers } }) => [
    `${kind}/${name}`,
    { uid, deletionTimestamp, finalizers },
  ]);
  return Object.fromEntries(marks);
}

describe.concurrent("audit", () => {
  it("finds each planted leak and no look-alike, and fixes the leaks alone", async ({ skip }) => {
    skipUnlessTestCluster({ skip }, "stand-in images");
    const plot = await opened(new Plot());
    const plant = async (table): Promise<string[]> =>
      (await Promise.all(Object.values(table).map(async (each) => (await each(plot)) ?? []))).flat();
    const [leaks, advice] = await Promise.all([
      plant(LEAKS),
      plant(LOOK_ALIKES),
      plot.allow("pods-only", ["pods", "persistentvolumeclaims", "namespaces"]),
    ]);
    const before = await marksOf(plot);

    const [first, text, patient, limited, selected, misspelt, everywhere] = await Promise.all([
      audit(plot, AT_ONCE),
      cli(plot, AT_ONCE),
      audit(plot, []),
      kubeconfigOf("pods-only").then((kubeconfig) => audit(plot, AT_ONCE, kubeconfig)),
      audit(plot, [...AT_ONCE, "-l", "workflows.argoproj.io/workflow=argo-ended"]),
      cli(plot, ["-l", "a in b"]),
      runCli(["audit", "-A", ...AT_ONCE, "-o", "json", "--kubeconfig", testKubeconfig()]),
    ]);
    expect(first.found).toEqual([...leaks, ...advice].sort());
    expect(first.exitCode).toBe(1);
    expect(first.report.findings.find(({ name }) => name === "pinned").pods).toEqual(["pin"]);
    expect(text.stdout).toContain("It is Running, and its Workflow argo-ended has ended (Succeeded).");
    expect(text.stdout).toContain("1 claim, holding 1 GiB storage: volumeClaimGC is OnWorkflowSuccess by default");
    expect(text.stdout).toContain("1 finished pod: no podGC strategy is set");
    expect(text.stdout).toMatch(
      /Total: 13 leaks, holding 0.005 CPU, 16 MiB memory, 3 GiB storage; 3 pieces of advice.\n$/,
    );
    expect(patient).toMatchObject({ exitCode: 0, found: ["unqualified-finalizer FlyteWorkflow/flyte-active"] });
    expect(selected.found).toEqual([
      "live-pod Pod/argo-running",
      "uncollected-claim PersistentVolumeClaim/argo-ended-work",
    ]);
    expect(misspelt).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--selector: ") });
    const here = JSON.parse(everywhere.stdout).findings.filter(({ namespace }) => namespace === plot.namespace);
    expect(here).toHaveLength(first.found.length);
    expect(limited.exitCode).toBe(3);
    expect(limited.report.unscanned).toContainEqual({ kind: "Workflow", reason: expect.stringContaining("forbidden") });
    expect(limited.report.findings.filter(({ action }) => action).map(({ name }) => name)).toEqual(["pinned"]);
    expect(await marksOf(plot)).toEqual(before);

    const fixed = await audit(plot, FIX_ALL);
    expect(
      fixed.report.fixes.map(({ result }) => result),
      fixed.stderr,
    ).toEqual(leaks.map(() => "fixed"));
    const second = await audit(plot, AT_ONCE);
    expect(second).toMatchObject({ exitCode: 0, found: advice.sort() });
    for (const leak of leaks) delete before[leak.split(" ")[1]];
    expect(await marksOf(plot)).toEqual(before);

    const [stamp] = readdirSync(join(fixed.home, "audit"));
    expect(readdirSync(join(fixed.home, "audit", stamp))).toHaveLength(leaks.length);
    for (const { kind, name, uid, savedTo } of fixed.report.fixes) {
      expect(parse(readFileSync(savedTo, "utf8"))).toMatchObject({ kind, metadata: { name, uid } });
      expect(statSync(savedTo).mode & 0o777).toBe(0o600);
    }
  });

  it("asks first, and without a rule's name leaves claims and other engines' finalizers", async ({ skip }) => {
    skipUnlessTestCluster({ skip }, "stand-in images");
    const plot = await opened(new Plot());
    const run = ownedBy(
      await plot.workflow("run", "Succeeded", { spec: { volumeClaimTemplates: [{ metadata: { name: "work" } }] } }),
    );
    await plot.claim("run-work", run);
    await plot.delete(await plot.execution("held", 6, { finalizers: ["flyte.org/finalizer"] }));
    await plot.pod("stray", "Pulling", run);
    const before = await marksOf(plot);

    const [unasked, refused] = await Promise.all([cli(plot, [...AT_ONCE, "--fix"]), fixAnswering("n", plot)]);
    expect(unasked).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("give --rule and --yes") });
    expect(refused).toMatchObject({ exitCode: 2, stdout: expect.stringContaining("Change 1 object?") });
    expect(await marksOf(plot)).toEqual(before);

    const agreed = await fixAnswering("y", plot);
    expect(agreed.stdout).toContain("Leaving 1 leak: fixed only with --rule uncollected-claim.");
    expect(agreed.exitCode).toBe(1);
    delete before["Pod/stray"];
    expect(await marksOf(plot)).toEqual(before);
  });

  it("frees a namespace through its objects, and leaves an artifact finalizer", async () => {
    const plot = await opened(new Plot());
    const path = `/api/v1/namespaces/${plot.namespace}`;
    await plot.execution("held", 1, { finalizers: ["flyte.org/finalizer"] });
    await plot.workflow("collecting", "Succeeded", { metadata: { finalizers: ["workflows.argoproj.io/artifact-gc"] } });
    await api.delete(path);
    await waitFor("the namespace to be stuck", async () =>
      JSON.stringify((await api.get(path)).status).includes("flyte.org"),
    );

    const fixed = await audit(plot, FIX_ALL);
    expect(fixed.found).toEqual([
      "stuck-finalizer FlyteWorkflow/held",
      "stuck-finalizer Workflow/collecting",
      `stuck-namespace Namespace/${plot.namespace}`,
    ]);
    expect(fixed).toMatchObject({ exitCode: 1, report: { fixes: [{ name: "held", result: "fixed" }] } });
    expect(await api.get(path)).toMatchObject({ spec: { finalizers: ["kubernetes"] } });

    await api.patch(plot.path("Workflow", "collecting"), { metadata: { finalizers: null } });
    await waitFor("the namespace to go", async () => !(await api.find(path)), { timeoutMs: 150_000 });
    expect(await audit(plot, AT_ONCE)).toMatchObject({
      exitCode: 0,
      found: [],
      stderr: expect.stringContaining("there is no namespace"),
    });
  });

  it("clears what a dead Wakeless controller held, and not what it retained or is to resume", async () => {
    const cluster = await opened(new TestNamespace());
    const running = async (script) => {
      const name = await cluster.create(workflow([shell("main", script)]));
      await waitFor(`${name} to run`, async () => (await cluster.childrenOf(name))[0]?.status.phase === "Running", {
        timeoutMs: 150_000,
        intervalMs: 400,
      });
      return name;
    };
    const forever = "trap 'exit 0' TERM; sleep 1000 & wait";
    const [ended, active, doomed] = await Promise.all([
      cluster.run(workflow([shell("main", "true")])),
      running(forever),
      running(forever),
    ]);
    await cluster.controller.kill();
    await api.delete(cluster.path("workflows", doomed));
    const whileLive = await audit(cluster, FIX_ALL);
    expect(whileLive).toMatchObject({
      exitCode: 1,
      found: [`stuck-finalizer Workflow/${doomed}`],
      report: { fixes: [] },
    });

    const [{ metadata }] = await cluster.childrenOf(doomed);
    await api.delete(cluster.path("pods", metadata.name));
    await waitFor("its pod to stop", async () => (await cluster.childrenOf(doomed))[0].status.phase !== "Running");
    const { uid } = (await cluster.find(doomed)).metadata;
    const fixed = await audit(cluster, FIX_ALL);
    expect(fixed.found).toEqual([
      `stuck-finalizer Pod/${metadata.name}`,
      `stuck-finalizer RunRecord/${uid}`,
      `stuck-finalizer Workflow/${doomed}`,
    ]);
    expect(fixed.exitCode, fixed.stderr).toBe(0);
    expect(fixed.report.retained).toMatchObject([{ kind: "Pod", count: 1 }]);
    const runs = await api.list(cluster.path("workflows"));
    expect(new Set(runs.map((run) => run.metadata.name))).toEqual(new Set([ended.metadata.name, active]));
    expect((await cluster.childrenOf(active))[0].metadata.finalizers).toEqual(["wakeless.dev/result"]);
  });
});
