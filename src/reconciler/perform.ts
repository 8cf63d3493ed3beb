// Carries out an action or a lookup by calling the ports.
import type { Capture } from "../model/children/capture.ts";
import { type Child, type ChildKey, keyOf, type Pod } from "../model/children/child.ts";
import type { ChildManifest } from "../model/children/manifests.ts";
import { isDeleting } from "../model/children/pod-facts.ts";
import type { Action, Lookup } from "../model/effects.ts";
import { runUidOf } from "../model/run/ownership.ts";
import { type Archive, type Platform, type Plugins, PortError, type Resolver, type RunStore } from "./ports.ts";

export type Fact =
  | { type: "seen" | "gone"; child: Child }
  | { type: "collected"; pod: Pod; capture: Capture | undefined }
  | { type: "log-tailed"; pod: Pod; tail: string }
  | { type: "inspected"; pod: Pod; askedAt: number; state: Fact }
  | { type: "relisted"; children: Child[] }
  | { type: "run-deleted" };

export async function perform(action: Exclude<Action, Lookup>, platform: Platform, store: RunStore): Promise<Fact> {
  switch (action.type) {
    case "create":
      return { type: "seen", child: ownedOrRefused(await platform.create(action.manifest), action.manifest) };
    case "ungate":
      return stateOf(action.child, await platform.ungate(action.child));
    case "stop":
      return stateOf(action.child, await platform.stop(action.child, action.why));
    case "release":
      return stateOf(action.child, await platform.release(action.child));
    case "delete":
      return stateOf(action.child, await platform.delete(action.child, { ifUnchanged: action.ifUnchanged }));
    case "unprotect":
      return stateOf(action.child, await platform.unprotect(action.child));
    case "tie":
      if (!platform.tie) throw new PortError("denied", "claims have no owners here");
      return stateOf(action.child, await platform.tie(action.child, action.tie));
    case "confirm":
      return stateOf(action.child, await platform.refresh(action.child));
    case "inspect": {
      const { child: pod, askedAt } = action;
      return { type: "inspected", pod, askedAt, state: stateOf(pod, await platform.refresh(pod)) };
    }
    case "collect":
      return { type: "collected", pod: action.child, capture: await platform.collect(action.child) };
    case "tail-log":
      return { type: "log-tailed", pod: action.child, tail: await platform.tailLog(action.child, action.lines) };
    case "relist":
      return { type: "relisted", children: await platform.listChildren() };
    case "delete-run":
      await store.delete(action.run.metadata.resourceVersion);
      return { type: "run-deleted" };
  }
}

export function keyOfAction(action: Action): ChildKey | undefined {
  if ("manifest" in action) return keyOf(action.manifest);
  return "child" in action ? keyOf(action.child) : undefined;
}

function stateOf(before: Child, after: Child | undefined): Fact {
  return after ? { type: "seen", child: after } : { type: "gone", child: before };
}

/** Another owner's object is never touched. It is waited for if it may be on its way out, as an earlier run's is. */
function ownedOrRefused(child: Child, manifest: ChildManifest): Child {
  if (runUidOf(child) === runUidOf(manifest)) return child;
  const mayGo = isDeleting(child) || runUidOf(child) !== undefined;
  throw new PortError(
    mayGo ? "transient" : "denied",
    `a ${child.kind} named ${child.metadata.name} exists already, and does not belong to this run`,
  );
}

export async function lookUp(
  lookup: Lookup,
  {
    resolver,
    plugins,
    platform,
    archive,
  }: { resolver?: Resolver; plugins?: Plugins; platform?: Platform; archive?: Archive },
): Promise<unknown> {
  switch (lookup.type) {
    case "events":
      return platform?.eventsOf?.(lookup.pod, lookup.reason);
    case "progress":
      return platform?.progressOf?.(lookup.pod);
    case "read":
      return resolver?.read(lookup.ref);
    case "remember":
      if (!resolver) throw new PortError("denied", "there are no caches here");
      return resolver.remember(lookup.entry);
    case "plugin":
      if (!plugins) throw new PortError("denied", `no plugin named "${lookup.call.plugin}" is registered`);
      return plugins.call(lookup.call);
    case "archive":
      if (!archive) throw new PortError("denied", "there is no archive here");
      return archive.store(lookup.run);
  }
}
