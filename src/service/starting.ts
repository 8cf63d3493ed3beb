// From what a caller gives, or from an earlier run, to a checked submission. Only these requests load the validation.
import type {
  Backend,
  ClusterCaller,
  LocalCaller,
  RunHandle,
  StartedRun,
  StartOptions,
  Submission,
} from "../backends/backend.ts";
import { resubmission } from "../engine/edits/resubmit.ts";
import { describeLosses } from "../engine/edits/retry-plan.ts";
import { type Retried, type RetryEdit, retryRun } from "../engine/edits/retry.ts";
import { ActionRefusal } from "../model/errors.ts";
import type { Report } from "../model/feedback.ts";
import { documentOf } from "../model/input/documents.ts";
import type { Overrides, WorkflowInput } from "../model/input/workflow-input.ts";
import type { SourceDocument } from "../model/manifest/documents.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { UsageError } from "../model/service-errors.ts";
import { chooseSubject, parseOrigin } from "./input/subject.ts";
import { checkSubject } from "./input/workflow.ts";

const MAX_STEPS_NAMED = 5;

export interface SubmitRequest extends StartOptions {
  /** One thing to run, and what it refers to. With none, `from` names something that the backend has stored. */
  readonly documents?: readonly SourceDocument[];
  /** Names the documents in a message. */
  readonly where: string;
  /** `KIND/NAME`. */
  readonly from?: string;
  readonly overrides: Overrides;
}

async function fetchOrigin(from: string | undefined, open: () => Promise<Backend>): Promise<SourceDocument> {
  if (from === undefined) throw new UsageError("give a file, or --from KIND/NAME");
  const origin = parseOrigin(from);
  const backend = await open();
  const document = await backend.findOrigin(origin);
  if (document) return document;
  const message = `there is no ${origin.kind} "${origin.name}" in ${backend.place.description}`;
  throw new UsageError(message, { reason: "NotFound" });
}

export async function checkSubmission(
  { documents, where, from, overrides }: SubmitRequest,
  caller: LocalCaller | ClusterCaller,
  open: () => Promise<Backend>,
  report: Report,
): Promise<Submission> {
  const chosen = chooseSubject(documents ?? [await fetchOrigin(from, open)], { from, where }, report);
  if (caller.backend === "kubernetes") {
    const { submissionForCluster } = await import("./input/for-cluster.ts");
    return submissionForCluster(chosen, { overrides, isStored: documents === undefined }, caller, report);
  }
  const input = checkSubject(chosen.subject, overrides, report);
  return { input, others: chosen.others, manifest: input.object };
}

export function checkAsNew(run: StoredRun, overrides: Overrides, report: Report): WorkflowInput {
  return checkSubject(documentOf(resubmission(run), run.metadata.name), overrides, report);
}

/** Where a retry does not simply keep what succeeded and repeat what failed. */
function surprisesIn({ keptFailures: nodes, losses }: Retried): string[] {
  if (nodes.length === 0) return describeLosses(losses);
  const names = nodes.slice(0, MAX_STEPS_NAMED).map(({ displayName }) => displayName);
  const list = names.join(", ") + (nodes.length > names.length ? ` and ${nodes.length - names.length} more` : "");
  const advice = "--restart-successful with --node-field-selector runs them again";
  return [...describeLosses(losses), `later steps have built on the failure of ${list}, which stays. ${advice}`];
}

export async function retry(
  handle: RunHandle,
  edit: RetryEdit,
  options: StartOptions,
  report: Report,
): Promise<StartedRun> {
  const run = await handle.read();
  try {
    const retried = retryRun(run, edit, Date.now());
    const started = await handle.retry(edit, checkAsNew(run, { parameters: edit.parameters }, report), options);
    for (const message of surprisesIn(retried)) report({ severity: "notice", message });
    return started;
  } catch (cause) {
    if (!(cause instanceof ActionRefusal)) throw cause;
    throw new UsageError(`cannot retry ${run.metadata.name}: ${cause.message}`, { cause, reason: "Conflict" });
  }
}
