// Gives up entries of a run's ledger. Whoever asks and whoever applies the request both choose them here.
import { ActionRefusal } from "../../model/errors.ts";
import type { Abandonment } from "../../model/run/actions.ts";
import { hasOwnFailure, isClosed, type LedgerEntry } from "../../model/run/ledger.ts";
import { podNameOf } from "../../model/run/pod-name.ts";
import { hasEnded, hasPod, isFinal, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { withTryEnded } from "../../model/run/teardown-nodes.ts";
import { listSome } from "../../util/words.ts";

const MAX_LISTED = 10;

type Keyed = readonly [key: string, entry: LedgerEntry];

/** `Pod/build-x7k2p-123`, which is also a name that `abandon` takes. */
export function titleOf({ kind, name }: LedgerEntry): string {
  return `${kind}/${name}`;
}

/**
 * A step goes by its full name, by its path such as `test.unit(2:linux)`, and by any end of that. Without the last
 * brackets the name means every attempt, or every item of the loop.
 */
function isStepCalled(runName: string, nodeName: string, wanted: string): boolean {
  for (let name = nodeName; ; name = name.slice(0, name.lastIndexOf("("))) {
    const path = name.slice(runName.length).replaceAll(/\[\d+\]/g, "");
    if (name === wanted || path.endsWith(`.${wanted}`)) return true;
    if (!name.endsWith(")") || !name.includes("(")) return false;
  }
}

/** Tells which entries a name means. Of a step that is its teardowns and plugin tasks, and its pods if they are blocked. */
function matcherFor({ metadata, status }: StoredRun): (entry: LedgerEntry, wanted: string) => boolean {
  let steps: Map<string, string> | undefined;
  const stepOf = (entry: LedgerEntry): string | undefined => {
    if (entry.kind === "Teardown") return entry.attempt;
    if (entry.kind === "PluginTask") return entry.name;
    if (entry.kind !== "Pod" || entry.state !== "blocked") return undefined;
    const nodes = (): NodeStatus[] => Object.values(status?.nodes ?? {}).filter(hasPod);
    return (steps ??= new Map(nodes().map((node) => [podNameOf(metadata.name, node), node.name]))).get(entry.name);
  };
  return (entry, wanted) => {
    const hasKind = wanted.toLowerCase().startsWith(`${entry.kind.toLowerCase()}/`);
    const name = hasKind ? wanted.slice(entry.kind.length + 1) : wanted;
    const step = stepOf(entry);
    return entry.name === name || (step !== undefined && isStepCalled(metadata.name, step, name));
  };
}

/** `kept` are the entries that stay open. A teardown that is among them still uses the pods of its try. */
function refuseIfInUse({ metadata, status = {} }: StoredRun, chosen: readonly Keyed[], kept: readonly Keyed[]): void {
  const isGoing = !isFinal(status.phase);
  const nodes = [
    ...(isGoing ? Object.values(status.nodes ?? {}) : []),
    ...kept.flatMap(([, entry]) => (entry.kind === "Teardown" ? Object.values(entry.run?.nodes ?? {}) : [])),
  ];
  const busy = new Set(
    nodes.flatMap((node) => (hasPod(node) && !hasEnded(node) ? podNameOf(metadata.name, node) : [])),
  );
  for (const [, entry] of chosen) {
    const isNeeded = isGoing && entry.state === "owed" && entry.kind !== "Teardown";
    if (isNeeded || (entry.kind === "Pod" && busy.has(entry.name))) {
      const advice = isGoing ? "Stop or terminate the run first" : "Name its teardown instead";
      throw new ActionRefusal(`it is still using ${titleOf(entry)}. ${advice}`);
    }
  }
}

function refusal(problem: string, open: readonly Keyed[]): ActionRefusal {
  const entries = open.map(([, entry]) => entry);
  // What a person is most likely to have meant comes first.
  const weight = ({ state, kind }: LedgerEntry): number => (state === "blocked" ? 2 : 0) + (kind === "Pod" ? 0 : 1);
  entries.sort((a, b) => weight(b) - weight(a));
  const listed = listSome(entries, (entry) => `${titleOf(entry)} (${entry.state})`, ", ", MAX_LISTED);
  return new ActionRefusal(`${problem}. ${listed ? `These are open: ${listed}` : "It owes nothing"}`);
}

/** The entries that the request means, which are at least one. Throws an `ActionRefusal` otherwise. */
export function chooseAbandoned(run: StoredRun, { names, blockedBy = Infinity }: Abandonment): Keyed[] {
  const open = Object.entries(run.status?.ledger ?? {}).filter(([, entry]) => !isClosed(entry));
  const means = matcherFor(run);
  const unknown = names.find((name) => !open.some(([, entry]) => means(entry, name)));
  if (unknown !== undefined) throw refusal(`nothing that it owes is named "${unknown}"`, open);
  const isChosen = ([, entry]: Keyed): boolean =>
    names.length > 0 ? names.some((name) => means(entry, name)) : hasOwnFailure(entry) && entry.since <= blockedBy;
  const chosen = open.filter(isChosen);
  if (chosen.length === 0) throw refusal("nothing is blocked", open);
  refuseIfInUse(
    run,
    chosen,
    open.filter((each) => !isChosen(each)),
  );
  return chosen;
}

/** Leaves `run` as it is. An entry keeps its last error, and `since` says when it was given up. */
export function abandonEntries(run: StoredRun, chosen: readonly Keyed[], now: number): StoredRun {
  const ledger = { ...run.status?.ledger };
  for (const [key, entry] of chosen) {
    const reason = `given up by request${hasOwnFailure(entry) && entry.reason ? `, after: ${entry.reason}` : ""}`;
    const ended = entry.kind === "Teardown" ? withTryEnded(entry, "its teardown was abandoned", now) : entry;
    ledger[key] = { ...ended, state: "abandoned", since: now, reason };
  }
  return { ...run, status: { ...run.status, ledger } };
}

export function describeAbandoned(chosen: readonly Keyed[]): string {
  return listSome(chosen, ([, entry]) => titleOf(entry), ", ", MAX_LISTED);
}
