// The parts of Argo's format that Wakeless refuses by name. To support one, delete its row.
import { isBlank, isDataList, isDataMap } from "../data.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { allTemplates, callsOf } from "./sites.ts";

/**
 * Each field is written as what holds it (`kind`, `spec`, `template`, or `step` for both steps and tasks), then a
 * dotted path in which `*` is any entry of a list or map, and `!exit` any entry but that one.
 */
export const UNSUPPORTED: readonly { feature: string; fields: readonly string[]; advice?: string }[] = [
  { feature: "workflow templates", fields: ["kind.WorkflowTemplate", "kind.ClusterWorkflowTemplate"] },
  {
    feature: "references to workflow templates",
    fields: ["spec.workflowTemplateRef", "spec.hooks.*.templateRef", "step.templateRef", "step.hooks.*.templateRef"],
  },
  { feature: "template defaults", fields: ["spec.templateDefaults"] },
  { feature: "labels and annotations set from the spec", fields: ["spec.workflowMetadata"] },
  { feature: "parameters from ConfigMaps", fields: inEveryValueList("parameters.*.valueFrom.configMapKeyRef") },
  { feature: "supplied parameters", fields: inEveryValueList("parameters.*.valueFrom.supplied") },
  { feature: "events", fields: ["kind.WorkflowEventBinding", ...inEveryValueList("parameters.*.valueFrom.event")] },
  { feature: "artifacts", fields: [...inEveryValueList("artifacts"), "spec.artifactGC"] },
  { feature: "artifact repositories", fields: ["spec.artifactRepositoryRef", "template.archiveLocation"] },
  { feature: "archived logs", fields: ["spec.archiveLogs"] },
  { feature: "sidecars", fields: ["template.sidecars"] },
  { feature: "daemons", fields: ["template.daemon"] },
  { feature: "container sets", fields: ["template.containerSet"] },
  { feature: "suspension", fields: ["spec.suspend", "template.suspend"] },
  { feature: "lifecycle hooks other than exit", fields: ["spec.hooks.!exit", "step.hooks.!exit"] },
  { feature: "mutexes and semaphores", fields: ["spec.synchronization", "template.synchronization"] },
  { feature: "memoization", fields: ["template.memoize"] },
  { feature: "workflow priorities", fields: ["spec.priority"] },
  { feature: "schedules", fields: ["kind.CronWorkflow"] },
  { feature: "resource templates", fields: ["template.resource"] },
  { feature: "HTTP templates", fields: ["template.http"] },
  { feature: "data templates", fields: ["template.data"] },
  { feature: "plugins", fields: ["template.plugin", "spec.executorPlugins"] },
  { feature: "custom metrics", fields: ["spec.metrics", "template.metrics"] },
  { feature: "self-reported progress", fields: ["template.progress"] },
  {
    feature: "executor settings",
    fields: ["spec.executor", "template.executor"],
    advice: "its pods need no rights, so remove the field",
  },
];

function inEveryValueList(field: string): string[] {
  const argumentLists = ["spec", "spec.hooks.*", "step", "step.hooks.*"].map((holder) => `${holder}.arguments`);
  return [...argumentLists, "template.inputs", "template.outputs"].map((list) => `${list}.${field}`);
}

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
  for (const template of allTemplates(spec, specPath)) {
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
