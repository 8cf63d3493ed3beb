// What the `argo` CLI does to a Workflow when it talks straight to Kubernetes. It shares no code with src/engine/edits,
// so that the controller is tested against another client's idea of these edits.
import { api } from "./api.ts";
import type { TestNamespace } from "./fixture.ts";

const W = "workflows.argoproj.io";
const LEAVES = ["Pod", "Container", "HTTP", "Plugin"];
const words = (text: string) => text.trim().split(/\s+/);
const STATUS_FIELDS = words(`phase startedAt finishedAt estimatedDuration progress message compressedNodes nodes
  offloadNodeStatusVersion storedTemplates persistentVolumeClaims outputs conditions resourcesDuration
  storedWorkflowTemplateSpec synchronization artifactRepositoryRef artifactGCStatus taskResultsCompletionStatus`);
const NODE_FIELDS = words(`id name displayName type templateName templateRef templateScope phase boundaryID message
  startedAt finishedAt estimatedDuration progress resourcesDuration podIP daemoned nodeFlag inputs outputs children
  outboundNodes hostNodeName memoizationStatus synchronizationStatus taskResultSynced`);
const OUR_ADDITIONS = words("podFailurePolicy disruptionLimit startGracePeriod minSuccesses minSuccessRatio");

const now = () => new Date().toISOString().replace(/\.\d+Z/, "Z");
const pick = (object, wanted: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(object ?? {}).filter(([key]) => wanted(key)));
const hasFailed = ({ phase }) => phase === "Failed" || phase === "Error";

/** As Go's types leave it: unknown fields are gone, and a time that is not set is null. */
function decoded({ spec, status, ...workflow }) {
  const known = (holder) => pick(holder, (key) => !OUR_ADDITIONS.includes(key));
  const nodes = Object.values(status.nodes ?? {}).map((node) => [
    node.id,
    { finishedAt: null, ...pick(node, (key) => NODE_FIELDS.includes(key)) },
  ]);
  return {
    ...workflow,
    spec: {
      arguments: {},
      ...known(spec),
      templates: spec.templates?.map((each) => ({ inputs: {}, outputs: {}, metadata: {}, ...known(each) })),
    },
    status: {
      finishedAt: null,
      ...pick(status, (key) => STATUS_FIELDS.includes(key)),
      nodes: Object.fromEntries(nodes),
    },
  };
}

async function update(cluster: TestNamespace, name: string, change: (workflow) => unknown) {
  for (;;) {
    const workflow = decoded(await cluster.find(name));
    await change(workflow);
    try {
      return await api.text("PUT", cluster.path("workflows", name), workflow);
    } catch (error) {
      if (!/409|Conflict/.test(String(error))) throw error;
    }
  }
}

export function argoSuspend(cluster: TestNamespace, name: string) {
  return update(cluster, name, ({ spec }) => (spec.suspend = true));
}

export function argoResume(cluster: TestNamespace, name: string) {
  return update(cluster, name, ({ spec, status }) => {
    delete spec.suspend;
    for (const node of Object.values(status.nodes)) {
      if (node.type !== "Suspend" || node.phase !== "Running") continue;
      for (const parameter of node.outputs?.parameters ?? []) {
        if (!parameter.valueFrom?.supplied) continue;
        if (parameter.valueFrom.default === undefined) throw new Error(`${parameter.name} has no default`);
        Object.assign(parameter, { value: parameter.valueFrom.default, valueFrom: undefined });
      }
      Object.assign(node, { phase: "Succeeded", finishedAt: now() });
    }
  });
}

function hashOf(text: string) {
  return [...Buffer.from(text)].reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}

