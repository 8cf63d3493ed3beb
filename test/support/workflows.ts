// Builders for workflows, and readers for finished runs.
import type { NodeStatus, StoredRun } from "../../src/model/run/stored-run.ts";

export const SHELL_IMAGE = "busybox:1.37";

/** The first template is the entrypoint. */
export function workflow(templates: { name: string; [field: string]: unknown }[], spec = {}, metadata = {}) {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: { ...("name" in metadata ? {} : { generateName: "test-" }), ...metadata },
    spec: { entrypoint: templates[0]?.name, templates, ...spec },
  };
}

/** A container template that runs `script` with `sh -c`. `container` adds to its container, the rest to the template. */
export function shell(name: string, script: string, { container = {}, ...template }: Record<string, unknown> = {}) {
  return {
    name,
    container: { image: SHELL_IMAGE, command: ["sh", "-c", script], ...(container as object) },
    ...template,
  };
}

/** `{ parameters: [...] }`, for `arguments`, or for `inputs` with values. */
export function parameters(values: Record<string, unknown>) {
  return { parameters: Object.entries(values).map(([name, value]) => ({ name, value })) };
}

/** `{ inputs: ... }`, to spread into a template. */
export function inputs(...names: string[]) {
  return { inputs: { parameters: names.map((name) => ({ name })) } };
}

/** An entry for `volumeClaimTemplates`. */
export function claim(name: string, accessMode = "ReadWriteOnce") {
  return { metadata: { name }, spec: { accessModes: [accessMode], resources: { requests: { storage: "1Mi" } } } };
}

export function nodesOf(run: StoredRun): NodeStatus[] {
  return Object.values(run.status?.nodes ?? {});
}

/** The one node with this display name. */
export function nodeNamed(run: StoredRun, displayName: string): NodeStatus {
  const [node, ...others] = nodesOf(run).filter((candidate) => candidate.displayName === displayName);
  if (node && others.length === 0) return node;
  const names = nodesOf(run).map((candidate) => candidate.displayName);
  throw new Error(`Expected one node shown as "${displayName}" among: ${names.join(", ")}\n${run.status?.message}`);
}

export function conditionOf(run: StoredRun, type: string) {
  return run.status?.conditions?.find((condition) => condition.type === type);
}
