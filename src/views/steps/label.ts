import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import { entrypointOf } from "../../model/run/summary.ts";

const MAX_ITEM_LENGTH = 20;
const MAX_LABEL_LENGTH = 48;

function shortItem(item: string): string {
  const line = item.replaceAll(/\s+/g, " ");
  return line.length > MAX_ITEM_LENGTH ? `${line.slice(0, MAX_ITEM_LENGTH - 1)}…` : line;
}

/** A node's name as a reader wants it: `run-x7k2p[1].test[0].unit(2:linux)` becomes `test.unit(2:linux)`. */
export function stepLabel(nodeName: string, runName: string, entrypoint: string): string {
  const path = nodeName
    .slice(runName.length)
    // A loop's item is matched whole, so that brackets inside it stay.
    .replaceAll(/\((\d+):([^)]*)\)|\[\d+\]/g, (_, index?: string, item?: string) =>
      item === undefined ? "" : `(${index}:${shortItem(item)})`,
    );
  const label = path.startsWith(".") ? path.slice(1) : entrypoint + path;
  return label.length > MAX_LABEL_LENGTH ? `…${label.slice(1 - MAX_LABEL_LENGTH)}` : label;
}

export function labelOf(run: StoredRun, { name }: { readonly name: string }): string {
  return stepLabel(name, run.metadata.name, entrypointOf(run));
}

/** The loop that a node is an item of: `unit` and 2, for `unit(2:linux)`. */
export function loopItemOf({ displayName = "" }: NodeStatus): { loop: string; index: string } | undefined {
  const [, loop, index = ""] = /^([^(]+)\((\d+):/.exec(displayName) ?? [];
  return loop === undefined ? undefined : { loop, index };
}
