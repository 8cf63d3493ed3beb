// When a teardown's time has come.
import type { EntryOfKind } from "../../model/run/ledger.ts";
import { type FinalPhase, stepNameOf } from "../../model/run/stored-run.ts";
import { canonicalJson } from "../../util/json.ts";
import { neverBegan } from "../policies/teardown/owing.ts";
import type { RunState } from "../state/run-state.ts";

export type TeardownEntry = EntryOfKind<"Teardown">;

const DUE_AFTER: Record<TeardownEntry["strategy"], readonly FinalPhase[]> = {
  OnWorkflowCompletion: ["Succeeded", "Failed", "Error"],
  OnWorkflowSuccess: ["Succeeded"],
  OnWorkflowFailure: ["Failed", "Error"],
  OnWorkflowDeletion: [],
};

/** To be stored together with the run's end, since a retry may follow at once and take the nodes away. */
export function callInTeardowns(state: RunState, phase: FinalPhase): void {
  const { ledger, nodes, record } = state;
  const lastAlike = new Map<string, string>();
  for (const [key, entry] of ledger.open("Teardown")) {
    if (entry.isDue) continue;
    const node = entry.generation === record.status.startedAt ? nodes.named(entry.attempt) : undefined;
    if (node && neverBegan(state, node)) {
      ledger.remove(key);
      continue;
    }
    const isDue = record.isDeleting || DUE_AFTER[entry.strategy].includes(phase);
    if (isDue) ledger.set(key, { ...entry, isConcluded: true, isDue, outcome: phase });
    else if (!entry.isConcluded) ledger.set(key, { ...entry, isConcluded: true });
    // The attempts of a step that owe the very same owe it once.
    const { attempt, generation, call, inputs, formerParameters } = entry;
    const terms = canonicalJson([stepNameOf({ name: attempt }), generation, call, inputs, formerParameters]);
    const earlier = lastAlike.get(terms);
    if (earlier !== undefined) ledger.remove(earlier);
    lastAlike.set(terms, key);
  }
}
