import { describe, expect, it } from "vitest";
import { failure } from "../kubernetes/scripted-api.ts";
import { DELETED, FakeCluster, FORBIDDEN, minutesAgo, object, pod, run, under, using } from "./fake-cluster.ts";

const ended = run("ended", "Failed");
const active = run("active", "Running");
const stray = pod("stray", "Running", under(ended));
const TEMPLATES = { volumeClaimTemplates: [{ metadata: { name: "work" } }] };
const claim = (name, metadata) =>
  object("PersistentVolumeClaim", name, metadata, { status: { capacity: { storage: "2Gi" } } });
const execution = (phase, metadata = {}) => object("FlyteWorkflow", "exec", metadata, { status: { phase } });
const held = (finalizer, metadata = {}) => pod("held", "Failed", { ...metadata, ...DELETED, finalizers: [finalizer] });
const job = (type, status = "True", metadata = {}) =>
  object("Job", "job", metadata, { status: { conditions: [{ type, status, lastTransitionTime: minutesAgo(60) }] } });
const withStep = (owner, metadata = {}) => [owner, pod("step", "Running", under(owner, metadata))];

describe("a healthy object is not reported", () => {
  const stopping = {
    deletionTimestamp: minutesAgo(-60),
    deletionGracePeriodSeconds: 7200,
    finalizers: ["wakeless.dev/result"],
  };
  const reference = under(ended).ownerReferences[0];
  const other = { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "web" };

  it.each([
    ["a run that was retried", withStep(run("r", "", { status: { finishedAt: minutesAgo(60) } }))],
    [
      "a run that is stopping its daemons",
      withStep(
        run("r", "Failed", { labels: { "workflows.argoproj.io/completed": "false" }, status: { finishedAt: null } }),
      ),
    ],
    ["a run that has just ended", withStep(run("r", "Failed", { status: { finishedAt: minutesAgo(9) } }))],
    ["a run with a status of another shape", withStep(object("Workflow", "r", {}, { status: "done" }))],
    ["a young pod of an old run", withStep(ended, { creationTimestamp: minutesAgo(9) })],
    ["a young pod whose run is gone", [pod("p", "Running", under(ended, { creationTimestamp: minutesAgo(9) }))]],
    ["a pod within a long grace period", withStep(ended, stopping)],
    [
      "a deleted run, claim and namespace that wait for such a pod",
      [
        run("r", "Running", { ...DELETED, finalizers: ["wakeless.dev/cleanup"] }),
        claim("work", { ...DELETED, finalizers: ["kubernetes.io/pvc-protection"] }),
        object("Namespace", "ci", DELETED),
        pod("p", "Running", under(run("r", "Running"), stopping), using("work")),
      ],
    ],
    ["a pod with a second owner", withStep(ended, { ownerReferences: [reference, other] })],
    ["a Deployment's pod with a run's labels", withStep(ended, { ownerReferences: [other] })],
    [
      "a Workflow of another group",
      withStep(ended, { ownerReferences: [{ ...reference, apiVersion: "example.com/v1" }] }),
    ],
    ...[0, 1, 2, 4, 7].map((phase) => [`Flyte's phase ${phase}`, withStep(execution(phase))]),
    ["a Job that is stopping its pods", withStep(job("FailureTarget"))],
    ["a Job that has not failed", withStep(job("Failed", "False"))],
    ["a Job that an ended run made", [ended, ...withStep(job("Suspended", "False", under(ended)))]],
    [
      "a legacy finalizer on a pod that nobody deleted",
      [execution(3), pod("p", "Succeeded", under(execution(3), { finalizers: ["flyte/flytek8s"] }))],
    ],
    [
      "a deletion that has just begun",
      [pod("p", "Failed", { deletionTimestamp: minutesAgo(9), finalizers: ["flyte/array"] })],
    ],
    [
      "a claim that the stored template keeps",
      [
        run("r", "Failed", {
          spec: { volumeClaimGC: { strategy: "OnWorkflowCompletion" } },
          status: { storedWorkflowTemplateSpec: TEMPLATES },
        }),
        claim("r-work", under(run("r", "Failed"))),
      ],
    ],
    [
      "a claim of an earlier run of that name",
      [run("r", "Succeeded", { spec: TEMPLATES, uid: "new" }), claim("r-work", under(run("r", "Failed")))],
    ],
    ["a namespace that waits for someone else", [object("Namespace", "ci", DELETED), held("example.com/x")]],
  ])("%s", async (_, objects) => {
    expect(await new FakeCluster(...objects).audit()).toMatchObject({ found: [], unscanned: [] });
  });

  it.each([
    ["created", []],
    ["retried", [ended]],
  ])("a run that is %s after the runs were listed", async (_, before) => {
    const cluster = new FakeCluster(...before);
    cluster.intercept = (request) => {
      if (request.includes("/pods")) cluster.objects = [run("ended", "Running"), stray];
    };
    expect(await cluster.audit()).toMatchObject({ found: [], scanned: { Pod: 1 } });
  });
});

