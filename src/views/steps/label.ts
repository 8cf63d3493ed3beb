import type { NodeStatus, RunStatus, StoredRun } from "../../model/run/stored-run.ts";
import { entrypointOf } from "../../model/run/summary.ts";
import { teardownKeyOf } from "../../model/run/teardown-nodes.ts";

const MAX_ITEM_LENGTH = 20;
const MAX_LABEL_LENGTH = 48;

function shortItem(item: string): string {
  const line = item.replaceAll(/\s+/g, " ");
  return line.length > MAX_ITEM_LENGTH ? `${line.slice(0, MAX_ITEM_LENGTH - 1)}…` : line;
}

/** A teardown's nodes are named after its key. To a reader they are the `teardown` of a step, if the ledger says which. */
export function pathOf(nodeName: string, runName: string, ledger?: RunStatus["ledger"]): string {
  const key = teardownKeyOf(runName, nodeName);
  if (key === undefined) return nodeName.slice(runName.length);
  const entry = ledger?.[key];
  const step = entry?.kind === "Teardown" ? pathOf(entry.attempt, runName, ledger) : "";
  return `${step}.teardown${nodeName.replace(/^[^#]*#\d+/, "")}`;
}

/** A node's name as a reader wants it: `run-x7k2p[1].test[0].unit(2:linux)` becomes `test.unit(2:linux)`. */
export function stepLabel(nodeName: string, runName: string, entrypoint: string, ledger?: RunStatus["ledger"]): string {
  const path = pathOf(nodeName, runName, ledger)
    // A loop's item is matched whole, so that brackets inside it stay.
    .replaceAll(/\((\d+):([^)]*)\)|\[\d+\]/g, (_, index?: string, item?: string) =>
      item === undefined ? "" : `(${index}:${shortItem(item)})`,
    );
  const label = path.startsWith(".") ? path.slice(1) : entrypoint + path;
  return label.length > MAX_LABEL_LENGTH ? `…${label.slice(1 - MAX_LABEL_LENGTH)}` : label;
}

export function labelOf(run: StoredRun, { name }: { readonly name: string }): string {
  return stepLabel(name, run.metadata.name, entrypointOf(run), run.status?.ledger);
}

/** The loop that a node is an item of: `unit` and 2, for `unit(2:linux)`. */
export function loopItemOf({ displayName = "" }: NodeStatus): { loop: string; index: string } | undefined {
  const [, loop, index = ""] = /^([^(]+)\((\d+):/.exec(displayName) ?? [];
  return loop === undefined ? undefined : { loop, index };
}
