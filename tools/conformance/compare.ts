// Reduces a run to the facts that must not depend on where it ran. Only the run's name is normalised.
import type { NodeValues, StoredRun } from "../../src/model/run/stored-run.ts";

export interface Facts {
  /** Nodes, with their types, phases and edges. */
  readonly graph: ReadonlyMap<string, string>;
  /** Inputs and outputs. */
  readonly values: ReadonlyMap<string, string>;
}

export function factsOf({ metadata, status }: StoredRun): Facts {
  const nodes = status?.nodes ?? {};
  const neutral = (text: string): string => text.replaceAll(metadata.name, "<run>");
  // IDs are hashes of names, the run's included. Siblings are listed in the order that they happened to start.
  const named = (ids: string[] = []): string =>
    ids
      .map((id) => neutral(nodes[id]?.name ?? `unknown node ${id}`))
      .sort()
      .join(", ");

  const graph = new Map<string, string>();
  const values = new Map<string, string>();
  const addValues = (owner: string, { parameters = [], artifacts = [], result, exitCode }: NodeValues = {}): void => {
    for (const { name, value } of parameters) values.set(`${owner} parameter ${name}`, neutral(value ?? ""));
    // Where an artifact is kept depends on the place.
    for (const { name } of artifacts) values.set(`${owner} artifact ${name}`, "it");
    if (result !== undefined) values.set(`${owner} result`, neutral(result));
    if (exitCode !== undefined) values.set(`${owner} exit code`, exitCode);
  };

  addValues("global output", status?.outputs);
  for (const node of Object.values(nodes)) {
    const name = neutral(node.name);
    graph.set(`node ${name}`, `${node.type} ${node.phase}`);
    graph.set(`${name} boundary`, named(node.boundaryID ? [node.boundaryID] : []));
    graph.set(`${name} children`, named(node.children));
    graph.set(`${name} outbound nodes`, named(node.outboundNodes));
    addValues(`${name} input`, node.inputs);
    addValues(`${name} output`, node.outputs);
  }
  return { graph, values };
}

export function differingKeys(one: ReadonlyMap<string, string>, other: ReadonlyMap<string, string>): string[] {
  return [...new Set([...one.keys(), ...other.keys()])].filter((key) => one.get(key) !== other.get(key));
}
