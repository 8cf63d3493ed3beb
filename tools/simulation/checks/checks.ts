import { checkArtifacts, watchArtifacts } from "./artifacts.ts";
import { watchStarts } from "./at-most-once.ts";
import { checkBudgets } from "./budgets.ts";
import { watchDraws } from "./draws.ts";
import { checkEntries, watchEntries } from "./entries.ts";
import { watchEtiquette } from "./etiquette.ts";
import { beforeDeletion, type Evidence } from "./evidence.ts";
import { watchFinalStates } from "./final-states.ts";
import { checkLeftovers, watchRemovals } from "./leftovers.ts";
import { watchLocks } from "./locks.ts";
import { checkProjection, watchProjections } from "./projection.ts";
import { checkRequests, watchRequests } from "./requests.ts";
import { checkResults, watchResults } from "./results.ts";
import { TeardownChecks } from "./teardowns.ts";
import { watchWholeness } from "./wholeness.ts";

/** Watches what must hold at every moment. Returns the checks of what must hold once everything has come to rest. */
export function startChecks(evidence: Evidence): () => void {
  watchProjections(evidence);
  watchRequests(evidence);
  watchStarts(evidence);
  watchResults(evidence);
  watchWholeness(evidence);
  watchDraws(evidence);
  watchFinalStates(evidence);
  watchRemovals(evidence);
  watchEtiquette(evidence);
  watchLocks(evidence);
  watchArtifacts(evidence);
  watchEntries(evidence);
  const teardowns = new TeardownChecks(evidence);
  return () => {
    finishChecks(evidence);
    teardowns.finish();
  };
}

function finishChecks(evidence: Evidence): void {
  checkLeftovers(evidence);
  checkArtifacts(evidence);
  for (const run of evidence.runs.values()) {
    checkProjection(evidence, run);
    checkRequests(evidence, run);
    checkEntries(evidence, run);
    checkResults(evidence, beforeDeletion(run));
    checkBudgets(evidence, beforeDeletion(run));
  }
}
