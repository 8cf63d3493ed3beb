// Running a local run again, from what was kept of it.
import { journalPathOf, type RunEntry } from "../../backends/local/home.ts";
import { planRun, type RunPlan } from "../../backends/local/plan.ts";
import type { RuntimeChoice } from "../../backends/local/runtimes/runtime.ts";
import { readJournal } from "../../backends/local/store/journal.ts";
import { readSetup } from "../../backends/local/store/setup.ts";
import { resubmission } from "../../engine/edits/resubmit.ts";
import type { Report } from "../../model/feedback.ts";
import { documentOf, secretNamesIn, titleOf } from "../../model/input/documents.ts";
import { checkRenewed } from "../../model/input/supplied.ts";
import type { WorkflowInput } from "../../model/input/workflow-input.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { checkSubject } from "../input/workflow.ts";

export interface Renewal {
  readonly parameters: ReadonlyMap<string, string>;
  /** The Secrets, whose values were not kept, and ConfigMaps to use in place of the earlier ones. */
  readonly documents: readonly SourceDocument[];
  readonly runtime?: RuntimeChoice;
  readonly maxPods?: number;
}

export async function readRun(entry: RunEntry): Promise<StoredRun> {
  const stored = await readJournal(journalPathOf(entry));
  if (!stored) throw new UsageError(`${entry.name} has been deleted`);
  return stored.run;
}

/** Checks the run as if it were new, since the parameters, the runtime and the documents may all differ. */
export async function planAgain(
  entry: RunEntry,
  run: StoredRun,
  { parameters, documents, runtime, maxPods }: Renewal,
  report: Report,
): Promise<{ input: WorkflowInput; plan: RunPlan }> {
  const setup = await readSetup(entry);
  if (!setup) throw new UnavailableError(`the record of how ${entry.name} was started is missing or damaged`);
  const renewed = checkRenewed(documents, report);
  const secrets = secretNamesIn(renewed);
  const missing = setup.secretNames.filter((name) => !secrets.includes(name));
  if (missing.length > 0) {
    throw new UsageError(`a Secret's values are never kept. Give ${missing.join(", ")} again, with -f FILE`);
  }
  const titles = renewed.map(titleOf);
  const kept = setup.documents.map((value) => documentOf(value, entry.name));
  const others = [...kept.filter((document) => !titles.includes(titleOf(document))), ...renewed];

  const input = checkSubject(documentOf(resubmission(run), entry.name), { parameters }, report);
  const choices = { runtime: runtime ?? setup.runtime, maxPods: maxPods ?? setup.maxPods, cluster: setup.cluster };
  return { input, plan: await planRun(input, others, choices, report) };
}
