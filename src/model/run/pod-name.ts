import type { NodeStatus } from "./stored-run.ts";

type Named = Pick<NodeStatus, "id" | "templateName" | "templateRef">;

const MAX_PREFIX_LENGTH = 242;

export function templateNameOf({ templateName, templateRef }: Named): string | undefined {
  return templateRef?.template ?? templateName;
}

/** Argo's `v2` format, which its clients recompute from the node. */
export function podNameOf(runName: string, node: Named): string {
  if (node.id === runName) return runName;
  const template = templateNameOf(node);
  const prefix = template ? `${runName}-${template}` : runName;
  // A template's name may have capitals, which a pod's may not.
  return `${prefix.slice(0, MAX_PREFIX_LENGTH).toLowerCase()}${node.id.slice(runName.length)}`;
}
