// One step, task or loop item: its condition, its call, and its exit handler.
import type { Scope } from "../../expression/scope.ts";
import { evaluateWhen } from "../../expression/when.ts";
import type { Hook, Step, Template } from "../../manifest/schema/template.ts";
import { catchMistake, explainMistake, TemplateError } from "../errors.ts";
import { shorten } from "../limits.ts";
import type { Ending, Place } from "../status/node-table.ts";
import { isFailure, type NodeStatus } from "../status/stored-run.ts";
import { argumentValues } from "../variables/inputs.ts";
import { holds, resolveFully } from "../variables/resolve.ts";
import { extendScope } from "../variables/scope.ts";
import { nodeVariables } from "../variables/siblings.ts";
import type { Composite } from "./boundary.ts";
import { callTemplate, endWithMistake, findTemplate } from "./call.ts";
import { type Done, type Frame, mayStart } from "./frame.ts";
import { isResultMentioned } from "./result-mentions.ts";

export interface StepSite {
  readonly step: Step;
  readonly owner: Composite;
  readonly frame: Frame;
  readonly place: Place;
  readonly scope: Scope;
}

export function runStep(site: StepSite, done: Done): void {
  const { step, owner, frame, place, scope } = site;
  const { agenda, nodes } = frame.run;
  const finish: Done = (node) => {
    if (isFailure(node?.phase) && owner.frame.boundary.template.failFast) owner.frame.boundary.halted = true;
    if (node && node.phase !== "Skipped" && node.phase !== "Omitted") runExitHook(site, node, () => done(node));
    else done(node);
  };

  if (!nodes.named(place.name)) {
    if (!mayStart(frame)) return agenda.defer(() => done(undefined));
    const skip = catchMistake(() => skipOf(step, scope));
    if (skip instanceof TemplateError) return endWithMistake(frame, place, skip, finish);
    if (skip) endUnstarted(site, skip);
  }
  callTemplate(
    {
      frame,
      place,
      target: step,
      scope,
      arguments: () => argumentValues(step.arguments, scope),
      callerVariables: new Map([[`${owner.kind}.name`, step.name]]),
      wantsResult: isResultMentioned(owner.frame.boundary.template, step.name),
    },
    finish,
  );
}

/** Gives a step that will not run its node. */
export function endUnstarted({ step, frame, place }: StepSite, ending: Ending): NodeStatus {
  return frame.run.nodes.ensureUnstarted(place, ending, { templateName: step.template });
}

/** How the step ends if its `when` is false. */
export function skipOf({ when }: Step, scope: Scope): Ending | undefined {
  if (when === undefined) return undefined;
  const text = resolveFully(when, scope);
  const runs = explainMistake(`Invalid 'when' expression '${text}'`, () => evaluateWhen(text));
  return runs ? undefined : { phase: "Skipped", message: shorten(`when '${text}' evaluated false`) };
}

/** The template that a step calls, where that can be told. */
export function templateOf({ step, frame, scope }: StepSite): Template | undefined {
  const template = catchMistake(() => findTemplate({ frame, target: step, scope }));
  return template instanceof TemplateError ? undefined : template;
}

export function exitHookOf({ onExit, hooks }: Pick<Step, "onExit" | "hooks">): Hook | undefined {
  return onExit === undefined ? hooks?.["exit"] : { template: onExit };
}

/** Whatever follows the step waits for its handler, whose outcome changes nothing. */
function runExitHook(site: StepSite, node: NodeStatus, done: () => void): void {
  const hook = exitHookOf(site.step);
  if (!hook) return done();
  const { run } = site.frame;
  const place: Place = {
    ...site.place,
    name: `${site.place.name}.onExit`,
    displayName: `${site.place.displayName}.onExit`,
    predecessors: () => [node],
    nodeFlag: { hooked: true },
  };
  // `failFast` holds back steps, not their handlers.
  const boundary = { ...site.owner.frame.boundary, halted: false };
  const frame: Frame = { ...site.frame, boundary, cancellation: run.handlers, inExitHandler: true };
  const prefix = `${site.owner.kind}.${site.step.name}`;
  const scope = extendScope(site.scope, nodeVariables(prefix, node, templateOf(site), run.nodes));

  const { expression } = hook;
  if (expression !== undefined && !run.nodes.named(place.name)) {
    const fires = mayStart(frame) && catchMistake(() => holds(expression, scope));
    if (fires instanceof TemplateError) return endWithMistake(frame, place, fires, done);
    if (!fires) return done();
  }
  callTemplate({ frame, place, target: hook, scope, arguments: () => argumentValues(hook.arguments, scope) }, done);
}
