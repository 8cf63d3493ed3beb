// A run before an edit of its spec, and after it. Both sides are evaluated at one time and with the same random numbers,
// so that nothing but the edit can make a difference.
import { attempt } from "../../expression/errors.ts";
import { extendScope, type Layer } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import type { NodeTree } from "../../model/run/node-tree.ts";
import type { NodeStatus, RunStatus, StoredRun } from "../../model/run/stored-run.ts";
import { compareTimes } from "../../model/time.ts";
import { fnv1a } from "../../util/hash.ts";
import { groupBy } from "../../util/lists.ts";
import { type Environment, globalScope } from "../scope/globals.ts";
import { Templates } from "../scope/templates.ts";
import { applyWorkflowMetadata } from "../scope/workflow-metadata.ts";
import { globalParametersOf } from "../state/node-table.ts";
import { RunRecord } from "../state/record.ts";

/** Over 400 days, and no whole number of any unit, so that every part of a date differs. */
const OTHER_OCCASION_MS = 34_567_891_234;

/** Before the edit, and after it. */
export type Pair<T> = readonly [T, T];
export type Side = 0 | 1;

export function both<T>(make: (side: Side) => T): Pair<T> {
  return [make(0), make(1)];
}

export function differ([before, after]: Pair<unknown>): boolean {
  const textOf = (each: unknown): string =>
    JSON.stringify(each instanceof TemplateError ? { error: each.message } : each);
  return before !== after && textOf(before) !== textOf(after);
}

export class Sides {
  readonly isEdited: boolean;
  readonly specs: Pair<WorkflowSpec>;
  readonly records: Pair<RunRecord>;
  readonly templates: Pair<Templates>;
  readonly globals: Pair<Scope>;
  /** When that which is under review was evaluated. Global outputs have the values that they had then. */
  moment: NodeStatus["startedAt"];
  #draws = 0;
  #isOtherOccasion = false;

  constructor(run: StoredRun, tree: NodeTree, specs: Pair<WorkflowSpec>, now: number) {
    const recordWith = (evaluatedParameters: RunStatus["evaluatedParameters"]): RunRecord =>
      new RunRecord({
        ...run,
        metadata: structuredClone(run.metadata),
        status: { ...run.status, evaluatedParameters },
      });
    const evaluated = run.status?.evaluatedParameters;
    this.specs = specs;
    this.isEdited = specs[0] !== specs[1];
    const env: Environment = {
      now: () => (this.#isOtherOccasion ? now + OTHER_OCCASION_MS : now),
      random: () => (fnv1a(`${this.#draws++} drawn`) / 2 ** 32 + (this.#isOtherOccasion ? 0.5 : 0)) % 1,
    };
    const unevaluated = globalScope(recordWith(undefined), specs[0], env);
    const lasting = evaluated?.filter(({ name }) => !this.#readsChangedText(name, unevaluated));
    this.records = [recordWith(evaluated), recordWith(lasting)];
    this.templates = both((side) => new Templates(this.records[side], specs[side]));
    const globalsOn = (side: Side): Scope => globalScope(this.records[side], specs[side], env);
    // A parameter can reach a step through a label or an annotation.
    this.evaluate((side) => applyWorkflowMetadata(this.records[side], specs[side], globalsOn(side)));
    const outputsAt = globalParametersIn(tree);
    const formerOutputs: Layer = {
      get: (name) => (this.#isOtherOccasion ? undefined : outputsAt(name, this.moment)),
      namesUnder: () => [],
    };
    this.globals = both((side) => extendScope(globalsOn(side), formerOutputs));
  }

  evaluate<T>(evaluate: (side: Side) => T): Pair<T | TemplateError> {
    return both((side) => {
      this.#draws = 0;
      return catchTemplateError(() => evaluate(side));
    });
  }

  differs(evaluate: (side: Side) => unknown): boolean {
    return differ(this.evaluate(evaluate));
  }

  /** As usual, and then with another time, other random numbers, and the last global outputs. */
  onTwoOccasions<T>(evaluate: () => T): Pair<T | TemplateError> {
    const results = this.evaluate((occasion) => {
      this.#isOtherOccasion = occasion === 1;
      return evaluate();
    });
    this.#isOtherOccasion = false;
    return results;
  }

  /** Whether this parameter, or one that it is made from, is written differently now. */
  #readsChangedText(parameter: string, scope: Scope): boolean {
    const read = new Set<string>();
    const spy: Layer = { get: (name) => void read.add(name), namesUnder: () => [] };
    attempt(() => extendScope(scope, spy).get(`workflow.parameters.${parameter}`));
    const [before, after] = this.specs.map((spec) => spec.arguments?.parameters ?? []);
    return (before ?? []).some(
      ({ name, value }) =>
        read.has(`workflow.parameters.${name}`) && value !== after?.find((each) => each.name === name)?.value,
    );
  }
}

/** Gives the value that the variable of a global parameter had at a time, if a step had set it by then. */
function globalParametersIn({
  nodes,
}: NodeTree): (variable: string, at: NodeStatus["startedAt"]) => string | undefined {
  const exports = nodes
    .filter(({ outputs }) => outputs?.parameters)
    .flatMap((node) => globalParametersOf(node).map(({ name, value }) => ({ name, value, at: node.finishedAt })))
    .sort((one, other) => compareTimes(one.at, other.at));
  const histories = groupBy(exports, ({ name }) => `workflow.outputs.parameters.${name}`);
  return (variable, at) => {
    const history = at ? histories.get(variable) : undefined;
    if (!history) return undefined;
    // By halves, since each item of a wide loop may both set it and read it.
    let [low, high] = [0, history.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (compareTimes(history[middle]?.at, at) <= 0) low = middle + 1;
      else high = middle;
    }
    return history[low - 1]?.value;
  };
}
