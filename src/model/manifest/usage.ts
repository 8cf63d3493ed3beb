// What a run uses of a spec. Only an error in that keeps the run from starting: any other waits for a call.
import * as z from "zod";
import { groupBy } from "../../util/lists.ts";
import { conform } from "./conform.ts";
import { isDataList, mapAt, memberAt, replaced } from "./data.ts";
import { Findings, type Place } from "./findings.ts";
import { formatPath, type Path, type Problem } from "./problem.ts";
import { type Call, callsOfTemplate, everyCall, handlersOfSpec, sourceOf, type SourceRef } from "./rules/imports.ts";
import { GROUP_TYPES, hasType, Site } from "./rules/sites.ts";
import { hasTag } from "./rules/tags.ts";
import type { Arguments } from "./schema/parameters.ts";
import type { DagTask, Template } from "./schema/template.ts";
import { type WorkflowSpec, workflowSpecSchema } from "./schema/workflow.ts";

/** Whether a condition or a tag decides that a template is called. All that a teardown leads to is `vital`. */
export const USE = { none: 0, possible: 1, certain: 2, vital: 3 } as const;

type Use = (typeof USE)[keyof typeof USE];
type FindImported = (source: SourceRef, name: string) => Template | undefined;

/** Without `findImported`, it stops at the edge of this spec. */
export function usageOf(spec: WorkflowSpec, findImported?: FindImported): (template: Template | undefined) => Use {
  const own = groupBy(spec.templates ?? [], ({ name }) => name);
  const uses = new Map<Template | undefined, Use>();
  const pending: [template: Template, use: Use, within?: SourceRef][] = [];
  const reach = (template: Template | undefined, use: Use, within?: SourceRef): void => {
    if (!template || use <= (uses.get(template) ?? USE.none)) return;
    uses.set(template, use);
    pending.push([template, use, within]);
  };
  let mayCallAny = false;
  const follow = (call: Partial<DagTask>, use: Use, within?: SourceRef): void => {
    const { template: name = "", templateRef, inline } = call;
    const source = templateRef ? sourceOf(templateRef) : within;
    if (inline) reach(inline, use, within);
    else if (source) reach(findImported?.(source, templateRef?.template ?? name), use, source);
    else if (!hasTag(name)) for (const template of own.get(name) ?? []) reach(template, use);
    else if (!mayCallAny) {
      mayCallAny = true;
      for (const template of spec.templates ?? []) reach(template, USE.possible);
    }
  };
  const useOf = ({ isConditional }: Call, caller: Use): Use =>
    isConditional && caller !== USE.vital ? USE.possible : caller;

  follow({ template: spec.entrypoint }, USE.certain);
  for (const call of handlersOfSpec(new Site(spec))) follow(call.site.value, useOf(call, USE.certain));
  for (const [template, use, within] of pending) {
    for (const call of callsOfTemplate(new Site(template))) {
      follow(call.site.value, call.site.value === template.teardown ? USE.vital : useOf(call, use), within);
    }
  }
  return (template) => uses.get(template) ?? USE.none;
}

/** The index in `templates` of the one that a path leads into. */
export function templateIndexIn(specPath: Path): (path: Path) => number | undefined {
  return (path) => {
    const [field, index] = path.slice(specPath.length);
    const isInSpec = specPath.every((part, depth) => path[depth] === part);
    return isInSpec && field === "templates" && typeof index === "number" ? index : undefined;
  };
}

/** Whether a path leads into a template that the run needs less than `use`. */
export function isInLessUsed({ value, path }: Site<WorkflowSpec>, use: Use): (place: Place) => boolean {
  const [useOf, indexOf] = [usageOf(value), templateIndexIn(path)];
  return (place) => {
    const index = indexOf(place.path);
    return index !== undefined && useOf(value.templates?.[index]) < use;
  };
}

/**
 * As `conform`, but a template that does not fit is kept as its name and its `faults`. So are the fields of the spec left
 * out that do not fit and that `mayLack` allows. All the errors are in `findings`.
 */
export function conformInParts<T>(
  schema: z.ZodType<T>,
  object: unknown,
  findings: Findings,
  specPath: Path,
  mayLack: (field: unknown) => boolean = () => false,
): T | undefined {
  const whole = conform(schema, object, findings);
  if (whole) return whole;
  const indexOf = templateIndexIn(specPath);
  const faults = findings.errorsBy(
    (path) => indexOf(path) ?? (path[0] === specPath[0] ? path[specPath.length] : undefined),
  );
  if ([...faults.keys()].some((part) => typeof part !== "number" && !mayLack(part))) return undefined;

  const spec = Object.entries(mapAt(memberAt(object, ...specPath))).filter(([field]) => !faults.has(field));
  const written = memberAt(object, ...specPath, "templates");
  const templates = (isDataList(written) ? written : []).map((template, index) => {
    const name = memberAt(template, "name");
    return faults.has(index) ? { name: typeof name === "string" ? name : undefined } : template;
  });
  const rest = conform(schema, replaced(object, specPath, { ...Object.fromEntries(spec), templates }), new Findings());
  const read = memberAt(rest, ...specPath, "templates");
  for (const [index, template] of isDataList(read) ? read.entries() : []) {
    if (faults.has(index)) Object.assign(mapAt(template), { faults: faults.get(index) });
  }
  return rest;
}

