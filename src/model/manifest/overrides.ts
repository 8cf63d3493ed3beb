import { type DataMap, isDataList, isDataMap } from "./data.ts";

export interface WorkflowChanges {
  readonly parameters?: ReadonlyMap<string, string>;
  readonly entrypoint?: string;
  readonly name?: string;
  readonly generateName?: string;
  /** Laid over those that it has. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReference?: object;
  readonly serviceAccountName?: string;
  readonly podPriorityClassName?: string;
  readonly priority?: number;
}

/**
 * Applies what a command line can say about a workflow. Whatever is malformed is left for validation to report, and
 * parameters keep their places, so that a problem's path still leads to the right line of the file.
 */
export function applyOverrides(workflow: unknown, changes: WorkflowChanges): unknown {
  const {
    parameters,
    name,
    generateName,
    ownerReference,
    entrypoint,
    serviceAccountName,
    podPriorityClassName,
    priority,
  } = changes;
  let result = workflow;
  if (generateName !== undefined) {
    result = edit(result, "metadata", ({ name: _name, ...metadata }) => ({ ...metadata, generateName }));
  }
  if (name !== undefined) result = edit(result, "metadata", (metadata) => ({ ...metadata, name }));
  for (const section of ["labels", "annotations"] as const) {
    const added = changes[section];
    if (added)
      result = edit(result, "metadata", (metadata) => edit(metadata, section, (own) => ({ ...own, ...added })));
  }
  if (ownerReference)
    result = edit(result, "metadata", (metadata) => ({ ...metadata, ownerReferences: [ownerReference] }));
  for (const [field, value] of Object.entries({ entrypoint, serviceAccountName, podPriorityClassName, priority })) {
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
