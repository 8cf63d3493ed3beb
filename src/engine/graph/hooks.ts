// Lifecycle hooks: each runs beside its owner, once, from the first time that its expression is seen to be true.
import type { Scope } from "../../expression/scope.ts";
import { hidesValue } from "../../expression/tags.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import type { Hook } from "../../model/manifest/schema/template.ts";
import { hasEnded, isFailure, isPassedOver, type NodeStatus } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { type Done, type Frame, mayStart } from "../context/frame.ts";
import { holds } from "../scope/resolve.ts";
import type { NodeTable, Place } from "../state/node-table.ts";
import { endWithError } from "./call.ts";

/** An expression that can turn true while its owner stays as it is. */
const TIME_DEPENDENT = /duration|\bnow\b|workflow\.outputs/i;
const SAMPLE_INTERVAL_MS = 1000;

export interface HookOwner {
  readonly frame: Frame;
  readonly place: Place;
  readonly hooks: Readonly<Record<string, Hook>> | undefined;
  /** What a hook sees while its owner is like this. */
  scopeFor(node: NodeStatus): Scope;
  call(hook: Hook, place: Place, scope: Scope, done: Done): void;
}

/** To be called when the owner has ended. `done` follows when its hooks have too. */
export type AwaitHooks = (node: NodeStatus | undefined, done: () => void) => void;

export function watchHooks(owner: HookOwner): AwaitHooks {
  const unfired = new Map(Object.entries(owner.hooks ?? {}).filter(([name]) => name !== "exit"));
  if (unfired.size === 0) return (_, done) => done();
  const { frame } = owner;
  const { workQueue, nodes } = frame.run;
  let running = 0;
  let onIdle: (() => void) | undefined;
  const finish: Done = () => {
    if (--running === 0) onIdle?.();
  };

  const sample = (node: NodeStatus, seen: NodeStatus, isDue: (hook: Hook) => boolean = () => true): void => {
    const scope = owner.scopeFor(seen);
    const decide = (name: string, hook: Hook): boolean | TemplateError =>
      hookDecision(nodes, owner.place, name) ??
      (isDue(hook) && catchTemplateError(() => holds(hook.expression ?? "", scope)));
    for (const [name, hook] of unfired) {
      const place = placeOf(owner.place, name, node);
      const fires = nodes.named(place.name) || (mayStart(frame) && decide(name, hook));
      // Until its owner has ended, it may refer to outputs that are still to come.
      if (!fires || (fires instanceof TemplateError && !hasEnded(seen) && !hidesValue(fires))) continue;
      unfired.delete(name);
      running++;
      if (fires === true) recordHookDecision(nodes, owner.place, name, true);
      if (fires instanceof TemplateError) endWithError(frame, place, fires, finish);
      else owner.call(hook, place, scope, finish);
    }
  };
  const sampler = workQueue.item(() => {
    const node = nodes.named(owner.place.name);
    if (!node || isPassedOver(node) || onIdle) return;
    // The end is sampled once, when it is known to be final. Till then only the hooks that have fired are taken up.
    const seen = hasEnded(node) ? whileRunning(node) : node;
    sample(node, seen, (hook) => node.hooksSampledIn !== seen.phase || isTimeDependent(hook));
    if (mayStart(frame)) nodes.update(node, { hooksSampledIn: seen.phase });
    sampler.wakeAt([...unfired.values()].some(isTimeDependent) ? workQueue.now + SAMPLE_INTERVAL_MS : undefined);
  });
  const stopWatching = nodes.watchPhase(owner.place.name, sampler.wake);
  sampler.wake();

  return (node, done) => {
    stopWatching();
    sampler.wakeAt(undefined);
    onIdle = done;
    if (node && !isPassedOver(node)) {
      sample(node, whileRunning(node));
      sample(node, node);
      if (mayStart(frame)) for (const name of unfired.keys()) recordHookDecision(nodes, owner.place, name, false);
    }
    if (running === 0) done();
  };
}

/** Whether the hook fires, if that is settled. A replay goes by this, whatever its condition would give by then. */
export function hookDecision(nodes: NodeTable, owner: Place, name: string): boolean | undefined {
  return nodes.named(owner.name)?.hookDecisions?.find(({ hook }) => hook === name)?.fires;
}

export function recordHookDecision(nodes: NodeTable, owner: Place, hook: string, fires: boolean): void {
  const node = nodes.named(owner.name);
  if (!node || hookDecision(nodes, owner, hook) !== undefined) return;
  nodes.update(node, { hookDecisions: [...(node.hookDecisions ?? []), { hook, fires }] });
}

function isTimeDependent({ expression = "" }: Hook): boolean {
  return TIME_DEPENDENT.test(expression);
}

/** A short step may never be seen to run, and a hook on that must fire all the same. */
function whileRunning(node: NodeStatus): NodeStatus {
  const { neverBegan, cleanupOnFailure } = verdictOf(node) ?? {};
  // It ended with an error in its call, or while it waited for a lock.
  const wasUnstarted = isFailure(node.phase) && !node.progress && !node.outboundNodes;
  const hasRun = !wasUnstarted && !neverBegan && !cleanupOnFailure;
  return { ...node, phase: hasRun ? "Running" : "Pending", outputs: undefined, finishedAt: undefined };
}

function placeOf(owner: Place, name: string, node: NodeStatus): Place {
  return {
    ...owner,
    name: `${owner.name}.hooks.${name}`,
    displayName: `${owner.displayName}.hooks.${name}`,
    predecessors: () => [node],
    nodeFlag: { hooked: true },
  };
}
