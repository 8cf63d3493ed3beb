// Each Job runs twice, under `wakeless run` and under the cluster's own Job controller, and must end the same way.
import { beforeAll, expect, it } from "vitest";
import { runCli, runWorkflow, startCli, temporaryFile, temporaryFolder, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { onTestCluster } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { container, indexed, job, onExit, policy, succeedsWith } from "../support/jobs.ts";
import { nodesOf } from "../support/workflows.ts";

/** The first test waits while all the Jobs compete for the machine. */
const PATIENCE_MS = 300_000;
const cluster = useCluster({ startController: false });

const fromAnnotation = (name: string, key: string) => ({
  name,
  valueFrom: { fieldRef: { fieldPath: `metadata.annotations['batch.kubernetes.io/${key}']` } },
});
const env = [
  fromAnnotation("FAILURES", "job-index-failure-count"),
  fromAnnotation("IGNORED", "job-index-ignored-failure-count"),
];
const runs = (script: string) => ({ containers: [container("worker", script, { env })] });
/** `arms` are those of a shell `case` on "index,failures,ignored failures". Any other pod succeeds. */
const byAttempt = (arms: string) => runs(`case "$JOB_COMPLETION_INDEX,$FAILURES,$IGNORED" in ${arms} ;; esac`);
const HANG = "sleep 600";
/** Fails unless it finds what an earlier try has left in the pod's volume. */
const secondTime = (name: string) =>
  container(name, `[ -e /state/${name} ] || { touch /state/${name}; exit 1; }`, {
    volumeMounts: [{ name: "state", mountPath: "/state" }],
  });

/** The name, the spec, the pod, and the reason and number of pods that both must come to. */
const JOBS: [string, object, object, string, number][] = [
  ["completions", { completions: 3, parallelism: 2 }, runs("true"), "CompletionsReached", 3],
  ["work-queue", { parallelism: 2 }, runs("true"), "CompletionsReached", 2],
  ["backoff-limit", { backoffLimit: 1 }, runs("exit 1"), "BackoffLimitExceeded", 2],
  ["deadline", { activeDeadlineSeconds: 10 }, runs(HANG), "DeadlineExceeded", 1],
  [
    "fail-job",
    policy(onExit("Ignore", "In", [3]), onExit("FailJob", "NotIn", [1], "worker")),
    runs("exit 42"),
    "PodFailurePolicy",
    1,
  ],
  [
    "fail-job-in-init",
    policy(onExit("FailJob", "In", [9])),
    { ...runs("true"), initContainers: [container("setup", "exit 9")] },
    "PodFailurePolicy",
    1,
  ],
  [
    "other-container",
    { backoffLimit: 0, ...policy(onExit("FailJob", "In", [9], "main")) },
    { containers: [container("main"), container("side", "sleep 1; exit 9")] },
    "BackoffLimitExceeded",
    1,
  ],
  [
    "count-comes-first",
    { backoffLimit: 1, ...policy(onExit("Count", "In", [5]), onExit("FailJob", "NotIn", [1])) },
    runs("exit 5"),
    "BackoffLimitExceeded",
    2,
  ],
  [
    "ignore",
    { ...indexed(1), backoffLimitPerIndex: 0, ...policy(onExit("Ignore", "In", [75])) },
    byAttempt("0,0,) exit 75"),
    "CompletionsReached",
    2,
  ],
  [
    "fail-index",
    { ...indexed(2), backoffLimitPerIndex: 3, ...policy(onExit("FailIndex", "In", [42])) },
    byAttempt("1,*) exit 42"),
    "FailedIndexes",
    2,
  ],
  ["limit-per-index", { ...indexed(2), backoffLimitPerIndex: 1 }, byAttempt("0,*|1,0,) exit 1"), "FailedIndexes", 4],
  [
    "max-failed-indexes",
    { ...indexed(5, 2), backoffLimitPerIndex: 0, maxFailedIndexes: 1 },
    byAttempt(`0,*) ${HANG} ;; *) exit 1`),
    "MaxFailedIndexesExceeded",
    3,
  ],
  [
    "success-policy",
    { ...indexed(3), ...succeedsWith({ succeededIndexes: "0" }, { succeededIndexes: "0-2", succeededCount: 2 }) },
    byAttempt(`0,*) ${HANG}`),
    "SuccessPolicy",
    3,
  ],
  [
    "restarts",
    { backoffLimit: 3 },
    {
      restartPolicy: "OnFailure",
      volumes: [{ name: "state", emptyDir: {} }],
      initContainers: [secondTime("setup")],
      containers: [secondTime("worker")],
    },
    "CompletionsReached",
    1,
  ],
  ["restart-limit", { backoffLimit: 2 }, { ...runs("exit 1"), restartPolicy: "OnFailure" }, "BackoffLimitExceeded", 1],
];

interface JobStatus {
  conditions?: { type: string; reason: string; message: string }[];
  failedIndexes?: string;
}

function withoutPodName(message: string) {
  return message.replace(/ for pod \S+/, "");
}

async function underKubernetes(manifest: ReturnType<typeof job>) {
  const { name } = manifest.metadata;
  const jobs = `/apis/batch/v1/namespaces/${cluster.namespace}/jobs`;
  // The controller deletes the pods that it stops, and they are to be counted too.
  const template = { ...manifest.spec.template, metadata: { finalizers: ["example.com/counted"] } };
  await api.create(jobs, { ...manifest, spec: { ...manifest.spec, template } });
  const findEnd = async () => {
    const { conditions, failedIndexes } = (await api.get(`${jobs}/${name}`)).status as JobStatus;
    const end = conditions?.find(({ type }) => type === "Complete" || type === "Failed");
    return end && { ...end, failedIndexes };
  };
  const { type, reason, message, failedIndexes } = await waitFor(`Job ${name} to end`, findEnd, {
    timeoutMs: PATIENCE_MS,
    intervalMs: 1000,
  });
  const pods = await api.list(`${cluster.path("pods")}?labelSelector=job-name%3D${name}`);
  return {
    phase: type === "Complete" ? "Succeeded" : "Failed",
    message: withoutPodName(`${reason}: ${message}${failedIndexes ? ` (${failedIndexes})` : ""}`),
    attempts: pods.length,
  };
}

async function underWakeless(manifest: object) {
  const { run } = await runWorkflow(manifest, onTestCluster ? "container" : "sandbox");
  const attempts = nodesOf(run).filter(({ type }) => type === "Pod").length;
  return { phase: run.status.phase, message: withoutPodName(run.status.message), attempts };
}

const endings = new Map<string, Promise<unknown[]>>();

// All at once, since they mostly wait out back-offs.
beforeAll(() => {
  for (const [name, spec, pod] of JOBS) {
    const manifest = job(spec, { ...pod, terminationGracePeriodSeconds: 1 }, name);
    const both = Promise.all([underKubernetes(manifest), underWakeless(manifest)]);
    // The Job's own test reports it.
    both.catch(() => {});
    endings.set(name, both);
  }
});

it.each(JOBS)(
  "%s ends as it does under Kubernetes",
  { timeout: PATIENCE_MS },
  async (name, _spec, _pod, reason, attempts) => {
    const [real, ours] = await endings.get(name)!;
    expect(ours).toEqual(real);
    expect(real).toMatchObject({ message: expect.stringMatching(`^${reason}: `), attempts });
  },
);

it(
  "a suspended Job stops its pod uncounted, and starts another when it is resumed",
  { timeout: PATIENCE_MS },
  async () => {
    const manifest = job({ backoffLimit: 0 }, { ...runs(HANG), terminationGracePeriodSeconds: 1 }, "suspended");
    const path = `/apis/batch/v1/namespaces/${cluster.namespace}/jobs`;
    await api.create(path, manifest);
    const { home, exit } = startCli([
      "run",
      temporaryFile(manifest),
      "--runtime",
      onTestCluster ? "container" : "sandbox",
    ]);
    const bothCount = (running: number) =>
      waitFor(
        `${running} pods to run`,
        async () => {
          const { status } = await api.get(`${path}/suspended`);
          const { stdout } = await runCli(["get", "suspended", "-o", "json"], { home });
          const pods = stdout
            ? nodesOf(JSON.parse(stdout)).filter(({ type, phase }) => type === "Pod" && phase === "Running")
            : [];
          return pods.length === running && status.ready === running && !status.terminating && !status.failed;
        },
        { timeoutMs: PATIENCE_MS, intervalMs: 1000 },
      );
    await bothCount(1);
    for (const suspend of [true, false]) {
      await cluster.kubectl(["patch", "job", "suspended", "-p", JSON.stringify({ spec: { suspend } })]);
      expect(await runCli([suspend ? "suspend" : "resume", "suspended"], { home })).toMatchObject({ exitCode: 0 });
      await bothCount(suspend ? 0 : 1);
    }
    await runCli(["terminate", "suspended"], { home });
    await exit;
  },
);

it("a Job is removed once ttlSecondsAfterFinished has passed, and no sooner", { timeout: PATIENCE_MS }, async () => {
  const path = `/apis/batch/v1/namespaces/${cluster.namespace}/jobs`;
  const home = temporaryFolder();
  for (const [name, ttlSecondsAfterFinished] of Object.entries({ lasting: 3600, fleeting: 1 })) {
    const manifest = job({ ttlSecondsAfterFinished, backoffLimit: 0 }, runs("exit 1"), name);
    await api.create(path, manifest);
    await runCli(["run", temporaryFile(manifest), "--runtime", onTestCluster ? "container" : "sandbox"], { home });
  }
  const left = await waitFor(
    "one of them to go in both",
    async () => {
      const real = await Promise.all(["lasting", "fleeting"].map((name) => api.find(`${path}/${name}`)));
      const ours = (await runCli(["list", "-o", "name"], { home })).stdout.trim().split("\n");
      const names = [real.flatMap((each) => each?.metadata.name ?? []), ours];
      return names.every(({ length }) => length < 2) && names;
    },
    { timeoutMs: PATIENCE_MS, intervalMs: 1000 },
  );
  expect(left).toEqual([["lasting"], ["lasting"]]);
});
