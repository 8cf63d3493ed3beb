// An attempt of a template with a `teardown` owes it. The ledger's entry is stored with the attempt's node, and so before
// the attempt can have made anything. `engine/teardown/` settles it.
import type { MadeObjects } from "../../../model/children/executor-task.ts";
import { prefixError, TemplateError } from "../../../model/errors.ts";
import { withoutOurs } from "../../../model/keys.ts";
import { hasTag } from "../../../model/manifest/rules/tags.ts";
import type { Template } from "../../../model/manifest/schema/template.ts";
import { runGeneration } from "../../../model/run/generation.ts";
import type { EntryOfKind } from "../../../model/run/ledger.ts";
import { hasEnded, hasPod, isTask, type NodeStatus, valuesOf } from "../../../model/run/stored-run.ts";
import { memoizeWeakly } from "../../../util/memoize.ts";
import type { Done, Invocation, RunTemplate } from "../../context/frame.ts";
import { finalInputs, readsResult } from "../../scope/teardown-inputs.ts";
import { errorEnding } from "../../state/node-table.ts";
import type { RunState } from "../../state/run-state.ts";
import { type Obligation, OWNED, type Terms, termsOf } from "./terms.ts";

type Entry = EntryOfKind<"Teardown">;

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
  // A node that does not exist yet may lose its ID to another.
  const key = (): string => `Teardown/${nodes.idFor(place.name)}/${runGeneration(record.status)}${suffix}`;
  const known = stored && teardownAt(frame.run, key());
  const resumed = stored && !known && !isTask(stored) ? ranks.resumed(stored.name) : undefined;
  const start = (terms: Terms): void => {
    const follow = (): void => {
      const node = nodes.begun(place.name);
      if (node) followAttempt(invocation, key(), node, terms, resumed);
    };
    const stopWatching = nodes.watchPhase(place.name, follow);
    follow();
    const { deletion } = terms.fields.call;
    const making = deletion && { deletion, onReport: (objects: MadeObjects) => noteObjects(frame.run, key(), objects) };
    run({ ...invocation, making: making ?? invocation.making }, (node) => {
      stopWatching();
      const madeNothing = teardownAt(frame.run, key())?.call.deletion?.objects?.length === 0;
      if (node && (madeNothing || neverBegan(frame.run, node))) ledger.remove(key());
      done(node);
    });
  };
  reader.withObjects(
    (find) => prefixError("teardown", () => termsOf(invocation, teardown, known, find)),
    stored ? undefined : frame.cancellation,
    (terms) => {
      if (!terms) return done(undefined);
      if (!(terms instanceof TemplateError)) return start(terms);
      // What could not be removed must not be made.
      const node = nodes.ensureUnstarted(place, errorEnding(terms), nodeFields);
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

/** Called in the very change that begins or ends the node, so that no write can hold the one without the other. */
function followAttempt(
  { frame, template }: Invocation,
  key: string,
  node: NodeStatus,
  { fields, awaitsOutputs: call }: Terms,
  resumed: Partial<Entry> | undefined,
): void {
  const { ledger, ranks, record, workQueue } = frame.run;
  const entry: Entry = teardownAt(frame.run, key) ?? {
    kind: "Teardown",
    name: node.displayName ?? node.name,
    state: "owed",
    since: workQueue.now,
    attempt: node.name,
    generation: runGeneration(record.status),
    rank: ranks.next,
    ...fields,
    ...resumed,
    ...(frame.inTeardown && { ...frame.inTeardown, isDue: true }),
  };
  if (hasEnded(node) || !isTask(node) || template.daemon) ranks.mayBeBuiltOn(entry.rank);
  if (!hasEnded(node)) {
    if (!ledger.get(key)) ledger.set(key, entry);
    return;
  }
  const inputs = call && node.outputs ? finalInputs(call, entry.inputs, node.outputs) : entry.inputs;
  ledger.set(key, { ...entry, inputs, isConcluded: true });
}

/** For a node that has ended. In doubt, it has begun. */
export function neverBegan(state: RunState, node: NodeStatus): boolean {
  if (node.type !== "Steps" && node.type !== "DAG") return taskNeverBegan(state, node);
  // A node's children include what comes after it, so names tell where the template ends.
  const isInside = ({ name }: NodeStatus): boolean => [".", "["].some((mark) => name.startsWith(node.name + mark));
  const inside = new Set([node]);
  for (const each of inside) {
    if (isTask(each) ? !taskNeverBegan(state, each) : each.phase === "Succeeded") return false;
    for (const child of state.nodes.withIds(each.children)) if (isInside(child)) inside.add(child);
  }
  return true;
}

function taskNeverBegan({ children }: RunState, node: NodeStatus): boolean {
  if (node.verdict?.neverBegan) return true;
  if (!hasPod(node) || node.phase === "Succeeded") return false;
  // A pod's gate is lifted only once its node names it. An imported node may have had a pod and not know which.
  return node.podUid === undefined ? node.hostNodeName === undefined : children.cache.endedUnstarted(node.podUid);
}
