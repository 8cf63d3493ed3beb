import type { CaptureRequest } from "../../../src/model/children/capture.ts";
import { podSchema } from "../../../src/model/children/child.ts";
import type { PodManifest } from "../../../src/model/children/manifests.ts";
import type { Container, PodSpec } from "../../../src/model/manifest/schema/kubernetes.ts";

export function plainPod(
  main: Partial<Container>,
  request?: Partial<CaptureRequest>,
  spec: Partial<PodSpec> = {},
): PodManifest {
  const annotations = request && { "wakeless.dev/capture": JSON.stringify({ result: false, files: [], ...request }) };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "step", namespace: "default", labels: {}, annotations, ownerReferences: [] },
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: "alpine", ...main }], ...spec },
  };
}

/** The pod as the API would show it, given the state of each container. */
export function observed(pod: PodManifest, phase: string, states: Record<string, object>) {
  return podSchema.parse({
    metadata: { ...pod.metadata, uid: "uid", resourceVersion: "1", creationTimestamp: "2026-01-01T00:00:00Z" },
    spec: pod.spec,
    status: { phase, containerStatuses: Object.entries(states).map(([name, state]) => ({ name, state })) },
  });
}

export function transferringPod(main: Partial<Container>, request: object, spec: Partial<PodSpec> = {}): PodManifest {
  const pod = plainPod(main, undefined, spec);
  const transfers = JSON.stringify({ inputs: [], outputs: [], logs: [], ...request });
  return { ...pod, metadata: { ...pod.metadata, annotations: { "wakeless.dev/transfers": transfers } } };
}