export function argoRetry(cluster: TestNamespace, name: string) {
  return update(cluster, name, async ({ metadata, spec, status }) => {
    if (!hasFailed(status)) throw new Error("the workflow must be Failed or Error");
    const all = Object.values(status.nodes);
    const after = (node) => (node.children ?? []).flatMap((id) => [status.nodes[id], ...after(status.nodes[id])]);
    const isExit = (node) => node.name.startsWith(`${name}.onExit`);
    for (const node of all) {
      const hasParent = all.some(({ children }) => children?.includes(node.id));
      if (node.name !== name && !isExit(node) && !hasParent)
        throw new Error(`couldn't find parent node for ${node.id}`);
    }
    const failed = all.filter(
      (node) =>
        LEAVES.includes(node.type) && hasFailed(node) && !after(node).some(({ phase }) => phase === "Succeeded"),
    );
    const gone = new Set([...failed, ...failed.flatMap(after), ...all.filter(isExit)]);
    const enclosing = all.filter((node) => !gone.has(node) && failed.some((leaf) => leaf.name.startsWith(node.name)));

    for (const node of gone) {
      const pod = `${name}-${node.templateName}-${hashOf(node.name)}`;
      if (node.type === "Pod") await cluster.kubectl(["delete", "pod", pod, "--wait=false", "--ignore-not-found"]);
      delete status.nodes[node.id];
    }
    for (const node of enclosing)
      Object.assign(node, { phase: "Running", message: undefined, startedAt: now(), finishedAt: null });
    for (const node of Object.values(status.nodes)) {
      for (const field of ["children", "outboundNodes"]) node[field] = node[field]?.filter((id) => id in status.nodes);
    }
    const conditions = status.conditions.map((each) =>
      each.type === "Completed" ? { ...each, status: "False" } : each,
    );
    Object.assign(status, { phase: undefined, message: undefined, startedAt: now(), finishedAt: null, conditions });
    delete status.persistentVolumeClaims;
    delete spec.shutdown;
    delete metadata.labels[`${W}/completed`];
  });
}

/** Pods that had not failed become Skipped nodes with their outputs, and all else is Pending. */
function memoizedStatus({ metadata: { name: oldName }, status }, name: string) {
  const renamed = (id: string) => name + status.nodes[id].name.slice(oldName.length);
  const idOf = (id?: string) => id && (id === oldName ? name : `${name}-${hashOf(renamed(id))}`);
  const nodes = Object.values(status.nodes)
    .filter((node) => !node.name.startsWith(`${oldName}.onExit`))
    .map((node) => {
      const isKept = node.type === "Pod" && !hasFailed(node);
      const time = node.type === "Pod" && !isKept ? null : now();
      return {
        ...node,
        id: idOf(node.id),
        name: renamed(node.id),
        boundaryID: idOf(node.boundaryID),
        children: node.children?.map(idOf),
        outboundNodes: node.outboundNodes?.map(idOf),
        startedAt: time,
        finishedAt: time,
        ...(isKept
          ? { type: "Skipped", phase: "Skipped", message: `original pod: ${node.id}` }
          : { phase: "Pending", message: undefined }),
      };
    });
  return {
    nodes: Object.fromEntries(nodes.map((node) => [node.id, node])),
    conditions: [{ type: "Completed", status: "False" }],
  };
}

/** Resolves to the new run's name. */
export async function argoResubmit(cluster: TestNamespace, oldName: string, { memoized = false } = {}) {
  const old = decoded(await cluster.find(oldName));
  const { generateName = `${oldName}-`, annotations, ownerReferences } = old.metadata;
  const labels = pick(
    old.metadata.labels,
    (key) => !/\/(phase|completed|creator|workflow-archiving-status)$/.test(key),
  );
  const name = memoized ? `${generateName}memo1` : undefined;
  return cluster.create({
    ...old,
    metadata: {
      name,
      generateName,
      annotations,
      ownerReferences,
      labels: { ...labels, [`${W}/resubmitted-from-workflow`]: oldName },
    },
    spec: { ...old.spec, shutdown: undefined },
    status: memoized ? memoizedStatus(old, name) : { startedAt: null, finishedAt: null },
  });
}
