// A loop's progress is out of all its items. One that has no work of its own yet counts as one piece that is not done.
import { awaitedItemsOf, isCounted, withItemCount } from "../../model/run/progress.ts";
import type { Lineage, NodeTable } from "../state/node-table.ts";

/** `names` are those that the items' nodes have, or will have. */
export function countItems(nodes: NodeTable, group: Lineage, loop: string, names: readonly string[]): void {
  const awaited = names.filter((name) => !isCounted(nodes.named(name)));
  // The group records how many it stands in for, so that a replay does not add them again.
  let recorded = awaitedItemsOf(group.node, loop);
  const standInFor = (count: number): void => {
    if (count === recorded) return;
    const change = count - recorded;
    recorded = count;
    nodes.update(group.node, { inputs: withItemCount(group.node, loop, names.length - count, names.length) });
    nodes.expectWork(group, change);
  };
  standInFor(awaited.length);
  const onCounted = (): void => standInFor(recorded - 1);
  for (const name of awaited) nodes.onceCounted(name, onCounted);
}
