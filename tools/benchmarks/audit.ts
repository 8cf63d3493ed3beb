// Audits many pods, and prints the command's peak memory. The argument is their number.
// It needs a `--hollow` test cluster. Half of the runs are active, and each of the others has leaked one pod.
// Kubernetes starts to delete finished pods at 12,500, so this goes up to about 27,000.
import { join } from "node:path";
import { z } from "zod";
import { DirectApi, pathOf } from "../testcluster/direct-api.ts";
import { createNamespace } from "../testcluster/namespaces.ts";
import { outputOf, startProcess } from "../testcluster/process.ts";
import { waitFor } from "../testcluster/wait.ts";
import { REPORTER, reportPeak } from "./peak-memory.ts";

const WAKELESS = join(import.meta.dirname, "../../dist/wakeless.js");
const LIMIT_MB = 300;
const PODS_PER_RUN = 10;
const WRITERS = 16;
const SETTLE_TIMEOUT_MS = 1_800_000;

const podCount = z.coerce
  .number()
  .int()
  .positive()
  .multipleOf(2 * PODS_PER_RUN)
  .parse(process.argv[2] ?? 20_000);
const kubeconfig = z.string().parse(process.env.WAKELESS_TEST_KUBECONFIG);
const api = new DirectApi(kubeconfig);

/** Shaped like an Argo step: three containers, each with the template in its environment. */
function stepSpec(isLive: boolean): object {
  const template = JSON.stringify({
    name: "step",
    script: { image: "python:3.13", source: "print('work')\n".repeat(60) },
  });
  const env = [
    { name: "ARGO_TEMPLATE", value: template },
    ...Array.from({ length: 6 }, (_, index) => ({ name: `SETTING_${index}`, value: `value-of-setting-${index}` })),
  ];
  const container = (name: string): object => ({
    name,
    image: "registry.example.com/pipelines/step:1.42.0",
    command: ["/var/run/argo/argoexec", "emissary", "--", "python", "/argo/staging/script"],
    env,
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    volumeMounts: [{ name: "var-run-argo", mountPath: "/var/run/argo" }],
  });
  return {
    restartPolicy: "Never",
    initContainers: [container("init")],
    containers: [container("wait"), container("main")],
    volumes: [{ name: "var-run-argo", emptyDir: {} }],
    // The hollow node finishes every other pod.
    schedulingGates: isLive ? [{ name: "example.com/never" }] : undefined,
  };
}

async function plantRun(namespace: string, name: string, isActive: boolean): Promise<void> {
  const type = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow" };
  const status = isActive ? { phase: "Running" } : { phase: "Failed", finishedAt: new Date().toISOString() };
  const { metadata } = await api.create(pathOf(namespace, "workflows"), {
    ...type,
    metadata: { name },
    spec: {},
    status,
  });
  const ownerReferences = [{ ...type, name, uid: metadata["uid"], controller: true }];
  for (let step = 0; step < PODS_PER_RUN; step++) {
    const isLive = isActive || step === 0;
    const labels = { "workflows.argoproj.io/workflow": name, live: String(isLive) };
    const pod = { metadata: { name: `${name}-step-${step}`, labels, ownerReferences }, spec: stepSpec(isLive) };
    await api.text("POST", pathOf(namespace, "pods"), pod);
  }
}

if ((await api.list("/api/v1/nodes")).length > 0) throw new Error("This cluster has a node. Use a hollow one.");
await outputOf(process.execPath, [WAKELESS, "install", "--crds-only", "--kubeconfig", kubeconfig]);
const namespace = await createNamespace(api, "wakeless-audit");
const runCount = podCount / PODS_PER_RUN;
let planted = 0;
const writers = Array.from({ length: WRITERS }, async () => {
  while (planted < runCount) {
    if (++planted % 200 === 0) console.error(`Planting pod ${planted * PODS_PER_RUN}`);
    await plantRun(namespace, `pipeline-${planted}`, planted % 2 === 0);
  }
});
await Promise.all(writers);
const leaks = runCount / 2;
const finished = leaks * (PODS_PER_RUN - 1);
const unfinished = `${pathOf(namespace, "pods")}?fieldSelector=status.phase%3DPending&labelSelector=live%3Dfalse&limit=1`;
await waitFor("the pods to finish", async () => (await api.list(unfinished)).length === 0, {
  timeoutMs: SETTLE_TIMEOUT_MS,
  intervalMs: 5000,
});
const podBytes = (await api.text("GET", pathOf(namespace, "pods", "pipeline-1-step-1"))).length;

const startedAt = performance.now();
const flags = ["-n", namespace, "--min-age", "0", "-o", "json", "--kubeconfig", kubeconfig];
const { stdout, stderr } = await startProcess(process.execPath, ["--import", REPORTER, WAKELESS, "audit", ...flags])
  .exit;
const seconds = (performance.now() - startedAt) / 1000;
z.object({
  scanned: z.object({ Pod: z.literal(podCount) }),
  total: z.object({ leaks: z.literal(leaks) }),
  retained: z.tuple([z.object({ count: z.literal(finished) })]),
  unscanned: z.tuple([]),
}).parse(JSON.parse(stdout));
console.log(`${podCount} pods of ${(podBytes / 1000).toFixed(1)} kB, ${leaks} leaks, ${seconds.toFixed(0)} s`);
reportPeak("Peak resident memory", stderr, LIMIT_MB);
