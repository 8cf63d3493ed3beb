// What keeps a run from being cleaned up, or from going.
import { foreignFinalizers } from "../../engine/cleanup/deletion.ts";
import { formatTime, parseTime } from "../../expression/time.ts";
import { isOurFinalizer } from "../../model/keys.ts";
import { NOUNS } from "../../model/run/cleanup-report.ts";
import { hasOwnFailure, type LedgerEntry } from "../../model/run/ledger.ts";
import { isFailure, isTask, type NodeStatus } from "../../model/run/stored-run.ts";
import { blockageOf } from "../../model/run/summary.ts";
import { teardownKeyOf } from "../../model/run/teardown-nodes.ts";
import { listSome, MAX_NAMED } from "../../util/words.ts";
import { abandonCommand, describeEntries, entriesByState } from "../ledger.ts";
import { type Answer, kubectl, type Lookup, type Next, quoted, since } from "./parts.ts";

const KEEPS_TRYING = "Wakeless keeps trying, and finishes by itself once the obstacle is gone.";
const TRIES_LOCALLY = "It is tried again by the process that runs it, or else by the next command that changes runs.";

/** The test makes the patch fail if the list has changed since. */
function finalizerAdvice(lookup: Lookup, kind: string, name: string, all: readonly string[], finalizer: string): Next {
  const path = `/metadata/finalizers/${all.indexOf(finalizer)}`;
  const patch = JSON.stringify([
    { op: "test", path, value: finalizer },
    { op: "remove", path },
  ]);
  return {
    advice: `Check the controller that owns ${finalizer}. Only if it is gone for good, remove its finalizer yourself.`,
    command: kubectl(lookup, "patch", kind.toLowerCase(), name, "--type", "json", "-p", patch),
  };
}

/** The children that are being deleted say more than their entries do. */
function remedyFor(lookup: Lookup, blocked: readonly LedgerEntry[]): Answer | undefined {
  const names = new Set(blocked.map(({ kind, name }) => `${kind}/${name}`));
  for (const child of lookup.facts.children) {
    const { name, deletionTimestamp, deletionGracePeriodSeconds = 0, finalizers = [] } = child.metadata;
    if (!deletionTimestamp || (names.size > 0 && !names.has(`${child.kind}/${name}`))) continue;
    const askedAt = formatTime((parseTime(deletionTimestamp) ?? 0) - deletionGracePeriodSeconds * 1000);
    const sentences = [`That ${NOUNS[child.kind]} was deleted ${since(lookup, askedAt)} ago.`];
    const [theirs] = foreignFinalizers(child);
    if (theirs !== undefined) return { sentences, next: finalizerAdvice(lookup, child.kind, name, finalizers, theirs) };
    if (child.kind === "Pod" && child.spec.nodeName) {
      const advice = "Bring that node back, or delete it from the cluster if it is gone for good.";
      return { sentences, next: { advice, command: kubectl(lookup, "describe", "node", child.spec.nodeName) } };
    }
  }
  return undefined;
}

export function explainBlockage(lookup: Lookup, blocked = entriesByState(lookup.run).blocked): Answer | undefined {
  const { run, facts, commands } = lookup;
  // Whoever may not read the record has only the condition.
  const what = describeEntries(blocked, facts.now, MAX_NAMED).join("; ") || blockageOf(run);
  if (what === undefined) return undefined;
  const remedy = remedyFor(lookup, blocked);
  const trying = commands.kubectl ? KEEPS_TRYING : TRIES_LOCALLY;
  const sentences = [`Its cleanup is blocked by ${quoted(what)}`, ...(remedy?.sentences ?? []), trying];
  const command = abandonCommand(run, blocked, commands.wakeless);
  if (remedy) {
    const last = command === undefined ? [] : [`To leave it behind instead: \`${command}\``];
    return { sentences: [...sentences, ...last], next: remedy.next };
  }
  const first = blocked.find(hasOwnFailure);
  const mend = first?.kind === "Artifact" ? "Mend the access to the store" : "Mend what the message names";
  const advice = command === undefined ? `${mend}.` : `${mend}, or give it up and leave it behind.`;
  const node = failureIn(first);
  return { sentences, next: { advice, command }, node, logOf: node };
}

function failureIn(entry: LedgerEntry | undefined): NodeStatus | undefined {
  const nodes = entry?.kind === "Teardown" ? Object.values(entry.run?.nodes ?? {}) : [];
  return nodes.findLast((node) => isTask(node) && isFailure(node.phase));
}

/** For a node of a try that has failed or been given up. No retryStrategy, and no retry of the run, has a say then. */
export function explainTeardown(lookup: Lookup, node: NodeStatus): Answer | undefined {
  const { metadata, status } = lookup.run;
  const entry = status?.ledger?.[teardownKeyOf(metadata.name, node.name) ?? ""];
  if (entry?.state === "blocked" && isFailure(node.phase)) return explainBlockage(lookup, [entry]);
  if (entry?.state !== "abandoned") return undefined;
  const sentences = [`The run has abandoned ${quoted(describeEntries([entry], lookup.facts.now).join())}`];
  return { sentences, next: { advice: "Remove what is left of it yourself." }, node, logOf: failureIn(entry) };
}

/** What is left of a run that has ended, apart from what is blocked. */
export function describeLeftovers({ run, facts }: Lookup): string[] {
  const { owed, abandoned } = entriesByState(run);
  const tell = (lead: string, entries: readonly LedgerEntry[]): string[] =>
    entries.length > 0 ? [`${lead} ${quoted(describeEntries(entries, facts.now, MAX_NAMED).join("; "))}`] : [];
  return [...tell("It still owes", owed), ...tell("It has abandoned", abandoned)];
}

/** For a deleted run that only other controllers' finalizers keep. */
export function explainLingering(lookup: Lookup): Answer | undefined {
  const { name, deletionTimestamp, finalizers = [] } = lookup.run.metadata;
  const [theirs] = finalizers;
  if (!deletionTimestamp || theirs === undefined || finalizers.some(isOurFinalizer)) return undefined;
  return {
    sentences: [
      `Wakeless is done with it, but the finalizer ${listSome(finalizers, String, ", ")}, which is not ours, keeps it.`,
    ],
    next: finalizerAdvice(lookup, "Workflow", name, finalizers, theirs),
  };
}
