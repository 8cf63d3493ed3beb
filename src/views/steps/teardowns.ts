// A run's teardowns as steps: they come after the others, each with the nodes of its latest try.
import type { EntryOfKind } from "../../model/run/ledger.ts";
import { hasEnded, isFinal, type NodePhase, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { teardownNodeName } from "../../model/run/teardown-nodes.ts";
import type { Outline } from "./outline.ts";

export interface TeardownStep {
  readonly key: string;
  /** Of the top of its latest try, or of its first. */
  readonly name: string;
  readonly label: string;
  /** The top of its latest try. */
  readonly node: NodeStatus | undefined;
  /** Unset if its time has not come. */
  readonly phase: NodePhase | undefined;
  /** What sets it apart from a step in that phase, in a word. */
  readonly mark: "blocked" | "retained" | "abandoned" | undefined;
  readonly entry: EntryOfKind<"Teardown">;
}

function phaseOf(
  { state, waitsFor, isDue }: TeardownStep["entry"],
  node: NodeStatus | undefined,
): TeardownStep["phase"] {
  if (state === "abandoned") return "Omitted";
  if (state === "gone") return "Succeeded";
  if (node && !hasEnded(node)) return node.phase;
  if (state === "blocked") return waitsFor === undefined ? "Failed" : "Pending";
  return node?.phase ?? (isDue ? "Pending" : undefined);
}

/** In the order in which they run. The outline must be of a run `withTries`. */
export function teardownsIn(outline: Outline): TeardownStep[] {
  const { metadata, status } = outline.run;
  const steps = Object.entries(status?.ledger ?? {}).flatMap(([key, entry]): TeardownStep | [] => {
    if (entry.kind !== "Teardown") return [];
    const name = teardownNodeName(metadata.name, key, entry.run?.index ?? 0);
    const node = outline.tree.named(name);
    const mark = entry.state === "owed" || entry.state === "gone" ? undefined : entry.state;
    return { key, name, label: outline.label({ name }), node, phase: phaseOf(entry, node), mark, entry };
  });
  return steps.sort((a, b) => b.entry.rank - a.entry.rank);
}

/** Whether the run has ended, and each teardown is over, retained or blocked. A blocked one may stay so for days. */
export function hasComeToRest({ status }: StoredRun): boolean {
  if (!isFinal(status?.phase)) return false;
  return !Object.values(status.ledger ?? {}).some(({ kind, state }) => kind === "Teardown" && state === "owed");
}
