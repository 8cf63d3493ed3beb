import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { Fixer } from "../../src/backends/kubernetes/audit/fix/fixer.ts";
import { planFixes } from "../../src/backends/kubernetes/audit/fix/plan.ts";
import { RULES } from "../../src/model/audit.ts";
import { DELETED, FakeCluster, FORBIDDEN, object, pod, run, under, using } from "./fake-cluster.ts";

const PROTECTION = "kubernetes.io/pvc-protection";
const folder = mkdtempSync(join(tmpdir(), "wakeless-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

const ended = run("ended", "Succeeded", { spec: { volumeClaimTemplates: [{ metadata: { name: "work" } }] } });
const stray = pod("stray", "Running", under(ended));
const claim = object("PersistentVolumeClaim", "ended-work", under(ended, { finalizers: [PROTECTION] }));

/** `meanwhile` happens between the plan and its first step. */
async function fix(cluster, { named = Object.keys(RULES), max = 50, meanwhile = () => {}, ...options } = {}) {
  const plan = planFixes((await cluster.audit()).findings, named, max);
  meanwhile();
  const { client, clock } = cluster;
  const fixer = new Fixer({ client, clock, minAgeMs: 600_000, backupFolder: folder, onOutcome() {}, ...options });
  const outcomes = await fixer.carryOut(plan);
  return {
    outcomes,
    results: outcomes.map(({ name, result }) => `${name} ${result}`),
    left: plan.left.map(({ finding, because }) => `${finding.name} ${because}`),
  };
}

describe("a fix writes nothing if, since the plan,", () => {
  it.each([
    ["the run was retried", [stray], (cluster) => (cluster.named("ended").status = { phase: "Running" }), "skipped"],
    [
      "the run was retried and ended again",
      [stray],
      (cluster) => (cluster.named("ended").status.finishedAt = new Date(cluster.clock.now())),
      "skipped",
    ],
    [
      "the run was orphaning its pod",
      [stray],
      (cluster) => (cluster.named("stray").metadata.ownerReferences = []),
      "skipped",
    ],
    ["another pod took the name", [stray], (cluster) => (cluster.named("stray").metadata.uid = "new"), "skipped"],
    [
      "the pod finished, and is retained",
      [stray],
      (cluster) => (cluster.named("stray").status.phase = "Failed"),
      "skipped",
    ],
    [
      "a pod began to use the claim",
      [claim],
      (cluster) => cluster.objects.push(pod("user", "Pending", {}, using("ended-work"))),
      "skipped",
    ],
    [
      "the run became unreadable",
      [stray],
      (cluster) => (cluster.intercept = (request) => (request.includes("/workflows") ? FORBIDDEN : undefined)),
      "failed",
    ],
    [
      "pods became unreadable",
      [claim],
      (cluster) => (cluster.intercept = (request) => (request.includes("/pods") ? FORBIDDEN : undefined)),
      "failed",
    ],
  ])("%s", async (_, objects, change, result) => {
    const cluster = new FakeCluster(ended, ...objects);
    expect((await fix(cluster, { meanwhile: () => change(cluster) })).outcomes).toMatchObject([{ result }]);
    expect(cluster.writes()).toEqual([]);
  });
});

describe("a fix", () => {
  it("saves the object before it writes, and writes nothing if it cannot", async () => {
    const cluster = new FakeCluster(ended, stray);
    writeFileSync(join(folder, "file"), "");
    expect((await fix(cluster, { backupFolder: join(folder, "file") })).results).toEqual(["stray failed"]);
    expect(cluster.writes()).toEqual([]);

    const backupFolder = join(folder, "new");
    let saved;
    cluster.intercept = (request) => {
      if (request.startsWith("DELETE")) saved = existsSync(backupFolder) && readdirSync(backupFolder);
    };
    expect((await fix(cluster, { backupFolder })).results).toEqual(["stray fixed"]);
    expect(saved).toEqual(["ci_pod_stray_stray-uid.yaml"]);
    expect(cluster.writes()).toMatchObject([
      { body: { preconditions: { uid: "stray-uid" }, propagationPolicy: "Background" } },
    ]);
  });

  it("spares a namesake that appears between its check and its write", async () => {
    const cluster = new FakeCluster(ended, stray);
    cluster.intercept = (request) => {
      if (request.startsWith("DELETE")) cluster.named("stray").metadata.uid = "new";
    };
    expect((await fix(cluster)).results).toEqual(["stray skipped"]);
    expect(cluster.named("stray").metadata.deletionTimestamp).toBeUndefined();
  });

  it("removes the engine's finalizer alone, from a list that others are changing", async () => {
    const finalizers = ["example.com/a", "flyte/array", "example.com/b"];
    const cluster = new FakeCluster(pod("held", "Failed", { ...DELETED, finalizers }));
    const changes = [{ finalizers: finalizers.slice(1), resourceVersion: "2" }];
    cluster.intercept = (request) => {
      if (request.startsWith("PATCH")) Object.assign(cluster.named("held").metadata, changes.pop());
    };
    expect((await fix(cluster)).results).toEqual(["held fixed"]);
    expect(cluster.named("held").metadata.finalizers).toEqual(["example.com/b"]);
  });

  it("leaves another engine's finalizer on a pod that it deletes, unless that rule is named too", async () => {
    const cluster = new FakeCluster(
      ended,
      pod("stray", "Running", under(ended, { finalizers: ["workflows.argoproj.io/status"] })),
    );
    const { outcomes } = await fix(cluster, { named: ["live-pod"] });
    expect(outcomes).toMatchObject([
      { result: "pending", detail: "deleted, but held by workflows.argoproj.io/status" },
    ]);
  });

  it("leaves a claim that a healthy pod uses, or one that it failed to delete", async () => {
    const shared = new FakeCluster(ended, claim, pod("user", "Running", {}, using("ended-work")));
    expect(await fix(shared)).toMatchObject({ results: [], left: ["ended-work manual"] });

    const refusing = new FakeCluster(ended, claim, pod("stray", "Running", under(ended), using("ended-work")));
    refusing.intercept = (request) => (/^DELETE.*pods/.test(request) ? FORBIDDEN : undefined);
    expect((await fix(refusing)).results).toEqual(["stray failed", "ended-work skipped"]);
  });

  it("frees the finished pods of a deleted run along with it", async () => {
    const deleted = run("deleted", "Running", { ...DELETED, finalizers: ["wakeless.dev/cleanup"] });
    const cluster = new FakeCluster(
      deleted,
      pod("done", "Succeeded", under(deleted, { finalizers: ["wakeless.dev/result"] })),
    );
    expect((await fix(cluster, { named: [] })).results).toEqual(["done fixed", "deleted fixed"]);
    expect(cluster.objects).toMatchObject([{ metadata: { name: "done", finalizers: [] } }]);
  });

  it("stops at its limit, and passes over advice and rules that were not named", async () => {
    const advised = run("advised", "Running", { finalizers: ["old-name"] });
    const strays = ["a", "b", "c"].map((name) => pod(name, "Running", under(ended)));
    const cluster = new FakeCluster(
      ended,
      advised,
      claim,
      ...strays,
      pod("loose", "Running", under(run("gone", "Failed"))),
    );
    expect(await fix(cluster, { named: ["unqualified-finalizer"], max: 2 })).toMatchObject({
      results: ["a fixed", "b fixed"],
      left: ["c max", "loose unnamed", "ended-work unnamed"],
    });
    expect(cluster.writes()).toHaveLength(2);
  });
});
