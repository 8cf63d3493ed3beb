// An attempt of a template with a `teardown` owes it. The ledger's entry is stored with the attempt's node, and so before
// the attempt can have made anything. `engine/teardown/` settles it.
import { extendScope } from "../../expression/layers.ts";
import type { MadeObjects } from "../../model/children/executor-task.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { withoutOurs } from "../../model/keys.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Teardown, Template } from "../../model/manifest/schema/template.ts";
import { runGeneration } from "../../model/run/generation.ts";
import type { EntryOfKind } from "../../model/run/ledger.ts";
import { podNameOf } from "../../model/run/pod-name.ts";
import { hasEnded, hasPod, isTask, type NodeStatus, valuesOf } from "../../model/run/stored-run.ts";
import { memoizeWeakly } from "../../util/memoize.ts";
import type { Done, Invocation, RunTemplate } from "../context/frame.ts";
import { claimsUsedBy } from "../scope/claim-use.ts";
import { configMapsIn } from "../scope/config-maps.ts";
import { finalInputs, firstInputs, readsOutputs, readsResult, type TeardownCall } from "../scope/teardown-inputs.ts";
import { resolveTarget, sourcesIn } from "../scope/templates.ts";
import { errorEnding } from "../state/node-table.ts";
import type { Find } from "../state/object-reader.ts";
import type { RunState } from "../state/run-state.ts";
import { deletionOf } from "../tasks/object-deletion.ts";

type Entry = EntryOfKind<"Teardown">;
type Terms = Pick<Entry, "strategy" | "call" | "inputs" | "claims">;

interface Debt {
  readonly terms: Terms;
  /** Unset if the step's outputs change nothing. */
  readonly awaitsOutputs?: TeardownCall | undefined;
}

/** What `setOwnerReference` comes to where the run can own nothing. */
const OWNED = "Owned";

type Obligation = Teardown | typeof OWNED;

export function owingTeardown(invocation: Invocation, run: RunTemplate, done: Done): void {
  const { teardown, resource } = invocation.template;
  const runOwing: RunTemplate = teardown ? (given, end) => owing(teardown, given, run, end) : run;
  const isOwner = resource?.setOwnerReference && invocation.frame.run.settings.cannotOwnObjects;
  if (isOwner && teardown !== "Delete" && mayMakeObjects(resource.action)) owing(OWNED, invocation, runOwing, done);
  else runOwing(invocation, done);
}

function mayMakeObjects(action: string): boolean {
  return action === "create" || action === "apply" || hasTag(action);
}

/** The teardown's tags are not the step's to replace. Plans are cached by a template's identity. */
const withoutTeardown = memoizeWeakly(({ teardown: _teardown, metadata, ...template }: Template): Template => ({
  ...template,
  metadata: { ...metadata, annotations: withoutOurs(metadata?.annotations ?? {}) },
}));

function owing(teardown: Obligation, given: Invocation, run: RunTemplate, done: Done): void {
  const { frame, place, template, nodeFields } = given;
  const { workQueue, nodes, ledger, ranks, reader, record } = frame.run;
  const wantsResult = given.wantsResult || (typeof teardown === "object" && readsResult(teardown.arguments));
  const invocation = { ...given, template: withoutTeardown(template), wantsResult };
  const stored = nodes.begun(place.name);
  if (stored && hasEnded(stored)) return run(invocation, done);

  const suffix = teardown === OWNED ? "/owned" : "";
  const keyOf = ({ id }: Pick<NodeStatus, "id">): string => `Teardown/${id}/${runGeneration(record.status)}${suffix}`;
  const known = stored && teardownAt(frame.run, keyOf(stored));
  const resumed = stored && !known && !isTask(stored) ? ranks.resumed(stored.name) : undefined;
  const start = (debt: Debt): void => {
    const follow = (): void => {
      const node = nodes.begun(place.name);
      if (node) followAttempt(invocation, keyOf(node), node, { ...debt, terms: { ...debt.terms, ...resumed } });
    };
    const stopWatching = nodes.watchPhase(place.name, follow);
    follow();
    const key = (): string => keyOf({ id: nodes.idFor(place.name) });
    const { deletion } = debt.terms.call;
    const making = deletion && { deletion, onReport: (objects: MadeObjects) => noteObjects(frame.run, key(), objects) };
    run({ ...invocation, making: making ?? invocation.making }, (node) => {
      stopWatching();
      const madeNothing = teardownAt(frame.run, key())?.call.deletion?.objects?.length === 0;
      if (node && (madeNothing || neverBegan(frame.run, node))) ledger.remove(keyOf(node));
      done(node);
    });
  };
  reader.withObjects(
    (find) => prefixError("teardown", () => debtOf(invocation, teardown, known, find)),
    stored ? undefined : frame.cancellation,
    (debt) => {
      if (!debt) return done(undefined);
      if (!(debt instanceof TemplateError)) return start(debt);
      // What could not be removed must not be made.
      const node = nodes.ensureUnstarted(place, errorEnding(debt), nodeFields);
      workQueue.defer(() => done(node));
    },
  );
}

