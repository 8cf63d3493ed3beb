// The parts of Argo's format that Wakeless refuses by name. To support one, delete its row.
import { isBlank, isDataList, isDataMap } from "../data.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { callsOf, writtenTemplates } from "./sites.ts";

/**
 * Each field is written as what holds it (`kind`, `spec`, `template`, or `step` for both steps and tasks), then a
 * dotted path in which `*` is any entry of a list or map, and `!exit` any entry but that one.
 */
export const UNSUPPORTED: readonly { feature: string; fields: readonly string[]; advice?: string }[] = [
  { feature: "events", fields: ["kind.WorkflowEventBinding"] },
  { feature: "Argo's executor plugins", fields: ["spec.executorPlugins"] },
  { feature: "self-reported progress", fields: ["template.progress"] },
  {
    feature: "executor settings",
    fields: ["spec.executor", "template.executor"],
    advice: "its pods need no rights, so remove the field",
  },
];

/** The table as a tree, so that a step costs as much as it has fields, however long the table is. */
interface Branch {
  message?: string;
  readonly children: Map<string, Branch>;
}

const ROOT: Branch = { children: new Map() };
for (const { feature, fields, advice } of UNSUPPORTED) {
  for (const field of fields) {
    let branch = ROOT;
    for (const part of field.split(".")) {
      const child = branch.children.get(part) ?? { children: new Map() };
      branch.children.set(part, child);
      branch = child;
    }
    branch.message = `Wakeless does not support ${feature}${advice ? `: ${advice}` : ""}`;
  }
}

/** Whether the table refuses this kind of document, which is then reported. */
export function refuseKind(findings: Findings, kind: string): boolean {
  const message = ROOT.children.get("kind")?.children.get(kind)?.message;
  if (message) findings.add("refusal", ["kind"], message, kind);
  return message !== undefined;
}

export function refuseUnsupported(findings: Findings, spec: WorkflowSpec, specPath: Path): void {
  refuseWithin(findings, ROOT.children.get("spec"), spec, specPath);
  for (const template of writtenTemplates(spec, specPath)) {
    refuseWithin(findings, ROOT.children.get("template"), template.value, template.path);
    for (const { value, path } of callsOf(template)) refuseWithin(findings, ROOT.children.get("step"), value, path);
  }
}

function refuseWithin(findings: Findings, branch: Branch | undefined, data: unknown, path: Path): void {
  if (!branch || isBlank(data)) return;
  if (branch.message) return findings.add("refusal", path, branch.message);
  const entries = isDataList(data) ? data.entries() : isDataMap(data) ? Object.entries(data) : [];
  for (const [key, value] of entries) {
    const named = key === "exit" ? undefined : (branch.children.get("!exit") ?? branch.children.get(String(key)));
    const child = named ?? branch.children.get("*");
    if (child) refuseWithin(findings, child, value, [...path, key]);
  }
}
