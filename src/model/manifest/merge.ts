// Defaults, laid beneath a workflow's spec or a template.
import { type DataMap, isBlank, isDataList, isDataMap, isDeeperThan } from "./data.ts";
import { MAX_NESTING } from "./limits.ts";
import { POD_LIST_KEYS } from "./pod-patch.ts";
import type { Path } from "./problem.ts";
import { fieldsForeignTo } from "./rules/placement.ts";
import { typeOf } from "./rules/sites.ts";
import type { Container } from "./schema/kubernetes.ts";
import type { Template } from "./schema/template.ts";
import { type MergeRules, strategicMerge } from "./strategic-merge.ts";

const WORKFLOW_RULES: MergeRules = {
  mode: "overlay",
  listKeys: new Map(
    Object.entries({
      ...POD_LIST_KEYS,
      templates: "name",
      parameters: "name",
      artifacts: "name",
      sidecars: "name",
      tolerations: "key",
    }),
  ),
  isTakenWhole: (path: Path, change: DataMap) =>
    path.at(-2) === "hooks" || (path.at(-2) === "parameters" && (change.value ?? change.valueFrom ?? null) !== null),
};

/**
 * One `spec` over another: a workflow's over that of its `workflowTemplateRef`, or either over an operator's defaults.
 * Neither need be valid: the result is validated afterwards.
 */
export function mergeDefaults(defaults: unknown, spec: unknown): unknown {
  const own = spec ?? {};
  if (!isDataMap(defaults) || !isDataMap(own) || isDeeperThan(MAX_NESTING, own)) return spec;
  // Only a workflow itself can ask to be suspended.
  const { suspend: _suspend, ...inherited } = defaults;
  // As in Go, `entrypoint: ""` and `volumeClaimTemplates: []` say nothing, and so hide nothing.
  const said = Object.entries(own).filter(
    ([field, value]) => value === false || !isBlank(value) || !Object.hasOwn(inherited, field),
  );
  return keepingChoices(inherited, strategicMerge(inherited, Object.fromEntries(said), WORKFLOW_RULES));
}

function argumentsOf({ arguments: values }: DataMap): readonly unknown[] {
  return isDataMap(values) && isDataList(values.parameters) ? values.parameters : [];
}

/** An argument with a value is taken whole. The `enum` of the one beneath it must hold for that value all the same. */
function keepingChoices(inherited: DataMap, merged: DataMap): DataMap {
  const choices = new Map(
    argumentsOf(inherited).flatMap((each) => (isDataMap(each) && each.enum ? [[each.name, each.enum]] : [])),
  );
  if (choices.size === 0 || !isDataMap(merged.arguments) || !isDataList(merged.arguments.parameters)) return merged;
  const parameters = merged.arguments.parameters.map((each) =>
    isDataMap(each) && choices.has(each.name) ? { ...each, enum: each.enum ?? choices.get(each.name) } : each,
  );
  return { ...merged, arguments: { ...merged.arguments, parameters } };
}

/**
 * `template` over those of `spec.templateDefaults` that suit its type: a default `script` or `timeout` passes a DAG by.
 * Its inline templates are left as they are. Changes neither argument.
 */
export function applyTemplateDefaults(defaults: Template, template: Template): Template {
  const type = typeOf(template);
  if (type === undefined) return template;
  const skipped = new Set(["name", "teardown", ...fieldsForeignTo(type)]);
  if ((template.minSuccesses ?? template.minSuccessRatio) !== undefined)
    skipped.add("minSuccesses").add("minSuccessRatio");
  // A default limit is meant for work. In Argo it never ends a wait for approval.
  if (type === "suspend") skipped.add("timeout").add("pendingTimeout").add("activeDeadlineSeconds");
  const inherited = Object.fromEntries(Object.entries(defaults).filter(([field]) => !skipped.has(field)));
  return strategicMerge(inherited, { ...template }, WORKFLOW_RULES);
}

/** As in Argo, the template's own settings win, and lists such as `env` are merged by name. */
export function withContainerDefaults(defaults: Partial<Container> | undefined, container: Container): Container {
  if (!defaults) return container;
  const own = Object.entries(container).filter(([, value]) => value === false || !isBlank(value));
  return strategicMerge(defaults, Object.fromEntries(own), WORKFLOW_RULES) as Container;
}
