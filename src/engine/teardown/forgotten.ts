// A status has no ledger, so a run that is restored from its status alone has lost the teardowns of the steps that had
// ended. Their arguments might now come out as another thing's name, so they are listed as abandoned, and not run.
import { FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import { copiedFrom } from "../../model/run/ownership.ts";
import { runGeneration } from "../../model/run/generation.ts";
import { hasEnded, isCarriedOver, isTask, type NodeStatus } from "../../model/run/stored-run.ts";
import { listSome } from "../../util/words.ts";
import { templateFinder } from "../scope/node-templates.ts";
import type { RunState } from "../state/run-state.ts";

const REASON = "the run was restored without its record, which had the teardown's arguments";

/** For a run whose status was another's. */
export function noteForgottenTeardowns({ ledger, nodes, record, workQueue }: RunState): void {
  const { run, status } = record;
  const owedSome = status.phase === "Running" || hasFinalizer(run.metadata, FINALIZERS.teardown);
  const hasLedger = ledger.entries().some(([, { kind }]) => kind === "Teardown");
  if (!owedSome || hasLedger || copiedFrom(run) !== undefined) return;
  const templateOf = templateFinder(run);
  const generation = runGeneration(status);
  const names: string[] = [];
  for (const node of nodes.all()) {
    const teardown = isEndedAttempt(node) ? templateOf(node)?.teardown : undefined;
    if (!teardown) continue;
    const { template, templateRef, strategy } = teardown === "Delete" ? { template: teardown } : teardown;
    const name = node.displayName ?? node.name;
    names.push(name);
    ledger.set(`Teardown/${node.id}/${generation}`, {
      kind: "Teardown",
      name,
      state: "abandoned",
      since: workQueue.now,
      reason: REASON,
      attempt: node.name,
      generation,
      strategy: strategy ?? "OnWorkflowCompletion",
      call: { template, templateRef },
      rank: 0,
    });
  }
  if (names.length === 0) return;
  const message = shorten(`What ${listSome(names, String, ", ")} made will not be torn down: ${REASON}`);
  record.emitEvent({ type: "Warning", reason: "Abandoned", message });
}

function isEndedAttempt(node: NodeStatus): boolean {
  const isAttempt = isTask(node) || node.type === "Steps" || node.type === "DAG";
  return (
    isAttempt && hasEnded(node) && !isCarriedOver(node) && !node.memoizationStatus?.hit && !node.verdict?.neverBegan
  );
}