function teardownAt({ ledger }: RunState, key: string): Entry | undefined {
  const entry = ledger.get(key);
  return entry?.kind === "Teardown" ? entry : undefined;
}

/** They take the place of the manifest, which may be large or may no longer be there. */
function noteObjects(state: RunState, key: string, objects: MadeObjects): void {
  const entry = teardownAt(state, key);
  if (!entry?.call.deletion) return;
  const { mark, pod } = entry.call.deletion;
  const inputs = valuesOf(entry.inputs?.parameters ?? []);
  state.ledger.set(key, { ...entry, call: { deletion: { mark, pod, objects } }, inputs });
}

/** A replay takes the terms from the entry that it has. */
function debtOf(invocation: Invocation, teardown: Obligation, known: Entry | undefined, find: Find): Debt {
  const { frame, place, template, nodeFields } = invocation;
  const { nodes, record, templates } = frame.run;
  const { name: runName, namespace } = record.run.metadata;
  const podName = podNameOf(runName, { ...nodeFields, id: nodes.idFor(place.name) });
  if (typeof teardown === "string") {
    const strategy = teardown === OWNED ? "OnWorkflowDeletion" : "OnWorkflowCompletion";
    return { terms: known ?? { strategy, ...deletionOf(invocation, podName) } };
  }
  const scope = extendScope(invocation.scope, new Map([["pod.name", podName]]));
  const { template: name, templateRef } = known?.call ?? resolveTarget(teardown, scope);
  const sources = sourcesIn(namespace, find);
  const callee = templates.find({ template: name, templateRef }, frame.source, sources);
  const call = {
    maker: template,
    scope,
    arguments: teardown.arguments,
    callee: callee.template,
    globals: frame.globals,
  };
  const within = frame.source && { name: frame.source.name, clusterScope: frame.source.kind !== "WorkflowTemplate" };
  const terms = known ?? {
    strategy: teardown.strategy ?? "OnWorkflowCompletion",
    call: { template: name, templateRef, within },
    inputs: firstInputs(call, configMapsIn(namespace, find)),
    claims: claimsUsedBy(templates.reachableFrom(callee, sources), record.run),
  };
  return { terms, awaitsOutputs: readsOutputs(teardown.arguments) ? call : undefined };
}

/** Called in the very change that begins or ends the node, so that no write can hold the one without the other. */
function followAttempt({ frame, template }: Invocation, key: string, node: NodeStatus, debt: Debt): void {
  const { ledger, ranks, record, workQueue } = frame.run;
  const entry: Entry = teardownAt(frame.run, key) ?? {
    kind: "Teardown",
    name: node.displayName ?? node.name,
    state: "owed",
    since: workQueue.now,
    attempt: node.name,
    generation: runGeneration(record.status),
    rank: ranks.next,
    ...debt.terms,
    ...(frame.inTeardown && { ...frame.inTeardown, isDue: true }),
  };
  if (hasEnded(node) || !isTask(node) || template.daemon) ranks.mayBeBuiltOn(entry.rank);
  if (!hasEnded(node)) {
    if (!ledger.get(key)) ledger.set(key, entry);
    return;
  }
  const { awaitsOutputs: call } = debt;
  const inputs = call && node.outputs ? finalInputs(call, entry.inputs, node.outputs) : entry.inputs;
  ledger.set(key, { ...entry, inputs, isConcluded: true });
}

/** For a node that has ended. In doubt, it has begun. */
export function neverBegan({ children }: RunState, node: NodeStatus): boolean {
  if (node.verdict?.neverBegan) return true;
  if (!hasPod(node) || node.phase === "Succeeded") return false;
  // A pod's gate is lifted only once its node names it. An imported node may have had a pod and not know which.
  return node.podUid === undefined ? node.hostNodeName === undefined : children.cache.endedUnstarted(node.podUid);
}
