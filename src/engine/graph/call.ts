// Calling a template: finding it, giving it its inputs, and handing it to whatever runs its type.
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import type { Template } from "../../manifest/schema/template.ts";
import { catchMistake, TemplateError } from "../errors.ts";
import { ANNOTATION } from "../keys.ts";
import { MAX_CALL_DEPTH, MAX_NODES, shorten } from "../limits.ts";
import type { Place } from "../status/node-table.ts";
import { hasEnded } from "../status/stored-run.ts";
import { inputScope, inputValues, type NamedValue } from "../variables/inputs.ts";
import { resolveFully } from "../variables/resolve.ts";
import { extendScope, type Variables } from "../variables/scope.ts";
import { inSlot } from "./admission.ts";
import type { Done, Frame, Invocation } from "./frame.ts";

export interface Call {
  readonly frame: Frame;
  readonly place: Place;
  readonly target: { readonly template?: string | undefined; readonly inline?: Template | undefined };
  /** The caller's scope. Only an inline template sees it. */
  readonly scope: Scope;
  /** Asked for only when the node is created. A replay reads the inputs from the node. */
  readonly arguments: () => NamedValue[];
  /** `steps.name` or `tasks.name`. */
  readonly callerVariables?: Variables;
  readonly wantsResult?: boolean;
}

export function findTemplate({ frame, target, scope }: Pick<Call, "frame" | "target" | "scope">): Template {
  if (target.inline) return target.inline;
  const name = resolveFully(target.template ?? "", scope);
  const template = frame.run.templates.get(name);
  if (!template) throw new TemplateError(`template name '${name}' undefined`);
  return template;
}

export function callTemplate(call: Call, done: Done): void {
  const { frame, place } = call;
  if (frame.boundary) inSlot(frame.boundary.slots, frame, place, (finish) => invoke(call, finish), done);
  else invoke(call, done);
}

/** Ends the node at this place, or one made for the purpose, with the user's mistake. */
export function endWithMistake(frame: Frame, place: Place, mistake: TemplateError, done: Done): void {
  const node = frame.run.nodes.ensureUnstarted(place, { phase: "Error", message: shorten(mistake.message) });
  frame.run.agenda.defer(() => done(node));
}

function invoke(call: Call, done: Done): void {
  const { agenda, nodes, runTemplate } = call.frame.run;
  const stored = nodes.named(call.place.name);
  // An ended pod may still have to be seen gone, and may have been replaced.
  if (stored && hasEnded(stored) && stored.type !== "Pod") return agenda.defer(() => done(stored));
  const invocation = catchMistake(() => prepare(call));
  if (invocation instanceof TemplateError) endWithMistake(call.frame, call.place, invocation, done);
  else runTemplate(invocation, done);
}

function prepare(call: Call): Invocation {
  const { frame, place } = call;
  const stored = frame.run.nodes.named(place.name);
  if (frame.depth >= MAX_CALL_DEPTH) {
    throw new TemplateError(`Maximum recursion depth exceeded: templates may call each other ${MAX_CALL_DEPTH} deep`);
  }
  if (!stored && frame.run.nodes.size >= MAX_NODES) throw new TemplateError(`the run has over ${MAX_NODES} nodes`);

  const template = findTemplate(call);
  const variables: Variables = new Map(call.callerVariables).set("node.name", place.name);
  const outer = extendScope(call.target.inline ? call.scope : frame.globals, variables);
  const inputs = stored ? (stored.inputs?.parameters ?? []) : inputValues(template, call.arguments(), outer);
  const scope = inputScope(outer, inputs);
  const displayName = template.annotations?.[ANNOTATION.displayName];
  return {
    frame: { ...frame, depth: frame.depth + 1 },
    place: displayName ? { ...place, displayName: substituteLeniently(displayName, scope) } : place,
    template,
    scope,
    nodeFields: {
      templateName: call.target.inline ? undefined : template.name,
      inputs: inputs.length > 0 ? { parameters: inputs } : undefined,
    },
    wantsResult: Boolean(call.wantsResult) || template.outputs?.result !== undefined,
  };
}
