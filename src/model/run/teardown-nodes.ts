// The nodes of a teardown's tries. No step's node has an @ after the name of its run.
import type { EntryOfKind } from "./ledger.ts";
import { hasEnded, type NodeStatus, type StoredRun } from "./stored-run.ts";
import { endedByHand } from "./suspension.ts";

export function teardownNodeName(runName: string, key: string, tryIndex: number): string {
  return `${runName}@${key}#${tryIndex}`;
}

/** The key of the ledger's entry that a node belongs to. Undefined for a step's. */
export function teardownKeyOf(runName: string, nodeName: string): string | undefined {
  return nodeName.startsWith(`${runName}@`) ? nodeName.slice(runName.length + 1, nodeName.indexOf("#")) : undefined;
}

/** For a try that no engine goes on with, so that nothing else would end its nodes. */
export function withTryEnded(entry: EntryOfKind<"Teardown">, why: string, now: number): EntryOfKind<"Teardown"> {
  if (!entry.run) return entry;
  const ending = { ...endedByHand("Failed", why, now), verdict: { fault: "User", reason: "Stopped" } as const };
  const nodes = Object.values(entry.run.nodes).map(
    (node) => [node.id, hasEnded(node) ? node : { ...node, ...ending }] as const,
  );
  return { ...entry, run: { ...entry.run, nodes: Object.fromEntries(nodes) } };
}

/** The run as a reader sees it, with the latest try of each teardown among its nodes, in the order in which they run. */
export function withTries(run: StoredRun): StoredRun {
  const tried = Object.values(run.status?.ledger ?? {}).flatMap((entry) =>
    entry.kind === "Teardown" && entry.run ? entry : [],
  );
  if (tried.length === 0) return run;
  const nodes = { ...run.status?.nodes };
  for (const entry of tried.sort((a, b) => b.rank - a.rank)) Object.assign(nodes, entry.run?.nodes);
  return { ...run, status: { ...run.status, nodes } };
}

/** The nodes that have this ID among them, if any do. The ledger is only searched for a node that is no step's. */
export function nodesAround(run: StoredRun, id: string): Readonly<Record<string, NodeStatus>> {
  const { nodes = {} } = run.status ?? {};
  return Object.hasOwn(nodes, id) ? nodes : (withTries(run).status?.nodes ?? nodes);
}
