// Just enough of an API server to stage the races and failures that a real one cannot be made to have on cue.
import { auditCluster } from "../../src/backends/kubernetes/audit/audit.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { failure } from "../kubernetes/scripted-api.ts";

export const NOW = Date.parse("2030-01-02T00:00:00Z");
const API_VERSIONS = {
  Pod: "v1",
  PersistentVolumeClaim: "v1",
  Namespace: "v1",
  Job: "batch/v1",
  Workflow: "argoproj.io/v1alpha1",
  RunRecord: "wakeless.dev/v1alpha1",
  RunRecordPage: "wakeless.dev/v1alpha1",
  FlyteWorkflow: "flyte.lyft.com/v1alpha1",
  TaskWorkload: "korifi.cloudfoundry.org/v1alpha1",
  CFApp: "korifi.cloudfoundry.org/v1alpha1",
  SparkApplication: "sparkoperator.k8s.io/v1beta2",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
};

export const FORBIDDEN = failure(403, "Forbidden");
export const minutesAgo = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
export const DELETED = { deletionTimestamp: minutesAgo(60) };

export function object(kind, name, metadata = {}, fields = {}) {
  const identity = { name, namespace: "ci", uid: `${name}-uid`, resourceVersion: "1" };
  const creationTimestamp = minutesAgo(600);
  return { apiVersion: API_VERSIONS[kind], kind, metadata: { ...identity, creationTimestamp, ...metadata }, ...fields };
}

export function pod(name, phase, metadata = {}, spec = {}) {
  return object("Pod", name, metadata, { spec: { nodeName: "node", containers: [{}], ...spec }, status: { phase } });
}

export function run(name, phase, { status = {}, spec = {}, ...metadata } = {}) {
  const finishedAt = phase === "Running" ? null : minutesAgo(60);
  return object("Workflow", name, metadata, { spec, status: { phase, finishedAt, ...status } });
}

export function under({ apiVersion, kind, metadata: { name, uid } }, metadata = {}) {
  const labels = kind === "Workflow" ? { "workflows.argoproj.io/workflow": name } : {};
  return { labels, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }], ...metadata };
}

export const using = (claimName) => ({ volumes: [{ name: "work", persistentVolumeClaim: { claimName } }] });

const pluralOf = (kind) => `${kind.toLowerCase()}s`;

export class FakeCluster {
  objects;
  served = Object.keys(API_VERSIONS);
  requests = [];
  /** Hears each request first, as `METHOD PATH`. What it returns is the answer. */
  intercept: (request: string) => unknown = () => undefined;
  #now = NOW;
  /** Waiting takes no time, but moves it on. */
  clock = {
    now: () => this.#now,
    random: () => 0,
    after: (delayMs, callback) => {
      const immediate = setImmediate(() => {
        this.#now += delayMs;
        callback();
      });
      return () => clearImmediate(immediate);
    },
  };
  client = new KubeClient({ request: async (call) => this.#respond(call) }, this.clock, { requestTimeoutMs: 1000 });

  constructor(...objects) {
    this.objects = structuredClone(objects);
  }

  named(name) {
    return this.objects.find(({ metadata }) => metadata.name === name);
  }

  writes() {
    return this.requests.filter(({ method }) => method !== "GET");
  }

  async audit(options = {}) {
    const report = await auditCluster(this.client, options, this.clock);
    return { ...report, found: report.findings.map(({ rule, name }) => `${rule} ${name}`) };
  }

  #respond({ method, path, body }) {
    const request = { method, path, body: body && JSON.parse(body) };
    this.requests.push(request);
    const answer = this.intercept(`${method} ${path}`) ?? this.#answer(request);
    return { status: answer.code ?? 200, body: JSON.stringify(answer), warnings: [] };
  }

  #answer({ method, path, body }) {
    const { pathname, searchParams } = new URL(path, "https://cluster.test");
    const groupVersions = [...new Set(this.served.map((kind) => API_VERSIONS[kind]))];
    if (pathname === "/apis") {
      return {
        groups: groupVersions.map((groupVersion) => ({
          name: groupVersion.split("/")[0],
          versions: [{ groupVersion }],
        })),
      };
    }
    if (groupVersions.includes(pathname.slice("/apis/".length))) {
      return { resources: this.served.map((kind) => ({ name: pluralOf(kind) })) };
    }
    const [plural, name] = pathname.replace(/^\/(api\/v1|apis\/[^/]+\/[^/]+)\/(namespaces\/ci\/)?/, "").split("/");
    const all = this.objects.filter(({ kind }) => pluralOf(kind) === plural);
    if (name === undefined) {
      const start = Number(searchParams.get("continue"));
      const end = start + Number(searchParams.get("limit"));
      return {
        metadata: { resourceVersion: "1", continue: end < all.length ? `${end}` : "" },
        items: all.slice(start, end),
      };
    }
    const target = all.find(({ metadata }) => metadata.name === name);
    if (!target) return failure(404, "NotFound");
    return method === "GET" ? target : this.#write(target, body);
  }

  #write(target, { preconditions, metadata: patch }) {
    const { metadata } = target;
    const { uid, resourceVersion } = preconditions ?? patch;
    if (uid !== metadata.uid || resourceVersion !== metadata.resourceVersion) return failure(409, "Conflict");
    Object.assign(metadata, patch ?? { deletionTimestamp: new Date(this.#now).toISOString() });
    metadata.resourceVersion += "1";
    if (preconditions && target.kind === "Pod") target.status.phase = "Failed";
    if (metadata.deletionTimestamp && !metadata.finalizers?.length)
      this.objects = this.objects.filter((each) => each !== target);
    return target;
  }
}
