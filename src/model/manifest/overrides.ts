import { type DataMap, isDataList, isDataMap } from "./data.ts";

export interface WorkflowChanges {
  readonly parameters?: ReadonlyMap<string, string>;
  readonly entrypoint?: string;
  readonly name?: string;
  readonly generateName?: string;
  /** Laid over those that it has. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly serviceAccountName?: string;
  readonly priority?: number;
}

/**
 * Applies what a command line can say about a workflow. Whatever is malformed is left for validation to report, and
 * parameters keep their places, so that a problem's path still leads to the right line of the file.
 */
export function applyOverrides(
  workflow: unknown,
  { parameters, entrypoint, name, generateName, labels, serviceAccountName, priority }: WorkflowChanges,
): unknown {
  let result = workflow;
  if (generateName !== undefined) {
    result = edit(result, "metadata", ({ name: _name, ...metadata }) => ({ ...metadata, generateName }));
  }
  if (name !== undefined) result = edit(result, "metadata", (metadata) => ({ ...metadata, name }));
  if (labels)
    result = edit(result, "metadata", (metadata) => edit(metadata, "labels", (own) => ({ ...own, ...labels })));
  for (const [field, value] of Object.entries({ entrypoint, serviceAccountName, priority })) {
    if (value !== undefined) result = edit(result, "spec", (spec) => ({ ...spec, [field]: value }));
  }
  if (!parameters?.size) return result;
  return edit(result, "spec", (spec) => edit(spec, "arguments", (declared) => withValues(declared, parameters)));
}

function edit(parent: unknown, key: string, change: (child: DataMap) => unknown): unknown {
  if (!isDataMap(parent)) return parent;
  const child = parent[key] ?? {};
  return isDataMap(child) ? { ...parent, [key]: change(child) } : parent;
}

/** A parameter keeps its `enum`, so that a value from the command line is checked too. */
function withValues(declared: DataMap, values: ReadonlyMap<string, string>): DataMap {
  const written = declared.parameters ?? [];
  if (!isDataList(written)) return declared;
  const undeclared = new Map(values);
  const parameters = written.map((parameter) => {
    if (!isDataMap(parameter) || typeof parameter.name !== "string" || !values.has(parameter.name)) return parameter;
    undeclared.delete(parameter.name);
    const { valueFrom: _valueFrom, ...rest } = parameter;
    return { ...rest, value: values.get(parameter.name) };
  });
  return { ...declared, parameters: [...parameters, ...Array.from(undeclared, ([name, value]) => ({ name, value }))] };
}
