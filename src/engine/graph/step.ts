// One step, task or loop item: its condition, its call, and its exit handler.
import { extendScope } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { hidesValue, substituteLeniently } from "../../expression/tags.ts";
import { evaluateWhen } from "../../expression/when.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../model/errors.ts";
import { ROOM_FOR_CAUSE, shorten } from "../../model/limits.ts";
import type { Hook, Step, Template } from "../../model/manifest/schema/template.ts";
import { exitHandlerName } from "../../model/run/node-tree.ts";
import { isFailure, isPassedOver, type NodeStatus } from "../../model/run/stored-run.ts";
import { memoizeWeakly } from "../../util/memoize.ts";
import { type Done, type Frame, mayStart, type OnReady } from "../context/frame.ts";
import { forHookCall } from "../scope/outputs.ts";
import { holds, resolveCondition, resolveText } from "../scope/resolve.ts";
import { nodeVariables } from "../scope/siblings.ts";
import { resolveTarget } from "../scope/templates.ts";
import type { Ending, Place } from "../state/node-table.ts";
import { type Composite, FAIL_FAST } from "./boundary.ts";
import { callTemplate, endWithError, nodeFieldsOf } from "./call.ts";
import { type AwaitHooks, hookDecision, recordHookDecision, watchHooks } from "./hooks.ts";

export interface StepSite {
  readonly step: Step;
  readonly owner: Composite;
  readonly frame: Frame;
  readonly place: Place;
  readonly scope: Scope;
}

/** A daemon's step is done when it is ready. The template that it belongs to waits for the rest. */
export function runStep(site: StepSite, done: Done): void {
  const { step, owner, frame, place, scope } = site;
  const { workQueue, nodes } = frame.run;
  const { boundary } = owner.frame;
  if (!nodes.named(place.name) && !mayStart(frame)) return workQueue.defer(() => done(undefined));

  let isServing = false;
  const onReady: OnReady = (node) => {
    if (isServing) return;
    isServing = true;
    boundary.daemons.add();
    workQueue.defer(() => done(node));
  };
  const awaitHooks = step.hooks && watchStepHooks(site);
  const finish: Done = (node) => {
    if (isFailure(node?.phase)) boundary.failFast?.cancel(FAIL_FAST);
    if (node && isServing) boundary.daemons.ended(step, node);
    const leave = (): void => (isServing ? boundary.daemons.finished() : done(node));
    const exit = node && !isPassedOver(node) ? (): void => runExitHook(site, node, leave) : leave;
    if (awaitHooks) awaitHooks(node, exit);
    else exit();
  };

  const stored = nodes.named(place.name);
  if (stored?.daemoned) onReady(stored);
  const skip = stored ? undefined : catchTemplateError(() => skipOf(step, scope));
  if (skip instanceof TemplateError) return endWithError(frame, place, skip, finish);
  if (skip) endUnstarted(site, skip);
  const callerVariables = new Map([[`${owner.kind}.name`, step.name]]);
  const wantsResult = [boundary.template, frame.run.spec.volumes].some(
    (text) => text && readsResultOf(text)(step.name),
  );
  const call = { frame, place, target: step, scope, arguments: step.arguments, callerVariables, wantsResult, onReady };
  callTemplate(call, finish);
}

/** Gives a step that will not run its node. */
export function endUnstarted({ step, frame, place }: StepSite, ending: Ending): NodeStatus {
  return frame.run.nodes.ensureUnstarted(place, ending, nodeFieldsOf(frame, step));
}

/** How the step ends if its `when` is false. */
export function skipOf({ when }: Step, scope: Scope): Ending | undefined {
  if (when === undefined) return undefined;
  if (!scope.standIn || !resolveText(when, scope).hasStandIn) return skipUnless(when, scope);
  // An error here would cost the handler its later steps.
  for (const reading of [scope, extendScope(scope, new Map(), (name) => scope.standIn?.(name) && "empty")]) {
    const skip = catchTemplateError(() => skipUnless(when, reading));
    if (!(skip instanceof TemplateError)) return skip;
    if (hidesValue(skip)) throw skip;
  }
  return { phase: "Skipped", message: shorten(`when '${when}' reads an output that has no value`) };
}

