import { expect, test } from "vitest";
import { claim, shell, workflow } from "../support/workflows.ts";
import { play } from "./stage.ts";

const podOf = (...args: Parameters<typeof workflow>) => play(workflow(...args)).starts[0]!.manifest;

test("a pod is gated, held by our finalizer and owned by its run", () => {
  const { metadata, spec } = podOf([shell("main", "true")]);
  expect(spec).toMatchObject({
    restartPolicy: "Never",
    schedulingGates: [{ name: "wakeless.dev/recorded" }],
    containers: [{ name: "main" }],
  });
  expect(metadata).toMatchObject({
    finalizers: ["wakeless.dev/result"],
    labels: { "wakeless.dev/run-uid": "uid-1", "workflows.argoproj.io/workflow": "wf" },
    ownerReferences: [{ kind: "Workflow", uid: "uid-1", controller: true }],
  });
});

test("a manifest cannot set the labels and annotations that the guarantees rest on", () => {
  const metadata = {
    labels: { "wakeless.dev/run-uid": "other", "workflows.argoproj.io/controller-instanceid": "other", team: "a" },
    annotations: { "workflows.argoproj.io/node-name": "other" },
  };
  const pod = podOf([shell("main", "true", { metadata })]).metadata;
  expect(pod.labels).toMatchObject({ "wakeless.dev/run-uid": "uid-1", team: "a" });
  expect(pod.labels).not.toHaveProperty(["workflows.argoproj.io/controller-instanceid"]);
  expect(pod.annotations?.["workflows.argoproj.io/node-name"]).toBe("wf");
});

test("scheduling comes whole from the template, else the one that calls it, else the workflow", () => {
  const main = {
    name: "main",
    nodeSelector: { from: "caller" },
    tolerations: [{ key: "caller" }],
    steps: [[{ name: "a", template: "work" }]],
  };
  const work = shell("work", "true", { tolerations: [{ key: "own" }], hostAliases: [{ ip: "192.0.2.2" }] });
  const spec = {
    nodeSelector: { from: "workflow", more: "x" },
    serviceAccountName: "{{workflow.name}}",
    hostAliases: [{ ip: "192.0.2.1" }],
  };
  const pod = podOf([main, work], spec).spec;
  expect(pod.nodeSelector).toEqual({ from: "caller" });
  expect(pod).toMatchObject({
    tolerations: [{ key: "own" }],
    serviceAccountName: "wf",
    hostAliases: [{ ip: "192.0.2.1" }, { ip: "192.0.2.2" }],
  });
});

test("a pod gets only the volumes that it mounts, and an init container can mirror the mounts", () => {
  const work = shell("main", "true", {
    container: { volumeMounts: [{ name: "data", mountPath: "/data" }] },
    initContainers: [{ name: "prepare", image: "busybox", mirrorVolumeMounts: true }],
  });
  const { spec } = podOf([work], {
    volumes: [{ name: "unused", emptyDir: {} }],
    volumeClaimTemplates: [claim("data")],
  });
  expect(spec.volumes).toEqual([
    { name: "data", persistentVolumeClaim: { claimName: "wf-data" } },
    { name: "var-run-argo", emptyDir: {} },
  ]);
  expect(spec.initContainers?.[0]?.volumeMounts).toEqual([
    { name: "data", mountPath: "/data" },
    { name: "var-run-argo", mountPath: "/var/run/argo" },
  ]);
});

test("the template's podSpecPatch follows the workflow's, and one for Argo's wait container has no effect", () => {
  const patch = (memory: string, more: object[] = []) =>
    JSON.stringify({ containers: [{ name: "main", resources: { limits: { memory } } }, ...more] });
  const { spec } = podOf([shell("main", "true", { podSpecPatch: patch("2Gi") })], {
    podSpecPatch: patch("1Gi", [{ name: "wait" }]),
  });
  expect(spec.containers).toMatchObject([{ name: "main", resources: { limits: { memory: "2Gi" } } }]);
});

test("a patched nodeName becomes an affinity, so that the pod can be gated", () => {
  const { spec } = podOf([shell("main", "true", { podSpecPatch: "nodeName: node-7" })]);
  expect(spec.nodeName).toBeUndefined();
  expect(spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms).toEqual([
    { matchFields: [{ key: "metadata.name", operator: "In", values: ["node-7"] }] },
  ]);
});
