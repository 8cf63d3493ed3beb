// What steps and DAG templates share: their node, the scope of their steps, and how they end.
import { extendScope, withoutStandIns } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { hidesValue, substitute } from "../../expression/tags.ts";
import { toText } from "../../expression/value.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../model/errors.ts";
import type { Parameter } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { type NodeStatus, type NodeValues, valuesOf } from "../../model/run/stored-run.ts";
import { Cancellation, type Cause } from "../context/cancellation.ts";
import { Daemons } from "../context/daemons.ts";
import type { Boundary, Done, Frame, Invocation } from "../context/frame.ts";
import { Slots } from "../context/slots.ts";
import { outputArtifacts } from "../scope/artifacts.ts";
import { choicesOf, outputRefusal } from "../scope/choices.ts";
import { isVariable, resolveExpression, resolveFully, withCallers } from "../scope/resolve.ts";
import { type SiblingKind, Siblings } from "../scope/siblings.ts";
import { checkStepNames, evaluateStepNames, withStepNames } from "../scope/step-names.ts";
import { type Ending, errorEnding } from "../state/node-table.ts";

export const FAIL_FAST: Cause = { message: "template has failed or errored children and failFast enabled" };

/** A steps or DAG template under way. */
export interface Composite {
  readonly kind: SiblingKind;
  readonly node: NodeStatus;
  /** The frame of its steps. */
  readonly frame: Frame & { readonly boundary: Boundary };
  readonly siblings: Siblings;
  readonly scope: Scope;
  /** Ends it, once its daemons have stopped: with `failure`, or else with its outputs. */
  close(failure: Ending | undefined, outbound: readonly NodeStatus[]): void;
}

export function openComposite(invocation: Invocation, kind: SiblingKind, done: Done): Composite {
  const { frame, place, template } = invocation;
  const { workQueue, nodes } = frame.run;
  const type = kind === "steps" ? "Steps" : "DAG";
  const node = nodes.ensure(place, { ...invocation.nodeFields, type, phase: "Running" });
  const siblings = new Siblings(kind);
  const scope = extendScope(invocation.scope, siblings);
  const slots = new Slots(workQueue, template.parallelism, { countsHeldBack: true });
  const daemons = new Daemons();
  const failFast = template.failFast ? new Cancellation() : undefined;
  const boundary: Boundary = {
    lineage: { node, outer: place.within },
    template,
    scope: withCallers(scope, frame.boundary?.scope),
    slots,
    daemons,
    failFast,
  };
  return {
    kind,
    node,
    frame: { ...frame, boundary },
    siblings,
    scope,
    close(failure, outbound) {
      daemons.dismiss(() => {
        const lostDaemon = daemons.failure && (interruption({ ...frame, boundary }) ?? daemons.failure);
        nodes.update(node, { outboundNodes: [...new Set(outbound.map(({ id }) => id))] });
        nodes.end(node, place.within, failure ?? lostDaemon ?? successOf(template, scope));
        workQueue.defer(() => done(node));
      });
    },
  };
}

/** Its template, with no tag left in the name or the dependencies of a step. May throw a `TemplateError`. */
export function namedTemplate({ frame, node, scope }: Composite): Template {
  const { template } = frame.boundary;
  const stepNames = evaluateStepNames(template, scope, node.stepNames);
  if (!stepNames) return template;
  const named = withStepNames(template, stepNames);
  checkStepNames(named);
  frame.run.nodes.update(node, { stepNames });
  return named;
}

/** Ends a template that has not begun if the run has no room for its nodes, and says whether it did. */
export function closeIfTooLarge(owner: Composite, steps: number, groups = 0): boolean {
  if (owner.node.children?.length) return false;
  const error = owner.frame.run.capacity.errorForNodes(`these ${steps} ${owner.kind}`, steps + groups);
  if (error) owner.close(errorEnding(error), []);
  return error !== undefined;
}

/** Why a template that was stopped from going on fails, whatever `continueOn` says. */
export function interruption({ boundary, cancellation }: Frame): Ending | undefined {
  const cause = boundary?.failFast?.cause ?? cancellation.cause;
  return cause && { phase: "Failed", message: cause.message, reason: cause.reason };
}

/** How a template ends whose steps have all gone well. */
export function successOf(template: Template, scope: Scope): Ending {
  const outputs = catchTemplateError((): NodeValues | undefined => {
    const parameters = template.outputs?.parameters?.map((parameter) => ({
      name: resolveFully(parameter.name, scope),
      value: prefixError(`outputs.parameters.${parameter.name}`, () => outputValue(parameter, scope)),
      globalName: parameter.globalName && resolveFully(parameter.globalName, scope),
    }));
    return valuesOf(parameters, outputArtifacts(template, scope));
  });
  if (outputs instanceof TemplateError) return errorEnding(outputs);
  return { phase: "Succeeded", outputs };
}

function outputValue(output: Parameter, scope: Scope): string {
  const { value, valueFrom } = output;
  // A default comes before a handler's stand-in.
  const reading = valueFrom?.default === undefined ? scope : withoutStandIns(scope);
  const found = catchTemplateError(() => {
    if (valueFrom?.expression === undefined)
      return substitute(valueFrom?.parameter ?? value ?? "", reading, isVariable);
    const result = resolveExpression(valueFrom.expression, reading) ?? null;
    if (result === null) throw new TemplateError(`'${valueFrom.expression}' gave nil`);
    return toText(result);
  });
  if (!(found instanceof TemplateError)) {
    const refusal = outputRefusal({ ...output, enum: choicesOf(output, scope) }, found);
    if (refusal !== undefined) throw new TemplateError(refusal);
    return found;
  }
  if (valueFrom?.default === undefined || hidesValue(found)) throw found;
  return resolveFully(valueFrom.default, scope);
}