function skipUnless(when: string, scope: Scope): Ending | undefined {
  const text = resolveCondition(when, scope);
  const runs = prefixError(`Invalid 'when' expression '${shorten(text, ROOM_FOR_CAUSE)}'`, () =>
    evaluateWhen(text, scope.allowance),
  );
  return runs ? undefined : { phase: "Skipped", message: shorten(`when '${text}' evaluated false`) };
}

/** The template that a step calls, where that can be told, with what the run's variables make of its outputs. */
export function templateOf({ step, frame, scope }: StepSite, node?: NodeStatus): Template | undefined {
  const callee = catchTemplateError(() =>
    frame.run.templates.find(resolveTarget(step, scope, node), frame.source, () => undefined),
  );
  if (callee instanceof TemplateError) return undefined;
  return { ...callee.template, outputs: substituteLeniently(callee.template.outputs, frame.globals) };
}

export function exitHookOf({ onExit, hooks }: Pick<Step, "onExit" | "hooks">): Hook | undefined {
  return onExit === undefined ? hooks?.["exit"] : { template: onExit };
}

function handlerFrame({ frame, owner, place }: StepSite): Frame {
  // A daemon outlives its step group, which a replay has sealed by then.
  const sealed = frame.sealed && !frame.run.nodes.replacementChain(place.name).some(({ daemoned }) => daemoned);
  // `failFast` holds back steps, not their handlers.
  return { ...frame, sealed, boundary: { ...owner.frame.boundary, failFast: undefined } };
}

function handlerScope(site: StepSite, node: NodeStatus): Scope {
  const prefix = `${site.owner.kind}.${site.step.name}`;
  return extendScope(site.scope, nodeVariables(prefix, node, templateOf(site, node), site.frame.run.nodes));
}

function watchStepHooks(site: StepSite): AwaitHooks {
  const frame = handlerFrame(site);
  const status = `${site.owner.kind}.${site.step.name}.status`;
  return watchHooks({
    frame,
    place: site.place,
    hooks: site.step.hooks,
    // An attempt that fails is not yet the failure of its step.
    scopeFor: (node) => extendScope(handlerScope(site, node), new Map([[status, node.phase]])),
    call: (hook, place, scope, done) =>
      callTemplate({ frame, place, target: hook, scope, arguments: hook.arguments }, done),
  });
}

/** Whatever follows the step waits for its handler, whose outcome changes nothing. */
function runExitHook(site: StepSite, node: NodeStatus, done: () => void): void {
  const hook = exitHookOf(site.step);
  if (!hook) return done();
  const { run } = site.frame;
  const place: Place = {
    ...site.place,
    name: exitHandlerName(site.place.name),
    displayName: exitHandlerName(site.place.displayName),
    predecessors: () => [node],
    nodeFlag: { hooked: true },
  };
  const frame: Frame = { ...handlerFrame(site), cancellation: run.handlers, inExitHandler: true };
  const scope = handlerScope(site, node);

  const { expression } = hook;
  if (expression !== undefined && !run.nodes.named(place.name)) {
    if (!mayStart(frame)) return done();
    // A condition that cannot be known must not cost the step its cleanup.
    const fires =
      hookDecision(run.nodes, site.place, "exit") ??
      catchTemplateError(() => holds(expression, forHookCall(scope), true));
    if (fires instanceof TemplateError) return endWithError(frame, place, fires, done);
    recordHookDecision(run.nodes, site.place, "exit", fires);
    if (!fires) return done();
  }
  callTemplate({ frame, place, target: hook, scope, arguments: hook.arguments }, done);
}

const MENTION = /(?:steps|tasks)\??(?:\.([\w-]+)|\.?\[\\?['"]([\w-]+)\\?['"]\])\??\.outputs\??\.result/g;

/** A tag, or an expression in brackets, gives the step's name. */
const COMPUTED_MENTION = /(?:\}\}[\w-]*(?:\\?['"]\])?|[^'"]\])\??\.outputs\??\.result/;

/** Whether part of a manifest mentions a step's result. As in Argo, only then is its standard output captured. */
const readsResultOf = memoizeWeakly((written: object): ((step: string) => boolean) => {
  const text = JSON.stringify(written);
  if (COMPUTED_MENTION.test(text)) return () => true;
  const names = new Set(Array.from(text.matchAll(MENTION), ([, dotted, bracketed]) => dotted ?? bracketed ?? ""));
  return (step) => names.has(step);
});
