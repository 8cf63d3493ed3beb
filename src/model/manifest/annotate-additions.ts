// Writes each addition to the format as an annotation too. It takes a spec that may not be valid.
import { OUR_PREFIX } from "../keys.ts";
import { type DataMap, isDataList, isDataMap, isDeeperThan } from "./data.ts";
import { additionFields } from "./schema/policies.ts";
import { templateAdditionFields } from "./schema/template.ts";

/** Validation refuses a spec long before this. */
const MAX_DEPTH = 500;

/** The spec with its templates annotated, the same object if none needs it, and the annotations for the workflow. */
export function annotateAdditions(spec: unknown): { spec: unknown; annotations: Record<string, string> } {
  if (!isDataMap(spec) || isDeeperThan(MAX_DEPTH, spec)) return { spec, annotations: {} };
  const annotated = change(change(spec, "templates", each(annotateTemplate)), "templateDefaults", annotateTemplate);
  return { spec: annotated, annotations: annotationsFor(spec, additionFields) };
}

function annotationsFor(owner: DataMap, additions: object): Record<string, string> {
  const fields = Object.keys(additions).filter((field) => (owner[field] ?? undefined) !== undefined);
  return Object.fromEntries(fields.map((field) => [OUR_PREFIX + field, JSON.stringify(owner[field])]));
}

export function annotateTemplate(template: unknown): unknown {
  const annotateStep = (step: unknown): unknown => change(step, "inline", annotateTemplate);
  const withSteps = change(template, "steps", each(each(annotateStep)));
  const result = change(withSteps, "dag", (dag) => change(dag, "tasks", each(annotateStep)));
  const added = isDataMap(result) ? annotationsFor(result, templateAdditionFields) : {};
  if (Object.keys(added).length === 0) return result;
  const extend = (own: unknown): unknown => (isDataMap(own) ? { ...own, ...added } : (own ?? added));
  return change(result, "metadata", (metadata) => change(metadata ?? {}, "annotations", extend));
}

function change(data: unknown, key: string, update: (value: unknown) => unknown): unknown {
  if (!isDataMap(data)) return data;
  const value = update(data[key]);
  return value === data[key] ? data : { ...data, [key]: value };
}

function each(update: (value: unknown) => unknown): (list: unknown) => unknown {
  return (list) => {
    if (!isDataList(list)) return list;
    const members = list.map(update);
    return members.every((member, index) => member === list[index]) ? list : members;
  };
}
