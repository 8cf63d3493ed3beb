import type { TestContext } from "vitest";
import { podNameOf } from "../../../src/model/run/pod-name.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import type { TestNamespace } from "../../support/cluster/fixture.ts";
import { nodesOf, SHELL_IMAGE } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";

/** For a template: one retry, so that a disruption charged to the wrong budget shows as a missing attempt. */
export const ONE_RETRY = { retryStrategy: { limit: 1 } };

/** Returns the pod of the node named `run + suffix`, once its `disruptable` step is ready. */
export async function readyPod(cluster: TestNamespace, run: string, suffix: string) {
  const nodeIn = (current) => nodesOf(current).find(({ name }) => name === run + suffix);
  const running = await cluster.waitForRun(run, `run ${suffix}`, (current) => nodeIn(current)?.phase === "Running");
  const pod = podNameOf(run, nodeIn(running));
  await waitFor(`${pod} to be ready`, async () => (await cluster.logOf(pod)).includes("ready"), PATIENCE);
  return pod;
}

/** As `kubectl drain` does. */
export async function evict(cluster: TestNamespace, pod: string) {
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod } };
  await api.text("POST", `${cluster.path("pods", pod)}/eviction`, eviction);
}

/** A pod that belongs to no run. */
export function barePod(container = {}, spec = {}) {
  const containers = [{ name: "main", image: SHELL_IMAGE, command: ["true"], ...container }];
  return { metadata: { generateName: "bare-" }, spec: { restartPolicy: "Never", containers, ...spec } };
}

export async function denyPods(namespace: string, { onTestFinished }: TestContext, validation: object) {
  const add = async (resource: string, spec: object) => {
    onTestFinished(() => api.delete(`/apis/admissionregistration.k8s.io/v1/${resource}/${namespace}`));
    await api.create(`/apis/admissionregistration.k8s.io/v1/${resource}`, { metadata: { name: namespace }, spec });
  };
  await add("validatingadmissionpolicies", {
    matchConstraints: {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    },
    validations: [validation],
  });
  await add("validatingadmissionpolicybindings", { policyName: namespace, validationActions: ["Deny"] });
}
