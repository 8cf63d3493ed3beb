// What is stored before a run creates anything.
import { formatTime } from "../../expression/time.ts";
import { annotateAdditions } from "../../manifest/annotate-additions.ts";
import { mergeDefaults } from "../../manifest/merge.ts";
import { ANNOTATION, LABEL } from "../keys.ts";
import type { EngineSettings } from "../settings.ts";
import type { RunRecord } from "../status/record.ts";

export function beginRun(record: RunRecord, settings: EngineSettings, now: number): void {
  // Kubernetes takes no new finalizer on an object that is being deleted, and such a run creates nothing.
  if (!record.isDeleting) record.addFinalizer(settings.finalizers.cleanup);
  if (record.status.phase === "Running") return;

  applyDefaults(record, settings);
  preserveAdditions(record);
  record.update({ phase: "Running", startedAt: formatTime(now), progress: record.status.progress ?? "0/0" });
  record.updateMetadata("labels", { [LABEL.phase]: "Running", [LABEL.completed]: "false" });
  record.updateMetadata("annotations", { [ANNOTATION.podNameFormat]: "v2" });
  record.announce({ type: "Normal", reason: "WorkflowRunning", message: "Workflow Running" });
}

/** They are written into the run, so that a later change of the configuration does not change a run under way. */
function applyDefaults(record: RunRecord, { workflowDefaults }: EngineSettings): void {
  const { metadata, spec } = record.run;
  if (workflowDefaults?.spec !== undefined) record.replaceSpec(mergeDefaults(workflowDefaults.spec, spec));
  for (const section of ["labels", "annotations"] as const) {
    record.updateMetadata(section, { ...workflowDefaults?.metadata?.[section], ...metadata[section] });
  }
}

/** Argo's clients drop our fields when they rewrite a run, and keep its annotations. */
function preserveAdditions(record: RunRecord): void {
  const { spec, annotations } = annotateAdditions(record.run.spec);
  if (spec !== record.run.spec) record.replaceSpec(spec);
  record.updateMetadata("annotations", annotations);
}
