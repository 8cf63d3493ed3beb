// Which recorded steps a retry's parameters give something else than they had. It walks the stored nodes, and evaluates
// each call under the old spec and under the new.
import { extendScope } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import { ActionRefusal, catchTemplateError, TemplateError } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { describeProblem, isError } from "../../model/manifest/problem.ts";
import type { SourceRef } from "../../model/manifest/rules/imports.ts";
import { isLoop } from "../../model/manifest/rules/sites.ts";
import type { Arguments } from "../../model/manifest/schema/parameters.ts";
import type { Step, Template } from "../../model/manifest/schema/template.ts";
import { podScope } from "../tasks/pod/plan.ts";
import { conformSpec } from "../../model/manifest/usage.ts";
import { exitHandlerName, type NodeTree } from "../../model/run/node-tree.ts";
import { changedFields } from "../../model/run/spec.ts";
import {
  attemptName,
  isCarriedOver,
  type NodeStatus,
  type NodeValues,
  type RunStatus,
  type StoredRun,
} from "../../model/run/stored-run.ts";
import type { StoredParameter } from "../../model/run/stored-values.ts";
import { memoizeWeakly, once } from "../../util/memoize.ts";
import { successOf } from "../graph/boundary.ts";
import { recordedList } from "../graph/loop.ts";
import { exitHookOf, skipOf } from "../graph/step.ts";
import { type Attempt, attemptOf, attemptVariables } from "../policies/retry/history.ts";
import type { FindConfigMap } from "../scope/config-maps.ts";
import { inputScope, inputsOf } from "../scope/inputs.ts";
import { evaluateLoop, itemSuffix, type ItemValue, itemVariables, loopOver } from "../scope/items.ts";
import { forHookCall } from "../scope/outputs.ts";
import { runArguments } from "../scope/parameters.ts";
import { resolveFully } from "../scope/resolve.ts";
import { loopVariables, nodeVariables, type SiblingKind, Siblings } from "../scope/siblings.ts";
import { evaluateStepNames, withStepNames } from "../scope/step-names.ts";
import { type Callee, resolveTarget, type Target } from "../scope/templates.ts";
import { NodeTable } from "../state/node-table.ts";
import { type Work, workOf } from "../tasks/work.ts";
import type { Loss } from "./losses.ts";
import type { KeptInputs, Outdated } from "./retry-plan.ts";
import { both, differ, type Pair, type Side, Sides } from "./sides.ts";

export interface Changes {
  readonly losses: readonly Loss[];
  readonly outdated: readonly Outdated[];
  readonly keptInputs: KeptInputs;
  /** Those that keep their values. */
  readonly evaluatedParameters: RunStatus["evaluatedParameters"];
}