/** The shape of a spec alone. Undefined if what a run is certain to use does not fit. */
export function conformSpec(data: unknown, findings: Findings): WorkflowSpec | undefined {
  const read = conformInParts(specHolderSchema, { spec: data }, findings, ["spec"]);
  if (read && findings.hasErrors) findings.tolerate(isInLessUsed(new Site(read.spec, ["spec"]), USE.certain));
  return findings.hasErrors ? undefined : read?.spec;
}

const specHolderSchema = z.strictObject({ spec: workflowSpecSchema });

/** Marks each of the spec's templates that has errors, so that a call of it fails. */
export function markFaults({ value, path, findings }: Site<WorkflowSpec>): void {
  const faults: ReadonlyMap<number | undefined, Problem[]> = findings.errorsBy(templateIndexIn(path));
  for (const [index, template] of value.templates?.entries() ?? []) {
    if (faults.has(index)) template.faults = faults.get(index);
  }
}

/**
 * Whether an error is in a value that nothing reads, or is a tag that Argo does not check and passes on as text.
 * `toWritten` leads to where a field of a template came from.
 */
export function isInIdleValue(spec: Site<WorkflowSpec>, toWritten: (path: Path) => Path): (place: Place) => boolean {
  const untaken = new Set(untakenArguments(spec).map(formatPath));
  const inSpec = (path: Path): Path => path.slice(spec.path.length);
  return ({ path, rule, culprit = "" }) => {
    if (untaken.has(formatPath(path.slice(0, path.lastIndexOf("arguments") + 3)))) return true;
    if (rule !== "unknown-variable" || inSpec(path)[0] !== "templates") return false;
    if (/^workflow\.(?:creationTimestamp|duration|scheduledTime)/.test(culprit)) return true;
    if (inSpec(toWritten(path))[0] === "templateDefaults") return true;
    const depth = Math.max(2, inSpec(path).lastIndexOf("inline") + 1);
    const template: Template = mapAt(memberAt(spec.value, ...inSpec(path).slice(0, depth)));
    return isUnchecked(spec.value, template, inSpec(path).slice(depth));
  };
}

/** Argo checks the tags of a template with made-up arguments, and of a steps or DAG template only those in its calls. */
function isUnchecked(spec: WorkflowSpec, template: Template, [field, list, index]: Path): boolean {
  if (field !== "inputs" || list !== "parameters") {
    return hasType(template, GROUP_TYPES) && !["steps", "dag", "outputs", "teardown"].includes(String(field));
  }
  const name = template.inputs?.parameters?.[Number(index)]?.name;
  return template.name !== spec.entrypoint || Boolean(spec.arguments?.parameters?.some((each) => each.name === name));
}

/** The paths of those that the template which is called has no input for. */
function untakenArguments(spec: Site<WorkflowSpec>): Path[] {
  const own = new Map(spec.value.templates?.map((template) => [template.name, template]));
  const untaken = (
    given: Site<Arguments | undefined>,
    list: keyof Arguments,
    callees: (Template | undefined)[],
  ): Path[] => {
    if (callees.some((callee) => !callee || callee.faults)) return [];
    const taken = new Set(callees.flatMap((callee) => callee?.inputs?.[list]?.map(({ name }) => name) ?? []));
    const args: Site<readonly { name?: string }[] | undefined> = given.at(list);
    return args.items().flatMap(({ value: { name = "" }, path }) => (taken.has(name) || hasTag(name) ? [] : [path]));
  };
  const calleeOf = ({ template, inline }: Partial<DagTask>): Template | undefined => inline ?? own.get(template ?? "");
  const ofCalls = everyCall(spec)
    .filter(({ site }) => site.value.arguments && site.path.at(-1) !== "teardown")
    .flatMap(({ site }) =>
      (["parameters", "artifacts"] as const).flatMap((list) =>
        untaken(site.at("arguments"), list, [calleeOf(site.value)]),
      ),
    );
  // A run's parameters are variables too, but its artifacts go only to these.
  const roots = [{ template: spec.value.entrypoint }, ...handlersOfSpec(spec).map(({ site }) => site.value)];
  return [...ofCalls, ...untaken(spec.at("arguments"), "artifacts", roots.map(calleeOf))];
}
