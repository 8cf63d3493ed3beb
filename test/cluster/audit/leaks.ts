// Each kind of leak, beside what looks like it and is healthy. A leak resolves to its findings, as `RULE KIND/NAME`.
import { randomUUID } from "node:crypto";
import { ownedBy, type Plot } from "./planting.ts";

const TEMPLATES = { volumeClaimTemplates: [{ metadata: { name: "work" } }] };
const REQUESTS = { cpu: "5m", memory: "16Mi" };

const found = (rule, { kind = "Pod", metadata }) => `${rule} ${kind}/${metadata.name}`;
const holding = (finalizer, metadata = {}) => ({ ...metadata, finalizers: [finalizer] });

async function deleted(plot: Plot, planting) {
  const object = await planting;
  await plot.delete(object);
  return object;
}

export const LEAKS: Record<string, (plot: Plot) => Promise<string[]>> = {
  async "an Argo run ends, and its pod and the claim in it stay"(plot) {
    const run = ownedBy(await plot.workflow("argo-ended", "Succeeded", { spec: TEMPLATES }));
    const claim = await plot.claim("argo-ended-work", run);
    const pod = await plot.pod("argo-running", "Running", run, { claim: "argo-ended-work", requests: REQUESTS });
    return [found("live-pod", pod), found("uncollected-claim", claim)];
  },
  async "a failed run's claim outlives OnWorkflowCompletion, under a retained pod"(plot) {
    const spec = { ...TEMPLATES, volumeClaimGC: { strategy: "OnWorkflowCompletion" } };
    const run = ownedBy(await plot.workflow("argo-failed", "Failed", { spec }));
    const claim = await plot.claim("argo-failed-work", run);
    await plot.pod("retained-with-claim", "Succeeded", run, { claim: "argo-failed-work" });
    return [found("uncollected-claim", claim)];
  },
  async "a finished pod pins a deleted claim"(plot) {
    const claim = await plot.claim("pinned");
    await plot.pod("pin", "Succeeded", {}, { claim: "pinned" });
    await plot.delete(claim);
    return [found("stuck-claim", claim)];
  },
  async "a Flyte execution fails, and its pod goes on pulling"(plot) {
    const metadata = holding("flyte/flytek8s", ownedBy(await plot.execution("flyte-failed", 5)));
    return [found("live-pod", await plot.pod("flyte-pulling", "Pulling", metadata))];
  },
  async "Flyte's finalizers outlive an execution"(plot) {
    const run = ownedBy(await plot.execution("flyte-done", 3));
    const names = ["flyte/array", "flyte.org/finalizer-k8s", "flyte.lyft.com/finalizer-k8s"];
    const pods = names.map((name, index) => {
      const spec = {
        schedulingGates: [{ name: "example.com/never" }],
        containers: [{ name: "main", image: "busybox" }],
      };
      return deleted(plot, plot.create("Pod", `flyte-held-${index}`, { metadata: holding(name, run), spec }));
    });
    const execution = deleted(plot, plot.execution("flyte-aborted", 6, holding("flyte.lyft.com/finalizer")));
    return (await Promise.all([...pods, execution])).map((object) => found("stuck-finalizer", object));
  },
  async "Flyte 2 is uninstalled, definition and all"(plot) {
    const owner = { apiVersion: "flyte.org/v1", kind: "TaskAction", metadata: { name: "a0", uid: randomUUID() } };
    return [found("ownerless-pod", await plot.pod("flyte-ownerless", "Running", ownedBy(owner)))];
  },
  async "a Korifi task fails, and its Job runs on"(plot) {
    const { pod } = await plot.job("korifi-failed", "Running", ownedBy(await plot.task("korifi-failed", "Failed")));
    return [found("live-pod", pod)];
  },
  async "a running Job is deleted with no propagation policy"(plot) {
    const { job, pod } = await plot.job("job-orphaning", "Running");
    await plot.delete(job);
    await plot.untilGone(job);
    // The Job controller does this in its own time, and it must not pass for the audit's doing.
    await plot.until("Pod", pod.metadata.name, "lose its Job's finalizer", ({ metadata }) => !metadata.finalizers);
    return [found("orphaned-pod", pod)];
  },
  async "so is a finished one, and another takes its name"(plot) {
    const { job, pod } = await plot.job("job-reused", "Succeeded");
    await plot.delete(job);
    await plot.untilGone(job);
    const template = { spec: job.spec.template.spec };
    await plot.create("Job", "job-reused", { spec: { suspend: true, template } });
    return [found("orphaned-pod", pod)];
  },
};

/** What is planted here gets no finding but the advice that it resolves to. */
export const LOOK_ALIKES: Record<string, (plot: Plot) => Promise<string[] | void>> = {
  async "an active Argo run, with a claim and a step that cannot pull"(plot) {
    const workflow = await plot.workflow("argo-active", "Running", { spec: TEMPLATES });
    await plot.claim("argo-active-work", ownedBy(workflow));
    await Promise.all([
      plot.pod("argo-daemon", "Running", ownedBy(workflow), { claim: "argo-active-work" }),
      plot.pod("argo-pulling", "Pulling", ownedBy(workflow)),
    ]);
    return [found("image-pull-wait", workflow)];
  },
  async "a failed run, whose claim is retained, and which is deleting its artifacts"(plot) {
    const run = ownedBy(await plot.workflow("argo-kept", "Failed", { spec: TEMPLATES }));
    await plot.claim("argo-kept-work", run);
    const labels = { ...run.labels, "workflows.argoproj.io/component": "artifact-gc" };
    await plot.pod("argo-kept-artgc", "Running", { ...run, labels });
  },
  async "a claim that a resource template made"(plot) {
    await plot.claim(
      "argo-maker-product",
      ownedBy(await plot.workflow("argo-maker", "Succeeded", { spec: TEMPLATES })),
    );
  },
  async "an active Flyte execution, under legacy names"(plot) {
    const execution = await plot.execution("flyte-active", 4, holding("flyte-finalizer"));
    const metadata = holding("flyte/flytek8s", ownedBy(execution));
    const [, unread] = await Promise.all([
      plot.pod("flyte-working", "Running", metadata),
      deleted(plot, plot.pod("flyte-unread", "Succeeded", metadata)),
    ]);
    return [found("unqualified-finalizer", execution), found("awaited-finalizer", unread)];
  },
  async "a deleted object that someone else's finalizer holds"(plot) {
    await deleted(plot, plot.execution("flyte-backed-up", 3, holding("example.com/backup")));
  },
  async "an active Korifi task"(plot) {
    await plot.job("korifi-active", "Running", ownedBy(await plot.task("korifi-active", "Started")));
  },
  async "a finished Job"(plot) {
    await plot.job("job-complete", "Succeeded");
  },
  async "a pod of nobody's, with labels like Flyte's"(plot) {
    await plot.pod("bare", "Running", { labels: { "execution-id": "flyte-done", "job-name": "nightly" } });
  },
  async "a claim of nobody's"(plot) {
    await plot.claim("spare");
  },
};