/** One that may give another value later. */
const VARYING_TAG = /\{\{(?:=|\s*workflow\.(?:outputs|duration))/;

const TEMPLATE_CHANGED = "they call another template now";
const INPUTS_CHANGED = "their inputs have changed";
const LIST_CHANGED = "the list of their loop has changed";

interface Call {
  readonly target: Target;
  readonly args: Arguments | undefined;
  readonly scope: Scope;
  readonly source?: SourceRef | undefined;
}

/** A step of a template, as it was and as it is. */
interface Member {
  readonly kind: SiblingKind;
  readonly steps: Pair<Step>;
  readonly sources: Pair<SourceRef | undefined>;
  readonly node: NodeStatus | undefined;
  /** What the items of a loop hang under. */
  readonly group: NodeStatus | undefined;
  readonly items: readonly (readonly [suffix: string, node: NodeStatus])[];
}

/** `resolvedSpec` is the one that the retry takes up. Leaves `run` as it is. */
export function changesUnder(run: StoredRun, tree: NodeTree, resolvedSpec: unknown, now: number): Changes {
  const { resolvedSpec: former, evaluatedParameters, storedTemplates, nodes } = run.status ?? {};
  const edited = former === undefined ? [] : changedFields(former, resolvedSpec);
  const isEdited = edited.length > 0;
  const mayVary = VARYING_TAG.test(JSON.stringify([former, storedTemplates]));
  const before = isEdited || mayVary ? conformSpec(former, new Findings()) : undefined;
  const none = { losses: [], outdated: [], keptInputs: new Map() };
  if (!before) return { ...none, evaluatedParameters };
  const findings = new Findings();
  const after = isEdited ? conformSpec(resolvedSpec, findings) : before;
  if (after && edited.includes("workflowTemplateRef")) {
    // That template has not been read yet, so nothing says that it would give a step the same.
    const root = tree.named(run.metadata.name);
    return { ...none, losses: root ? [{ node: root, why: TEMPLATE_CHANGED }] : [], evaluatedParameters: undefined };
  }
  if (after) return new Comparison(new Sides(run, tree, [before, after], now), tree, now).changes();
  if (!nodes) return { ...none, evaluatedParameters: undefined };
  // To take it up would lose the spec that the results so far belong to.
  throw new ActionRefusal(`its spec is invalid: ${findings.problems.filter(isError).map(describeProblem).join("; ")}`);
}

/** Reads no ConfigMap: each key of each has a value of its own. */
const anyConfigMap: FindConfigMap = (name) => ({
  metadata: { labels: new Map([[LABEL.configMapType, "Parameter"]]), annotations: new Map() },
  data: Object.assign(new Map<string, string>(), { get: (key: string) => `${name}/${key}` }),
});

class Comparison {
  readonly #losses: Loss[] = [];
  readonly #outdated: Outdated[] = [];
  readonly #keptInputs = new Map<NodeStatus, StoredParameter[]>();
  readonly #sides: Sides;
  readonly #tree: NodeTree;
  readonly #nodes: () => NodeTable;
  readonly #workOf = memoizeWeakly((template: Template): Work => workOf(template, this.#sides.specs[1]));

  constructor(sides: Sides, tree: NodeTree, now: number) {
    this.#sides = sides;
    this.#tree = tree;
    this.#nodes = once(() => new NodeTable(sides.records[0], () => now));
  }

  changes(): Changes {
    const root = this.#tree.named(this.#sides.records[0].run.metadata.name);
    const calls = both((side) => ({
      target: { template: this.#sides.specs[side].entrypoint },
      args: runArguments(this.#sides.records[side].status, this.#sides.specs[side]),
      scope: this.#sides.globals[side],
    }));
    if (root) this.#reviewCall(root, calls);
    const { evaluatedParameters } = this.#sides.records[1].status;
    return { losses: this.#losses, outdated: this.#outdated, keptInputs: this.#keptInputs, evaluatedParameters };
  }

  #lose(node: NodeStatus, why: string): void {
    this.#losses.push({ node: this.#tree.lastAttemptOf(node), why });
  }

  #calleeOf({ target, scope, source }: Omit<Call, "args">, side: Side, node: NodeStatus | undefined): Callee {
    return this.#sides.templates[side].find(resolveTarget(target, scope, node), source, () => undefined);
  }

  #reviewCall(node: NodeStatus, calls: Pair<Call>, caller?: [name: string, value: string]): void {
    const last = this.#tree.lastAttemptOf(node);
    const hasSteps = last.type === "Steps" || last.type === "DAG";
    // With no edit there are only the inputs of templates to keep.
    if (!hasSteps && !this.#sides.isEdited) return;
    this.#sides.moment = node.startedAt;
    const chosen = (side: Side): unknown => {
      const { template, templateRef } = resolveTarget(calls[side].target, calls[side].scope);
      return templateRef ?? template;
    };
    const [former, callee] = this.#sides.evaluate((side) => this.#calleeOf(calls[side], side, node));
    if (this.#sides.differs(chosen)) return this.#lose(node, TEMPLATE_CHANGED);
    if (former instanceof TemplateError || callee instanceof TemplateError) return;
    const { template } = callee;
    const variables = new Map([["node.name", node.name], ...(caller ? [caller] : [])]);
    const outer = both((side) =>
      extendScope(calls[side].target.inline ? calls[side].scope : this.#sides.globals[side], variables),
    );
    // The template is the new one on both sides: to mend it takes back nothing that it has done.
    const inputsOn = (side: Side): NodeValues | undefined => inputsOf(template, calls[side], outer[side], anyConfigMap);
    const [had, gets] = this.#sides.evaluate(inputsOn);
    const isUnknown = had instanceof TemplateError || gets instanceof TemplateError;
    const args = (side: Side): unknown => substituteLeniently(calls[side].args, calls[side].scope);
    if (isUnknown && (differ([had, gets]) || this.#sides.differs(args))) return this.#lose(node, INPUTS_CHANGED);
    const inputs = isUnknown
      ? both(() => node.inputs ?? {})
      : withRecordedValues([had, gets], node.inputs?.parameters ?? node.keptInputs);
    const attemptScope = attemptVariables(this.#attemptsBefore(last, node), true);
    const scopes = both((side) => extendScope(inputScope(outer[side], inputs[side]), attemptScope));
    if (hasSteps) {
      this.#keepDrawnInputs(node, inputs, inputsOn);
      if (!node.memoizationStatus?.hit) return this.#reviewTemplate(last, [former, callee], scopes);
      if (differ(inputs)) return this.#lose(node, INPUTS_CHANGED);
    }
    const work = this.#workOf(template);
    if (this.#sides.differs((side) => work(inputs[side], podScope(template, scopes[side], node.id)))) {
      this.#lose(node, INPUTS_CHANGED);
    }
  }

  #attemptsBefore(last: NodeStatus, step: NodeStatus): Attempt[] {
    const attempts = [];
    for (let index = 0; last !== step; index++) {
      const each = this.#tree.named(attemptName(step.name, index)) ?? step;
      if (each === last) break;
      attempts.push(attemptOf(each, this.#nodes()));
    }
    return attempts;
  }

  /** If the template goes on, its inputs are evaluated anew, but for those that would then come out differently. */
  #keepDrawnInputs(
    node: NodeStatus,
    [had, gets]: Pair<NodeValues>,
    inputsOn: (side: Side) => NodeValues | undefined,
  ): void {
    const [usual, other] = this.#sides.onTwoOccasions(() => inputsOn(1)?.parameters);
    if (usual instanceof TemplateError || other instanceof TemplateError) return;
    // An earlier retry has given the node a new start, so it alone knows of what varied before that.
    const varies = ({ name }: StoredParameter, index: number): boolean =>
      usual?.[index]?.value !== other?.[index]?.value || Boolean(node.keptInputs?.some((each) => each.name === name));
    const kept = gets.parameters?.filter((each, index) => each === had.parameters?.[index] && varies(each, index));
    if (kept?.length) this.#keptInputs.set(node, kept);
  }

  #reviewTemplate(node: NodeStatus, written: Pair<Callee>, outer: Pair<Scope>): void {
    if (this.#sides.differs((side) => evaluateStepNames(written[0].template, outer[side]))) {
      return this.#lose(node, "the names or dependencies of their steps have changed");
    }
    const callees = both((side): Callee => {
      const { template, source } = written[side];
      const names = catchTemplateError(() => evaluateStepNames(template, outer[side], node.stepNames));
      return { template: withStepNames(template, names instanceof TemplateError ? node.stepNames : names), source };
    });
    const siblings = new Siblings(node.type === "DAG" ? "tasks" : "steps");
    const scopes = both((side) => extendScope(outer[side], siblings));
    const members = this.#membersOf(node, callees);
    for (const member of members) this.#publish(member, siblings, scopes[0]);
    for (const member of members) {
      if (member.steps.some(isLoop)) this.#reviewLoop(member, scopes);
      else if (member.node) this.#reviewStep(member, member.node, scopes);
    }
    this.#sides.moment = node.finishedAt;
    if (this.#sides.differs((side) => resolveFully(callees[side].template.dag?.target, scopes[side]))) {
      this.#outdated.push({ node, why: "their target has changed", forgetsTarget: true });
    } else if (
      node.phase === "Succeeded" &&
      this.#sides.differs((side) => successOf(callees[1].template, scopes[side]))
    ) {
      this.#outdated.push({ node, why: "their outputs have changed" });
    }
  }

  #membersOf(owner: NodeStatus, callees: Pair<Callee>): Member[] {
    const tree = this.#tree;
    const kind = owner.type === "DAG" ? "tasks" : "steps";
    const sources = both((side) => callees[side].source);
    const [before, after] = both((side) => {
      const { steps = [], dag } = callees[side].template;
      const groups = dag ? [dag.tasks] : steps;
      const named = (step: Step, index: number): string => `${owner.name}${dag ? "" : `[${index}]`}.${step.name}`;
      return new Map(groups.flatMap((group, index) => group.map((step) => [named(step, index), step] as const)));
    });
    for (const [name, step] of after) {
      // What has ended starts nothing, so it would pass for having done this step too.
      const around = before.has(name) ? undefined : (tree.named(name.slice(0, -step.name.length - 1)) ?? owner);
      if (around) this.#outdated.push({ node: around, why: `the step ${step.name} is new` });
    }
    return Array.from(before, ([name, step]): Member => {
      const found = tree.named(name);
      const node = found?.type === "TaskGroup" ? undefined : found;
      const group = kind === "steps" ? tree.named(name.slice(0, -step.name.length - 1)) : node ? undefined : found;
      const items = (group && isLoop(step) ? tree.next(group) : [])
        .filter((item) => item.name.startsWith(`${name}(`))
        .map((item) => [item.name.slice(name.length), item] as const);
      return { kind, steps: [step, after.get(name) ?? step], sources, node, group, items };
    });
  }

  #publish({ steps: [step], sources: [source], node, group, items }: Member, siblings: Siblings, scope: Scope): void {
    const ended = items.map(([, item]) => this.#outcomeOf(item));
    const subject = node ? this.#outcomeOf(node) : group;
    if (!subject) return;
    siblings.add(step.name, (prefix) => {
      const callee = catchTemplateError(() => this.#calleeOf({ target: step, scope, source }, 0, node ?? ended[0]));
      const template: Template | undefined = callee instanceof TemplateError ? undefined : callee.template;
      return isLoop(step)
        ? loopVariables(prefix, subject, ended, template)
        : nodeVariables(prefix, subject, template, this.#nodes());
    });
  }

  #outcomeOf(node: NodeStatus): NodeStatus {
    return node.type === "Retry" ? node : this.#tree.lastAttemptOf(node);
  }

  #reviewLoop(member: Member, scopes: Pair<Scope>): void {
    const { steps, node, group, items } = member;
    this.#sides.moment = (node ?? group)?.startedAt;
    const loops = this.#sides.evaluate((side) => evaluateLoop(steps[side], scopes[side]));
    const [former, latest] = both((side) => (loops[side] instanceof TemplateError ? [] : loops[side].values));
    const lists = both((side) => (loops[side] instanceof TemplateError ? loops[side] : loops[side].list));
    const isChanged = differ(lists);
    if (node?.phase === "Omitted") return;
    // It was empty, or could not be read, or is no loop any more.
    if (node && (isChanged || !steps.every(isLoop))) this.#lose(node, LIST_CHANGED);
    if (node || !group) return;
    const recorded = recordedList(group, steps[0]);
    const had = recorded && differ([recorded, lists[0]]) ? loopOver(recorded, scopes[0]).values : former;
    const gets = isChanged ? latest : had;
    if (isChanged) this.#outdated.push({ node: group, why: LIST_CHANGED, loop: steps[0].name });
    for (const [suffix, item] of items) {
      const index = Number.parseInt(suffix.slice(1), 10);
      const value = gets[index];
      if (isChanged && (!value || itemSuffix(index, value) !== suffix)) this.#lose(item, LIST_CHANGED);
      else this.#reviewStep(member, item, [withItem(scopes[0], had[index]), withItem(scopes[1], value)]);
    }
  }

  #reviewStep({ kind, steps, sources }: Member, node: NodeStatus, scopes: Pair<Scope>): void {
    if (node.phase === "Omitted") return;
    this.#sides.moment = node.startedAt;
    const wasSkipped = node.phase === "Skipped" && !isCarriedOver(node);
    if (this.#sides.differs((side) => substituteLeniently(steps[side].when, scopes[side]))) {
      const [, skip] = this.#sides.evaluate((side) => skipOf(steps[side], scopes[side]));
      const isSame = !(skip instanceof TemplateError) && Boolean(skip) === wasSkipped;
      if (!isSame) return this.#lose(node, "their condition has changed");
    }
    if (wasSkipped) return;
    const { name } = steps[0];
    const callOf = (side: Side, target: Target & Pick<Step, "arguments">, scope: Scope): Call => ({
      target,
      args: target.arguments,
      scope,
      source: sources[side],
    });
    this.#reviewCall(
      node,
      both((side) => callOf(side, steps[side], scopes[side])),
      [`${kind}.name`, name],
    );

    if (!steps[1].hooks && !steps[1].onExit) return;
    const hooks = Object.entries(steps[1].hooks ?? {}).map(
      ([key, hook]) => [`${node.name}.hooks.${key}`, hook] as const,
    );
    for (const [hookName, hook] of [...hooks, [exitHandlerName(node.name), exitHookOf(steps[1])] as const]) {
      const hooked = this.#tree.named(hookName);
      if (!hook || !hooked) continue;
      const own = nodeVariables(`${kind}.${name}`, this.#outcomeOf(node), undefined, this.#nodes());
      this.#reviewCall(
        hooked,
        both((side) => callOf(side, hook, forHookCall(extendScope(scopes[side], own)))),
      );
    }
  }
}

function withItem(scope: Scope, item: ItemValue | undefined): Scope {
  return item ? extendScope(scope, itemVariables(item)) : scope;
}

/** An input that the edit does not touch has the value that the step really got. */
function withRecordedValues(
  inputs: Pair<NodeValues | undefined>,
  recorded: NodeValues["parameters"],
): Pair<NodeValues> {
  return both((side) => ({
    ...inputs[side],
    parameters: inputs[side]?.parameters?.map((parameter, index) => {
      const isSame = inputs[0]?.parameters?.[index]?.value === inputs[1]?.parameters?.[index]?.value;
      return (isSame && recorded?.find(({ name }) => name === parameter.name)) || parameter;
    }),
  }));
}
