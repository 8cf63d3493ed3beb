// Calling a template: finding it, giving it its inputs, and handing it to whatever runs its type.
import { extendScope, type Variables, watchingWithheld } from "../../expression/layers.ts";
import type { Scope, WithheldError } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import { RunLimitError, TemplateError } from "../../model/errors.ts";
import { ANNOTATION } from "../../model/keys.ts";
import { MAX_CALL_DEPTH, MAX_NODES, shorten } from "../../model/limits.ts";
import type { Arguments } from "../../model/manifest/schema/parameters.ts";
import { withHeadroom } from "../../model/run/evaluated.ts";
import { hasEnded, hasPod, isTask, type NodeStatus } from "../../model/run/stored-run.ts";
import { withWithheldInput } from "../../model/run/stored-values.ts";
import { DISMISSED } from "../context/daemons.ts";
import type { Done, Frame, Invocation, OnReady } from "../context/frame.ts";
import { inSlot, releasingSlot } from "../context/slots.ts";
import { configMapsIn } from "../scope/config-maps.ts";
import { inputScope, inputsOf } from "../scope/inputs.ts";
import { forHandler, forHookCall } from "../scope/outputs.ts";
import { resolveTarget, scopeNameOf, sourcesIn, type Target } from "../scope/templates.ts";
import { errorEnding, type Place } from "../state/node-table.ts";
import type { Find } from "../state/object-reader.ts";

export interface Call {
  readonly frame: Frame;
  readonly place: Place;
  readonly target: Target;
  /** The caller's scope. Of the templates, only an inline one sees it. */
  readonly scope: Scope;
  /** Used only when the node is created or reopened. A replay reads the inputs from the node. */
  readonly arguments: Arguments | undefined;
  /** `steps.name` or `tasks.name`. */
  readonly callerVariables?: Variables;
  readonly wantsResult?: boolean;
  /** Without it a daemon has nothing to serve, and is stopped as soon as it is ready. */
  readonly onReady?: OnReady | undefined;
  /** For a handler: the message of a withheld output that it has read so far. */
  readonly lack?: () => string | undefined;
}

export function callTemplate(given: Call, done: Done): void {
  const call = given.place.nodeFlag?.hooked ? asHandler(given) : given;
  const { frame, place, onReady } = call;
  if (!frame.boundary) return invoke(call, done);
  const start = (finish: Done, releaseSlot: () => void): void =>
    invoke({ ...call, onReady: releasingSlot(onReady, releaseSlot) }, finish);
  inSlot(frame.boundary.slots, frame, place, start, done);
}

/** A handler or a hook runs whatever its owner left unwritten. If it lacked a withheld output, it then ends as Error. */
function asHandler(call: Call): Call {
  const { nodes } = call.frame.run;
  let lack: string | undefined;
  const onWithheld = ({ message }: WithheldError): void => {
    lack ??= shorten(message);
    const node = nodes.replacementChain(call.place.name).at(-1);
    if (node && !hasEnded(node)) nodes.update(node, { inputs: withWithheldInput(node.inputs, lack) });
  };
  const frame = { ...call.frame, globals: watchingWithheld(forHandler(call.frame.globals), onWithheld) };
  return { ...call, frame, scope: watchingWithheld(forHookCall(call.scope), onWithheld), lack: () => lack };
}

/** Ends the node at this place as Error, and creates it if need be. */
export function endWithError(frame: Frame, place: Place, error: TemplateError, done: Done): void {
  const node = frame.run.nodes.ensureUnstarted(place, errorEnding(error));
  frame.run.workQueue.defer(() => done(node));
}

/** How a node names the template that it calls. */
export function nodeFieldsOf({ source }: Frame, { template, templateRef }: Target): Partial<NodeStatus> {
  const named = templateRef ? { templateRef } : { templateName: template };
  return source ? { ...named, templateScope: scopeNameOf(source) } : named;
}

function invoke(call: Call, done: Done): void {
  const { frame, place } = call;
  const { workQueue, nodes, reader, runTemplate } = frame.run;
  const stored = nodes.named(place.name);
  if (stored && isOver(stored)) return workQueue.defer(() => done(stored));
  reader.withObjects(
    (find) => prepare(call, find),
    frame.cancellation,
    (invocation) => {
      if (!invocation) done(undefined);
      else if (invocation instanceof TemplateError) endWithError(frame, place, invocation, done);
      else if (invocation.template.daemon) runDaemon(invocation, call.onReady, done);
      else runTemplate(invocation, done);
    },
  );
}

/** Any other task that has ended may still have to be finalized, and may have been replaced. */
function isOver(node: NodeStatus): boolean {
  return isTask(node) ? hasPod(node) && node.phase === "Succeeded" : hasEnded(node);
}

function prepare(call: Call, find: Find): Invocation {
  const { frame, place, target } = call;
  const { nodes, record, templates } = frame.run;
  const { namespace } = record.run.metadata;
  const stored = nodes.named(place.name);
  if (frame.depth >= MAX_CALL_DEPTH) {
    throw new TemplateError(`Maximum recursion depth exceeded: templates may call each other ${MAX_CALL_DEPTH} deep`);
  }
  if (!stored && nodes.size >= withHeadroom(MAX_NODES, record.status))
    throw new RunLimitError(`it has more than ${MAX_NODES} nodes`);

  const resolved = resolveTarget(target, call.scope, stored);
  const { template, source } = templates.find(resolved, frame.source, sourcesIn(namespace, find));
  const variables: Variables = new Map(call.callerVariables).set("node.name", place.name);
  const outer = extendScope(target.inline ? call.scope : frame.globals, variables);
  const given = { args: call.arguments, scope: call.scope, kept: stored?.keptInputs };
  const takesInputs = Boolean(template.inputs?.parameters?.length || template.inputs?.artifacts?.length);
  const isKnown = stored && (stored.inputs !== undefined || hasEnded(stored) || !takesInputs);
  const inputs = isKnown ? stored.inputs : inputsOf(template, given, outer, configMapsIn(namespace, find));
  const scope = inputScope(outer, inputs);
  const lack = call.lack?.();
  const displayName = template.annotations?.[ANNOTATION.displayName];
  return {
    frame: { ...frame, source, depth: frame.depth + 1 },
    place: displayName ? { ...place, displayName: substituteLeniently(displayName, scope) } : place,
    template,
    scope,
    nodeFields: {
      ...nodeFieldsOf(frame, resolved),
      inputs: lack === undefined ? inputs : withWithheldInput(inputs, lack),
    },
    wantsResult: Boolean(call.wantsResult) || template.outputs?.result !== undefined,
  };
}

function runDaemon(invocation: Invocation, onReady: OnReady | undefined, done: Done): void {
  const { frame } = invocation;
  const { cancellation, detach } = frame.cancellation.branch();
  const dismiss = (): void => cancellation.cancel(DISMISSED);
  const stopListening = frame.boundary?.daemons.dismissal.listen(dismiss);
  // It outlives its step group, and may still be tried again when that is replayed as ended.
  const daemon = { ...invocation, frame: { ...frame, cancellation, sealed: false }, onReady: onReady ?? dismiss };
  frame.run.runTemplate(daemon, (node) => {
    detach();
    stopListening?.();
    done(node);
  });
}
