// Reads a run's nodes in terms that do not depend on its generated name, which becomes "wf".
import { expect } from "vitest";
import type { NodeStatus, StoredRun } from "../../src/model/run/stored-run.ts";
import { conditionOf, nodeNamed, nodesOf } from "../support/workflows.ts";

/** Written apart from the engine's own, so that it can check it. */
export function fnv1a(text: string): number {
  return Buffer.from(text).reduce((hash, byte) => Math.imul(hash ^ byte, 16777619) >>> 0, 2166136261);
}

function shortName(run: StoredRun, id: string) {
  return run.status?.nodes?.[id]?.name.replace(run.metadata.name, "wf") ?? `unknown node ${id}`;
}

function byNode<T>(run: StoredRun, read: (node: NodeStatus) => T | undefined): Record<string, T> {
  const entries = nodesOf(run).map((node) => [shortName(run, node.id), read(node)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Each node's type and phase, as in "Pod Succeeded". */
export function statesOf(run: StoredRun) {
  return byNode(run, (node) => `${node.type} ${node.phase}`);
}

/** For each node that has any, the sorted names in this field. */
export function edgesOf(run: StoredRun, field: "children" | "outboundNodes" = "children") {
  return byNode(run, (node) => (node[field]?.length ? node[field].map((id) => shortName(run, id)).sort() : undefined));
}

export function boundariesOf(run: StoredRun) {
  return byNode(run, (node) => (node.boundaryID ? shortName(run, node.boundaryID) : undefined));
}

export function valuesOf(values: NodeStatus["outputs"]) {
  return Object.fromEntries((values?.parameters ?? []).map(({ name, value }) => [name, value]));
}

/** The output parameters of the node with this display name, or of the root. */
export function outputsOf(run: StoredRun, displayName = run.metadata.name) {
  return valuesOf(nodeNamed(run, displayName).outputs);
}

/** Also checks what holds for every run: Argo's node IDs, no dangling edge, nothing unfinished, and cleanup. */
export function expectEnding(run: StoredRun, phase: string) {
  const { name } = run.metadata;
  const messages = nodesOf(run).flatMap((node) => (node.message ? [`${node.name}: ${node.message}`] : []));
  expect(run.status?.phase, [run.status?.message, ...messages].join("\n")).toBe(phase);
  expect(conditionOf(run, "CleanedUp")?.status).toBe("True");

  const nodes = run.status?.nodes ?? {};
  for (const [key, node] of Object.entries(nodes)) {
    const id = node.name === name ? name : `${name}-${fnv1a(node.name)}`;
    expect([key, node.id], node.name).toEqual([id, id]);
    expect(node.phase, node.name).not.toMatch(/Pending|Running/);
    expect(node.finishedAt, node.name).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
    const edges = [...(node.children ?? []), ...(node.outboundNodes ?? [])];
    expect(Object.keys(nodes), node.name).toEqual(expect.arrayContaining(edges));
  }
}
