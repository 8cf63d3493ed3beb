// The parts of Argo's format that Wakeless refuses by name. To support one, delete its row.
import { isBlank, isDataList, isDataMap } from "../data.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { callsOf, type Site, writtenTemplates } from "./sites.ts";

interface Row {
  readonly feature: string;
  readonly fields: readonly string[];
}

/**
 * Each field is written as what holds it (`spec`, `template`, or `step` for both steps and tasks), then a
 * dotted path in which `*` is any entry of a list or map.
 */
export const UNSUPPORTED: readonly Row[] = [
  storeRow("HDFS artifacts", "hdfs"),
  storeRow("plugin artifacts", "plugin"),
  {
    feature: "database locks",
    fields: ["spec", "template"].flatMap((holder) =>
      ["mutexes.*", "semaphores.*", "mutex", "semaphore"].map((lock) => `${holder}.synchronization.${lock}.database`),
    ),
  },
  { feature: "Argo's executor plugins", fields: ["spec.executorPlugins"] },
];

/** What shows only inside a field's text, and so is refused by the rule that reads that text. */
export const REFUSED = {
  sprigFunctions: "other Sprig functions",
  kubectlFlags: "other kubectl flags",
} as const;

function storeRow(feature: string, store: string): Row {
  const callers = ["spec", "spec.hooks.*", "step", "step.hooks.*", "template.teardown"];
  const argumentLists = callers.map((holder) => `${holder}.arguments`);
  const locations = [
    ...[...argumentLists, "template.inputs", "template.outputs"].map((list) => `${list}.artifacts.*`),
    "template.archiveLocation",
    "template.data.source.artifactPaths",
    "template.resource.manifestFrom.artifact",
  ];
  return { feature, fields: locations.map((location) => `${location}.${store}`) };
}

/** The table as a tree, so that a step costs as much as it has fields, however long the table is. */
interface Branch {
  feature?: string;
  readonly children: Map<string, Branch>;
}

const ROOT: Branch = { children: new Map() };
for (const { feature, fields } of UNSUPPORTED) {
  for (const field of fields) {
    let branch = ROOT;
    for (const part of field.split(".")) {
      const child = branch.children.get(part) ?? { children: new Map() };
      branch.children.set(part, child);
      branch = child;
    }
    branch.feature = feature;
  }
}

export function refuseUnsupported(spec: Site<WorkflowSpec>): void {
  const refuse = (holder: string, { findings, value, path }: Site<unknown>): void =>
    refuseWithin(findings, ROOT.children.get(holder), value, path);
  refuse("spec", spec);
  for (const template of writtenTemplates(spec)) {
    refuse("template", template);
    for (const call of callsOf(template)) refuse("step", call);
  }
}

function refuseWithin(findings: Findings, branch: Branch | undefined, data: unknown, path: Path): void {
  if (!branch || isBlank(data)) return;
  if (branch.feature) return findings.refuse(path, branch.feature);
  const entries = isDataList(data) ? data.entries() : isDataMap(data) ? Object.entries(data) : [];
  for (const [key, value] of entries) {
    const child = branch.children.get(String(key)) ?? branch.children.get("*");
    if (child) refuseWithin(findings, child, value, [...path, key]);
  }
}
