// Where a node's log is: which pod, and which of its containers, did its work.
import { podNameOf } from "./pod-name.ts";
import { hasEnded, hasPod, isFailure, isHeldBack, isUncreated, type NodeStatus, type StoredRun } from "./stored-run.ts";
import { nodesAround } from "./teardown-nodes.ts";
import { verdictOf } from "./verdict.ts";

export type LogPiece =
  /** Comes first, unless the log is missing. */
  | { readonly origin: "pod" | "archive" | "kept lines" | "local file" }
  | { readonly text: string }
  /** Why there is none, and how to have it kept. */
  | { readonly missing: string };

export interface LogRequest {
  readonly nodeId: string;
  readonly container?: string | undefined;
  readonly follow: boolean;
  readonly tailLines?: number | undefined;
  /** Only a log that comes from a pod can heed these. */
  readonly podOptions?: {
    readonly sinceTime?: string | undefined;
    readonly timestamps?: boolean | undefined;
    readonly previous?: boolean | undefined;
  };
}

/** False where the record shows that none was created. A failure with no verdict is a mistake in the template. */
export function hadPod(node: NodeStatus): boolean {
  if (!hasPod(node) || node.memoizationStatus?.hit || isHeldBack(node) || isUncreated(node)) return false;
  const reason = verdictOf(node)?.reason;
  return !isFailure(node.phase) || (reason !== undefined && reason !== "Denied");
}

export interface LogPlace {
  /** The node of the pod. */
  readonly node: NodeStatus;
  readonly podName: string;
  /** Unset is the pod's main one. */
  readonly container: string | undefined;
}

/** Where a node's log is, or why it has none. */
export function logPlaceOf(run: StoredRun, request: LogRequest): LogPlace | { missing: string } {
  const nodes = nodesAround(run, request.nodeId);
  const asked = Object.hasOwn(nodes, request.nodeId) ? nodes[request.nodeId] : undefined;
  const isMember = asked?.type === "Container";
  const node = isMember
    ? Object.values(nodes).find(({ name }) => `${name}.${asked.displayName}` === asked.name)
    : asked;
  if (node === undefined) return { missing: "The run has no such step." };
  if (!hasPod(node)) return { missing: "This step runs in no pod of its own, so it has no log." };
  if (node.memoizationStatus?.hit) return { missing: "Its result came from a cache, so nothing ran." };
  if (hasEnded(node) && (!hadPod(node) || verdictOf(node)?.neverBegan)) {
    return { missing: "It never began, so it has no log." };
  }
  const container = request.container ?? (isMember ? asked.displayName : undefined);
  return { node, podName: podNameOf(run.metadata.name, node), container };
}
