// A retry may give the run other parameters. A teardown that is open must still remove what the former ones named.
import { memberAt } from "../../model/manifest/data.ts";
import { workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { isClosed, type LedgerEntry } from "../../model/run/ledger.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
import type { StoredParameter } from "../../model/run/stored-values.ts";
import { parameterValues } from "../scope/globals.ts";

export function withFormerParameters(before: RunStatus, after: RunStatus): RunStatus {
  const values = new Map(parametersOf(after).map(({ name, value }) => [name, value]));
  const changed = parametersOf(before).filter(({ name, value }) => values.get(name) !== value);
  if (!after.ledger || changed.length === 0) return after;
  const remembering = (entry: LedgerEntry): LedgerEntry => {
    if (entry.kind !== "Teardown" || isClosed(entry)) return entry;
    const { formerParameters: earlier = [] } = entry;
    const added = changed.filter(({ name }) => !earlier.some((each) => each.name === name));
    return { ...entry, formerParameters: [...earlier, ...added] };
  };
  const entries = Object.entries(after.ledger).map(([key, entry]) => [key, remembering(entry)] as const);
  return { ...after, ledger: Object.fromEntries(entries) };
}

function parametersOf({ resolvedSpec, evaluatedParameters }: RunStatus): StoredParameter[] {
  const { data } = workflowSpecSchema.shape.arguments.safeParse(memberAt(resolvedSpec, "arguments"));
  return parameterValues(data, evaluatedParameters);
}
