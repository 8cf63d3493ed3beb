// Puts on a cluster what other engines would, with none of their controllers running.
import { pathOf, unlessMissing } from "../../../tools/testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../../../tools/testcluster/namespaces.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const FLYTE_CRD = `${CRDS}/flyteworkflows.flyte.lyft.com`;
const API_VERSIONS = {
  Pod: "v1",
  PersistentVolumeClaim: "v1",
  Job: "batch/v1",
  Workflow: "argoproj.io/v1alpha1",
  FlyteWorkflow: "flyte.lyft.com/v1alpha1",
  TaskWorkload: "korifi.cloudfoundry.org/v1alpha1",
};
export const LONG_AGO = "2020-01-01T00:00:00Z";
const COMMANDS = { Running: ["sh", "-c", "trap 'exit 0' TERM; sleep 1000 & wait"], Succeeded: ["true"] };

/** Resolves to a function that removes the definition again, unless the cluster had its own. */
export async function defineFlyte() {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const spec = {
    group: "flyte.lyft.com",
    scope: "Namespaced",
    names: { kind: "FlyteWorkflow", plural: "flyteworkflows" },
    versions: [{ name: "v1alpha1", served: true, storage: true, schema }],
  };
  if (await api.find(FLYTE_CRD)) return async () => {};
  await api.create(CRDS, { metadata: { name: "flyteworkflows.flyte.lyft.com" }, spec });
  await waitFor("Flyte's kind to be served", () =>
    unlessMissing(api.list(`/apis/${API_VERSIONS.FlyteWorkflow}/flyteworkflows`)),
  );
  return () => api.delete(FLYTE_CRD);
}

export function podSpec(state, { claim, requests, ...spec } = {}) {
  const image = state === "Pulling" ? "missing:1" : "busybox";
  const volumes = claim && [{ name: "work", persistentVolumeClaim: { claimName: claim } }];
  const containers = [{ name: "main", image, command: COMMANDS[state], resources: { requests } }];
  return { restartPolicy: "Never", automountServiceAccountToken: false, containers, volumes, ...spec };
}

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }) {
  const labels = kind === "Workflow" ? { "workflows.argoproj.io/workflow": name } : undefined;
  return { labels, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

export class Plot {
  namespace!: string;

  async open() {
    this.namespace = await createNamespace(api, "wakeless-audit");
    return this;
  }

  async close() {
    if (!this.namespace) return;
    for (const { kind, metadata } of await this.contents()) {
      if (kind === "Pod" || kind === "PersistentVolumeClaim" || !metadata.finalizers) continue;
      await unlessMissing(api.patch(this.path(kind, metadata.name), { metadata: { finalizers: null } }));
    }
    await removeNamespace(api, this.namespace);
  }

  path(kind, name = "") {
    const root = API_VERSIONS[kind] === "v1" ? "/api" : "/apis";
    return `${root}/${API_VERSIONS[kind]}/namespaces/${this.namespace}/${kind.toLowerCase()}s/${name}`;
  }

  async contents() {
    const lists = Object.keys(API_VERSIONS).map(async (kind) =>
      ((await unlessMissing(api.list(this.path(kind)))) ?? []).map((object) => ({ ...object, kind })),
    );
    return (await Promise.all(lists)).flat();
  }

  create(kind, name, { metadata = {}, ...fields }) {
    const object = { apiVersion: API_VERSIONS[kind], kind, metadata: { name, ...metadata }, ...fields };
    return api.create(this.path(kind), object);
  }

  until(kind, name, description, holds) {
    const check = async () => {
      const object = await api.get(this.path(kind, name));
      return holds(object) && object;
    };
    return waitFor(`${name} to ${description}`, check, { timeoutMs: 150_000, intervalMs: 400 });
  }

  /** Resolves once it is Running, Succeeded or, for "Pulling", unable to pull its image. */
  async pod(name, state, metadata = {}, spec = {}) {
    await this.create("Pod", name, { metadata, spec: podSpec(state, spec) });
    return this.until("Pod", name, `be ${state}`, ({ status }) =>
      state === "Pulling" ? /Pull/.test(status.containerStatuses?.[0].state.waiting?.reason) : status.phase === state,
    );
  }

  claim(name, metadata = {}) {
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    return this.create("PersistentVolumeClaim", name, { metadata, spec });
  }

  workflow(name, phase, { spec = {}, metadata = {} } = {}) {
    const status = { phase, finishedAt: phase === "Running" ? undefined : LONG_AGO };
    return this.create("Workflow", name, { metadata, spec, status });
  }

  execution(name, phase, metadata = {}) {
    return this.create("FlyteWorkflow", name, { metadata, status: { phase, stoppedAt: LONG_AGO } });
  }

  async task(name, type) {
    const task = await this.create("TaskWorkload", name, { spec: { image: "busybox", command: ["true"] } });
    const conditions = [{ type, status: "True", reason: "Planted", message: "", lastTransitionTime: LONG_AGO }];
    await api.patch(`${this.path("TaskWorkload", name)}/status`, { status: { conditions } });
    return task;
  }

  /** Resolves once the real Job controller has brought its pod to that state. */
  async job(name, state, metadata = {}) {
    const spec = { backoffLimit: 0, template: { spec: podSpec(state) } };
    const job = await this.create("Job", name, { metadata, spec });
    await this.until(
      "Job",
      name,
      `be ${state}`,
      ({ status }) => (status.ready === 1 && state === "Running") || status.completionTime,
    );
    const [pod] = await api.list(`${this.path("Pod")}?labelSelector=job-name%3D${name}`);
    return { job, pod };
  }

  /** With no propagation policy. */
  async delete({ kind, metadata: { name } }) {
    await api.delete(this.path(kind, name));
  }

  async untilGone({ kind, metadata: { name } }) {
    await waitFor(`${name} to go`, async () => !(await api.find(this.path(kind, name))), { timeoutMs: 150_000 });
  }

  /** Lets a user read these resources here, and nothing else. */
  async allow(user, resources) {
    const rules = [{ apiGroups: ["*"], resources, verbs: ["get", "list"] }];
    await api.create(pathOf(this.namespace, "roles"), { metadata: { name: user }, rules });
    const roleRef = { kind: "Role", name: user };
    const subjects = [{ kind: "User", name: user }];
    await api.create(pathOf(this.namespace, "rolebindings"), { metadata: { name: user }, roleRef, subjects });
  }
}
