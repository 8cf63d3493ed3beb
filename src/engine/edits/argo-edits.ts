// Argo's clients ask for a change by making it in a Workflow's status. This tells those edits from all others, such as a
// status that was wiped or an old copy that was written back, which ask for nothing.
import type { AimedRequest, Request } from "../../model/record/request.ts";
import { isGroup, NodeTree } from "../../model/run/node-tree.ts";
import { hasEnded, isFinal, type NodeStatus, type RunStatus } from "../../model/run/stored-run.ts";
import { awaitedOutputsOf, gateOf, isSuspendedNode } from "../../model/run/suspension.ts";
import { wholeSeconds } from "../../model/time.ts";
import { fnv1a } from "../../util/hash.ts";

/**
 * `shown` is a projection of this generation of the run, maybe an old one, as a client has left it. With `isSummary` it
 * never had all of the nodes.
 */
export function requestsIn(shown: RunStatus, recorded: RunStatus, isSummary: boolean): AimedRequest[] {
  const retries = recorded.retries ?? 0;
  const requests = isFinal(recorded.phase) ? retryIn(shown, recorded, isSummary) : answersIn(shown, recorded);
  return requests.map((request) => ({ id: `argo-${retries}-${fnv1a(JSON.stringify(request))}`, retries, request }));
}

/** A projection only lags, so what a suspended step has there and not in the record was put there by a client. */
function answersIn(shown: RunStatus, recorded: RunStatus): Request[] {
  return Object.values(shown.nodes ?? {}).flatMap((edited): Request[] => {
    const node = edited.type === "Suspend" ? nodeOf(recorded, edited.id) : undefined;
    if (!node || !isSuspendedNode(node) || wholeSeconds(node.startedAt ?? "") !== edited.startedAt) return [];
    const outputs = awaitedOutputsOf(node).flatMap(({ name }): [string, string][] => {
      const value = edited.outputs?.parameters?.find((each) => each.name === name)?.value;
      return value === undefined ? [] : [[name, value]];
    });
    const phase = edited.phase === "Pending" || edited.phase === "Running" ? undefined : edited.phase;
    const message = edited.message === node.message ? undefined : edited.message;
    return phase || outputs.length > 0 ? [{ change: "set", gate: { ...gateOf(node), outputs }, phase, message }] : [];
  });
}

/** A retry leaves a start, and neither a phase nor an end. It takes out the nodes that are to run again. */
function retryIn(shown: RunStatus, recorded: RunStatus, isSummary: boolean): Request[] {
  if (shown.phase || shown.finishedAt || !shown.startedAt) return [];
  const tree = new NodeTree(isSummary ? [] : Object.values(recorded.nodes ?? {}));
  const isTakenOut = (node: NodeStatus): boolean => {
    const edited = nodeOf(shown, node.id);
    return (!edited || (!isGroup(node) && !hasEnded(edited))) && !tree.wasTriedAgain(node);
  };
  return [{ change: "retry", restartIds: tree.nodes.filter(isTakenOut).map(({ id }) => id) }];
}

function nodeOf({ nodes = {} }: RunStatus, id: string): NodeStatus | undefined {
  return Object.hasOwn(nodes, id) ? nodes[id] : undefined;
}
