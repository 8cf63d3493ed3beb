// Questions about a graph of dependencies, answered without recursion. A node is an index.
import { groupBy } from "../../../util/lists.ts";

/** For each node, the nodes that it depends on. */
type Graph = readonly (readonly number[])[];

/** Every node after those that it depends on; or else a cycle, whose first node is also its last. */
export function sortTopologically(graph: Graph): { order: number[] } | { cycle: number[] } {
  const { order, cycle } = searchDepthFirst(graph);
  return cycle ? { cycle } : { order };
}

/** The nodes in the order in which the search leaves them, and the first cycle that it meets. */
function searchDepthFirst(graph: Graph): { order: number[]; cycle: number[] | undefined } {
  const order: number[] = [];
  let cycle: number[] | undefined;
  const states = graph.map((): "open" | "done" | undefined => undefined);
  for (const root of graph.keys()) {
    if (states[root]) continue;
    states[root] = "open";
    const trail = [{ node: root, edgesSeen: 0 }];
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const next = graph[top.node]?.[top.edgesSeen++];
      if (next === undefined) {
        states[top.node] = "done";
        order.push(top.node);
        trail.pop();
      } else if (states[next] === "open" && !cycle) {
        const nodes = trail.map(({ node }) => node);
        cycle = [...nodes.slice(nodes.indexOf(next)), next];
      } else if (!states[next]) {
        states[next] = "open";
        trail.push({ node: next, edgesSeen: 0 });
      }
    }
  }
  return { order, cycle };
}

/** For each node, a number that it shares with just those that it leads to and that lead back to it. */
export function strongComponents(graph: Graph): (number | undefined)[] {
  const dependents = graph.map((): number[] => []);
  graph.forEach((dependencies, node) => dependencies.forEach((other) => dependents[other]?.push(node)));
  const components = graph.map((): number | undefined => undefined);
  for (const root of searchDepthFirst(graph).order.reverse()) {
    const members = [root];
    for (const node of members) {
      if (components[node] !== undefined) continue;
      components[node] = root;
      for (const other of dependents[node] ?? []) members.push(other);
    }
  }
  return components;
}

interface Claim {
  readonly node: number;
  readonly ancestor: number;
}

const BITS = 32;

/**
 * The claims that are false. Storing each node's ancestors would take quadratic space, so ancestors are instead
 * followed 32 at a time, as bits, and only across the stretch of `order` in which someone asks about them.
 */
export function falseClaims<T extends Claim>(graph: Graph, order: readonly number[], claims: readonly T[]): T[] {
  const ranks = new Int32Array(graph.length);
  order.forEach((node, rank) => (ranks[node] = rank));
  const rankOf = (node: number): number => ranks[node] ?? 0;
  const dependenciesByRank = order.map((node) => (graph[node] ?? []).map(rankOf));

  const claimsByAncestor = groupBy(claims, ({ ancestor }) => rankOf(ancestor));
  const ancestors = [...claimsByAncestor].sort(([a], [b]) => a - b);

  const proven = new Set<T>();
  const masks = new Int32Array(graph.length);
  for (let start = 0; start < ancestors.length; start += BITS) {
    const batch = ancestors.slice(start, start + BITS);
    const first = batch[0]?.[0] ?? 0;
    const last = batch.flatMap(([, asked]) => asked).reduce((highest, { node }) => Math.max(highest, rankOf(node)), 0);
    batch.forEach(([rank], bit) => (masks[rank] = 1 << bit));
    for (let rank = first; rank <= last; rank++) {
      let mask = masks[rank] ?? 0;
      for (const dependency of dependenciesByRank[rank] ?? []) mask |= masks[dependency] ?? 0;
      masks[rank] = mask;
    }
    batch.forEach(([, asked], bit) => {
      for (const claim of asked) {
        if (claim.node !== claim.ancestor && (masks[rankOf(claim.node)] ?? 0) & (1 << bit)) proven.add(claim);
      }
    });
    masks.fill(0, first, Math.max(last, batch.at(-1)?.[0] ?? 0) + 1);
  }
  return claims.filter((claim) => !proven.has(claim));
}