describe("a leak is reported", () => {
  const legacyLabels = { labels: { "job-name": "job", "controller-uid": "earlier" } };
  const lowerCase = under({ ...execution(6), kind: "flyteworkflow" });
  const task = object("TaskWorkload", "task", {}, { status: { conditions: [{ type: "Failed", status: "True" }] } });
  const manual = undefined;
  const freely = { needsNaming: false };
  const named = { needsNaming: true };

  it.each([
    ["Flyte's kind in lower case", [execution(6), pod("p", "Pending", lowerCase)], "live-pod", freely],
    ["a failed Job's pod", withStep(job("Failed")), "live-pod", freely],
    ["a task's pod", withStep(task), "live-pod", freely],
    [
      "a task whose Job would replace the pod",
      [task, ...withStep(job("Suspended", "False", under(task)))],
      "live-pod",
      manual,
    ],
    ["what a resource template may have made", withStep(ended, { labels: {} }), "live-pod", named],
    ["a pod on a silent node", withStep(ended, DELETED), "live-pod", manual],
    ["an active namesake with another UID", [run("ended", "Running", { uid: "new" }), stray], "ownerless-pod", named],
    ["a pod cut loose from its run", withStep(ended, { ownerReferences: [] }), "ownerless-pod", named],
    ["a running orphan", [pod("p", "Running", legacyLabels)], "orphaned-pod", named],
    ["a finished orphan", [pod("p", "Failed", legacyLabels)], "orphaned-pod", freely],
    ["our own finalizer", [held("wakeless.dev/result", under(ended))], "stuck-finalizer", freely],
    ...[
      "flyte/flytek8s",
      "flyte.org/finalizer-array",
      "flyte.lyft.com/finalizer-array",
      "workflows.argoproj.io/status",
      "batch.kubernetes.io/job-tracking",
    ].map((name) => [name, [held(name)], "stuck-finalizer", named]),
    [
      "a plugin's object",
      [object("SparkApplication", "s", under(execution(3), { ...DELETED, finalizers: ["flyte.org/finalizer-k8s"] }))],
      "stuck-finalizer",
      named,
    ],
    [
      "our artifact finalizer",
      [run("r", "Failed", { ...DELETED, finalizers: ["wakeless.dev/cleanup", "wakeless.dev/artifacts"] })],
      "stuck-finalizer",
      manual,
    ],
    ["an operator's pod", [held("flyte/flytek8s", under(object("SparkApplication", "s")))], "stuck-finalizer", manual],
    ["an active run's pod", [active, held("wakeless.dev/result", under(active))], "awaited-finalizer", manual],
    [
      "an active execution's pod with no reference",
      [execution(1), held("flyte/flytek8s", { labels: { "execution-id": "exec" } })],
      "awaited-finalizer",
      manual,
    ],
    [
      "an active execution's Job",
      [execution(1), job("Complete", "True", under(execution(1), { ...DELETED, finalizers: ["flyte/flytek8s"] }))],
      "awaited-finalizer",
      manual,
    ],
    [
      "an active run's claim",
      [active, claim("c", under(active, { ...DELETED, finalizers: ["kubernetes.io/pvc-protection"] }))],
      "stuck-claim",
      manual,
    ],
    [
      "a claim that someone else holds",
      [claim("c", { ...DELETED, finalizers: ["example.com/snapshot"] })],
      "stuck-claim",
      manual,
    ],
  ])("%s", async (_, objects, rule, action) => {
    const { findings } = await new FakeCluster(...objects).audit();
    expect(findings).toMatchObject([{ rule, action }]);
  });

  it("on all that waits for a pod whose grace period is over", async () => {
    const deleted = run("r", "Running", { ...DELETED, finalizers: ["wakeless.dev/cleanup"] });
    const cluster = new FakeCluster(
      deleted,
      claim("work", { ...DELETED, finalizers: ["kubernetes.io/pvc-protection"] }),
      object("Namespace", "ci", DELETED),
      pod("p", "Running", under(deleted, DELETED), using("work")),
    );
    expect((await cluster.audit()).found).toEqual(["stuck-claim work", "stuck-finalizer r", "stuck-namespace ci"]);
  });

  it("on Korifi's objects, whose finalizers are neither qualified nor ours to remove", async () => {
    const app = object("CFApp", "app", {
      ...DELETED,
      finalizers: ["cfApp.korifi.cloudfoundry.org", "foregroundDeletion"],
    });
    expect((await new FakeCluster(app).audit()).findings).toMatchObject([
      { rule: "stuck-finalizer", action: undefined },
      { rule: "unqualified-finalizer", evidence: expect.not.stringContaining("foregroundDeletion") },
    ]);
  });

  it("with its age, and what the scheduler set aside for it", async () => {
    const asking = (requests, more = {}) => ({ resources: { requests }, ...more });
    const spec = {
      initContainers: [asking({ cpu: "100m", memory: "1Gi" }, { restartPolicy: "Always" }), asking({ cpu: "2" })],
      containers: [asking({ cpu: "500m", memory: "1Gi", "nvidia.com/gpu": "2", "aliyun.com/gpu-mem": "16" })],
      overhead: { cpu: "10m" },
    };
    const cluster = new FakeCluster(
      ended,
      pod("big", "Running", under(ended), spec),
      pod("done", "Failed", under(ended), spec),
    );
    const { findings, total, retained } = await cluster.audit();
    const holds = { cpuMillicores: 2110, memoryBytes: 2 * 2 ** 30, gpus: 2, storageBytes: 0 };
    expect(findings).toMatchObject([{ name: "big", ageSeconds: 3600, holds }]);
    expect(total).toEqual({ leaks: 1, advice: 0, holds });
    expect(retained).toMatchObject([{ count: 1, reason: "no podGC strategy is set", holds: { gpus: 0 } }]);
    expect(cluster.writes()).toEqual([]);
  });

  it("for one instance, or one rule, alone", async () => {
    const blue = run("blue", "Succeeded", {
      spec: TEMPLATES,
      labels: { "workflows.argoproj.io/controller-instanceid": "blue" },
    });
    const cluster = new FakeCluster(ended, stray, blue, claim("blue-work", under(blue)));
    expect((await cluster.audit({ instanceId: "blue" })).found).toEqual(["uncollected-claim blue-work"]);
    expect((await cluster.audit({ rules: ["live-pod"] })).found).toEqual(["live-pod stray"]);
  });
});

