// Which of several documents is the one to run.
import type { Report } from "../../model/feedback.ts";
import { errorIn, isTemplate, kindOf, nameOf, type Origin, titleOf } from "../../model/input/documents.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { didYouMean } from "../../model/manifest/suggest.ts";
import { WORKLOAD_KINDS } from "../../model/manifest/workloads/workloads.ts";
import { InvalidInputError, UsageError } from "../../model/service-errors.ts";

const RUNNABLE_KINDS = ["Workflow", ...WORKLOAD_KINDS.keys()];

/** The kinds that a workflow can be made from, with the short names that `kubectl` knows them by. */
const ORIGIN_KINDS: Record<Origin["kind"], string[]> = {
  WorkflowTemplate: ["wftmpl"],
  ClusterWorkflowTemplate: ["cwftmpl", "cwft", "clusterwftmpl"],
  CronWorkflow: ["cronwf", "cwf"],
};

const kinds = Object.keys(ORIGIN_KINDS) as Origin["kind"][];

export function originKindOf(word: string): Origin["kind"] | undefined {
  return kinds.find((kind) =>
    [kind, `${kind}s`, ...ORIGIN_KINDS[kind]].some((form) => form.toLowerCase() === word.toLowerCase()),
  );
}

/** Reads `KIND/NAME`. */
export function parseOrigin(text: string): Origin {
  const [, word = "", name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const kind = originKindOf(word);
  if (kind !== undefined && name !== undefined) return { kind, name };
  throw new UsageError(`--from ${text}: give KIND/NAME, where KIND is one of ${kinds.join(", ").toLowerCase()}`);
}

function findOrigin(documents: readonly SourceDocument[], { kind, name }: Origin, where: string): SourceDocument {
  const candidates = documents.filter((document) => kindOf(document) === kind);
  const found = candidates.find((document) => nameOf(document) === name);
  if (found) return found;
  const names = candidates.flatMap((document) => nameOf(document) ?? []);
  throw new UsageError(`there is no ${kind} "${name}" in ${where}${didYouMean(name, names)}`);
}

function findDefault(documents: readonly SourceDocument[], where: string, report: Report): SourceDocument {
  const workflows = documents.filter(isRunnable);
  const [first, second] = workflows;
  if (first && second) {
    const what = workflows.every((other) => kindOf(other) === kindOf(first)) ? `${kindOf(first)}s` : "things to run";
    const message = `this is the second of ${workflows.length} ${what}; give one at a time`;
    throw new InvalidInputError([errorIn(second, ["kind"], message)]);
  }
  if (first) return first;

  const [origin, ...conflicting] = documents.filter((document) => isTemplate(document) || isCron(document));
  if (origin && conflicting.length > 0) {
    const message = `running ${titleOf(origin)}, the first of ${conflicting.length + 1} that could be run; --from KIND/NAME chooses`;
    report({ severity: "notice", message });
  }
  // A lone document is meant to be the workflow, and its check will say why it is not one.
  const chosen = origin ?? (documents.length === 1 ? documents[0] : undefined);
  if (chosen) return chosen;
  throw new UsageError(`there is no ${RUNNABLE_KINDS.join(", ")}, template or CronWorkflow in ${where}`);
}

function isRunnable(document: SourceDocument): boolean {
  return RUNNABLE_KINDS.includes(kindOf(document) ?? "");
}

function isCron(document: SourceDocument): boolean {
  return kindOf(document) === "CronWorkflow";
}

/** `others` are the documents that the run may draw on. A template that is run is among them. */
export function chooseSubject(
  documents: readonly SourceDocument[],
  { from, where }: { from: string | undefined; where: string },
  report: Report,
): { subject: SourceDocument; others: SourceDocument[] } {
  const subject =
    from === undefined ? findDefault(documents, where, report) : findOrigin(documents, parseOrigin(from), where);
  const isLeftOut = (document: SourceDocument): boolean => isRunnable(document) || isCron(document);
  if (isRunnable(subject)) {
    for (const cron of documents.filter(isCron)) report({ severity: "notice", message: `${titleOf(cron)} is not run` });
  }
  const others = documents.filter((other) => (other === subject ? isTemplate(other) : !isLeftOut(other)));
  return { subject, others };
}
