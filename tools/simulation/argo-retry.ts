// What `argo retry` makes of a run. It knows only of failed pods: not of groups that were cut short, nor of claims.
import { isFailure, type NodeStatus, type StoredRun } from "../../src/model/run/stored-run.ts";

export function retryAsArgo(original: StoredRun, startedAt: string): StoredRun {
  const run = structuredClone(original);
  const { name } = run.metadata;
  const { nodes = {}, conditions = [], ...status } = run.status ?? {};
  const all = Object.values(nodes);
  const after = (node: NodeStatus): NodeStatus[] => {
    const found = new Set([node]);
    for (const each of found) for (const id of each.children ?? []) if (nodes[id]) found.add(nodes[id]);
    return [...found];
  };
  const stepOf = (node: NodeStatus): NodeStatus =>
    (node.nodeFlag?.retried && all.find(({ type, children }) => type === "Retry" && children?.includes(node.id))) ||
    node;
  const failed = all.filter(
    (node) =>
      node.type === "Pod" && isFailure(node.phase) && after(stepOf(node)).every(({ phase }) => phase !== "Succeeded"),
  );
  const gone = new Set([...failed.flatMap(after), ...all.filter((node) => node.name.startsWith(`${name}.onExit`))]);
  const isLeft = (id: string): boolean => nodes[id] !== undefined && !gone.has(nodes[id]);
  const left = all.filter(({ id }) => isLeft(id));
  for (const node of left) {
    Object.assign(node, { children: node.children?.filter(isLeft), outboundNodes: node.outboundNodes?.filter(isLeft) });
    const isAround = (pod: NodeStatus): boolean =>
      pod.name.startsWith(node.name) && /^(?!\.(onExit|hooks))[.[(]/.test(pod.name.slice(node.name.length));
    if (node.type === "Pod" || !failed.some(isAround)) continue;
    Object.assign(node, { phase: "Running", message: undefined, startedAt, finishedAt: undefined });
  }
  delete run.metadata.labels?.["workflows.argoproj.io/completed"];
  return {
    ...run,
    spec: Object.assign({}, run.spec, { shutdown: undefined }),
    status: {
      ...status,
      phase: "",
      startedAt,
      message: undefined,
      finishedAt: undefined,
      persistentVolumeClaims: undefined,
      conditions: conditions.map((each) => (each.type === "Completed" ? { ...each, status: "False" } : each)),
      nodes: Object.fromEntries(left.map((node) => [node.id, node])),
    },
  };
}