describe("what cannot be read", () => {
  it.each([
    ["is forbidden", FORBIDDEN],
    ["fails", failure(500, "InternalError")],
    ["gets a proxy's 404", { code: 404 }],
    ["is no longer served", failure(404, "NotFound", "the server could not find the requested resource")],
  ])("an owner whose read %s is not taken for gone", async (_, answer) => {
    const cluster = new FakeCluster(stray);
    cluster.intercept = (request) => (request.includes("/workflows") ? answer : undefined);
    expect(await cluster.audit()).toMatchObject({ found: [], unscanned: [{ kind: "Workflow" }] });
  });

  it("an owner is gone with its definition, but not while that is merely unserved or hidden", async () => {
    const cluster = new FakeCluster(stray);
    cluster.served = [];
    expect(await cluster.audit()).toMatchObject({ found: ["ownerless-pod stray"], unscanned: [] });
    cluster.objects.push(object("CustomResourceDefinition", "workflows.argoproj.io"));
    expect(await cluster.audit()).toMatchObject({
      found: [],
      unscanned: [{ reason: expect.stringContaining("not served") }],
    });
    cluster.intercept = (request) => (request.includes("customresourcedefinitions") ? FORBIDDEN : undefined);
    expect(await cluster.audit()).toMatchObject({ found: [], unscanned: [{ kind: "Workflow" }] });
  });

  const pinned = claim("pinned", { ...DELETED, finalizers: ["kubernetes.io/pvc-protection"] });
  const crowd = Array.from({ length: 600 }, (_, index) => pod(`p${index}`, "Running"));
  const crowded = () => new FakeCluster(ended, pinned, stray, ...crowd, pod("user", "Running", {}, using("pinned")));

  it("a failed page keeps what was found, and proves no claim unused", async () => {
    const cluster = crowded();
    cluster.intercept = (request) => (request.includes("continue=500") ? failure(500, "InternalError") : undefined);
    const { findings, unscanned } = await cluster.audit();
    expect(findings).toMatchObject([{ name: "stray" }, { name: "pinned", action: undefined }]);
    expect(unscanned).toMatchObject([{ kind: "Pod" }]);
  });

  it("an expired list is read again, and nothing is counted twice", async () => {
    const cluster = crowded();
    const answers = [failure(410, "Expired")];
    cluster.intercept = (request) => (request.includes("continue=500") ? answers.pop() : undefined);
    const { findings, scanned, unscanned } = await cluster.audit();
    expect(findings).toMatchObject([{ name: "stray" }, { name: "pinned", pods: ["user"] }]);
    expect([scanned.Pod, unscanned, answers]).toEqual([602, [], []]);
  });

  it("a malformed object is named as a gap, and the rest are judged", async () => {
    const cluster = new FakeCluster(ended, pod("odd", "Running", {}, { volumes: 3 }), stray);
    const unscanned = [{ kind: "Pod", reason: expect.stringContaining("spec.volumes") }];
    expect(await cluster.audit()).toMatchObject({ found: ["live-pod stray"], unscanned });
  });
});

it("names what is too young to judge, and reports only what matches a text", async () => {
  const young = pod("young", "Running", under(ended, { creationTimestamp: minutesAgo(1) }));
  const cluster = new FakeCluster(ended, stray, young);
  expect(await cluster.audit()).toMatchObject({ found: ["live-pod stray"], tooYoung: [{ name: "young" }] });
  expect(await cluster.audit({ match: "CI/you" })).toMatchObject({ found: [], tooYoung: [{ name: "young" }] });
  expect(await cluster.audit({ match: "stray" })).toMatchObject({ found: ["live-pod stray"], tooYoung: [] });
});
