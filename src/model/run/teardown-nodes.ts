// The nodes of a teardown's tries. No step's node has an @ after the name of its run.
import type { Child } from "../children/child.ts";
import { ANNOTATION, LABEL } from "../keys.ts";

export function teardownNodeName(runName: string, key: string, tryIndex: number): string {
  return `${runName}@${key}#${tryIndex}`;
}

/** The key of the ledger's entry that a node belongs to. Undefined for a step's. */
export function teardownKeyOf(runName: string, nodeName: string): string | undefined {
  return nodeName.startsWith(`${runName}@`) ? nodeName.slice(runName.length + 1, nodeName.indexOf("#")) : undefined;
}

export function isTeardownPod({ metadata: { labels, annotations } }: Child): boolean {
  return teardownKeyOf(labels?.[LABEL.workflow] ?? "", annotations?.[ANNOTATION.nodeName] ?? "") !== undefined;
}
