// From what a person calls a step to its nodes, and back.
import { didYouMean } from "../../model/manifest/suggest.ts";
import { podNameOf, templateNameOf } from "../../model/run/pod-name.ts";
import { hasPod, type NodeStatus } from "../../model/run/stored-run.ts";
import { UsageError } from "../../model/service-errors.ts";
import { loopItemOf, pathOf } from "./label.ts";
import type { Outline } from "./outline.ts";
import { teardownsIn, type TeardownStep } from "./teardowns.ts";
import { upcomingIn, type UpcomingStep } from "./upcoming.ts";

/** `unit`, and `test.unit` for the `unit` within `test`. */
export function isCalled(
  outline: Outline,
  node: { name: string; displayName?: string | undefined },
  reference: string,
): boolean {
  const { metadata, status } = outline.run;
  const path = pathOf(node.name, metadata.name, status?.ledger).replaceAll(/\[\d+\]/g, "");
  const isGroupOfSteps = node.name.endsWith("]");
  return (
    node.displayName === reference ||
    (!isGroupOfSteps && (path.endsWith(`.${reference}`) || outline.label(node) === reference))
  );
}

/** The outermost nodes that the first fitting way to name a step gives, in order. */
export function findSteps(outline: Outline, reference: string): NodeStatus[] {
  const nodes = outline.within();
  const runName = outline.run.metadata.name;
  const ways: ((node: NodeStatus) => boolean)[] = [
    (node) => node.id === reference || (hasPod(node) && podNameOf(runName, node) === reference),
    (node) => node.name === reference || isCalled(outline, node, reference),
    // A loop by its name, or one of its items as `unit(2)`.
    (node) => {
      const { name, displayName = "" } = node;
      const { loop, index } = loopItemOf(node) ?? {};
      if (loop === undefined) return false;
      const loopName = name.slice(0, -displayName.length) + loop;
      return [loopName, `${loopName}(${index})`].some((each) => isCalled(outline, { name: each }, reference));
    },
    (node) => templateNameOf(node) === reference,
  ];
  for (const matches of ways) {
    const found = new Set(nodes.filter(matches));
    const isInside = (node: NodeStatus): boolean =>
      outline.tree.lineageOf(node).some((outer) => outer !== node && found.has(outer));
    if (found.size > 0) return [...found].filter((node) => !isInside(node));
  }
  return [];
}

/** The most readable word that names this node and no other. */
export function referenceTo(outline: Outline, node: NodeStatus): string {
  const label = outline.label(node);
  if (!/^\w[\w.:()-]*$/.test(label)) return node.id;
  const [only, ...others] = findSteps(outline, label);
  return only === node && others.length === 0 ? label : node.id;
}

/** Its nodes, or else the step as its template has it, or a teardown that has had no try. */
export function findStep(
  outline: Outline,
  reference: string,
): { nodes: NodeStatus[]; upcoming: UpcomingStep | undefined; teardown?: TeardownStep } {
  const nodes = findSteps(outline, reference);
  if (nodes.length > 0) return { nodes, upcoming: undefined };
  const all = outline.within().flatMap((node) => upcomingIn(outline, node));
  const upcoming = all.findLast((step) => isCalled(outline, step, reference));
  if (upcoming) return { nodes, upcoming };
  const teardown = teardownsIn(outline).find((each) => isCalled(outline, each, reference));
  if (teardown) return { nodes, upcoming, teardown };
  const names = [...outline.tree.nodes, ...all].map(({ displayName = "" }) => displayName.split("(")[0] ?? "");
  const hint = didYouMean(reference, new Set(names)) || ". `wakeless get` shows the steps that it has come to so far.";
  throw new UsageError(`run ${outline.run.metadata.name} has no step "${reference}"${hint}`, { reason: "NotFound" });
}

/**
 * A selector for a command that may be run much later. Only a step of the entry template goes by its name, since any
 * other template may be called again.
 */
export function selectorFor(node: NodeStatus, others: readonly NodeStatus[]): string {
  const { id, name, displayName = "", boundaryID = "" } = node;
  // The root alone has its name for an ID.
  const isOutermost = name.startsWith(boundaryID);
  const isUnique = others.every((other) => other.id === id || other.displayName !== displayName);
  return isOutermost && isUnique && /^[\w.-]+$/.test(displayName) ? `displayName=${displayName}` : `id=${id}`;
}
