// Objects to validated, typed ones. The engine and `lint` share every rule.
import { conform } from "./conform.ts";
import { isDataMap } from "./data.ts";
import { checkDefaultsSize, completeTemplates } from "./defaults.ts";
import { Findings } from "./findings.ts";
import { elide, type Problem } from "./problem.ts";
import { foldAdditions, refuseStrayTeardown } from "./rules/additions.ts";
import { checkEventBinding } from "./rules/event-binding.ts";
import { checkMetadata, MAX_RUN_NAME_LENGTH } from "./rules/names.ts";
import { checkSchedules } from "./rules/schedules.ts";
import { Site } from "./rules/sites.ts";
import { checkSpec, type SpecUse } from "./rules/spec.ts";
import { refuseUnsupported } from "./rules/unsupported.ts";
import { type EventBinding, eventBindingSchema } from "./schema/event-binding.ts";
import type { ObjectMeta } from "./schema/kubernetes.ts";
import { suppliedObjectSchema } from "./schema/supplied.ts";
import {
  API_GROUP,
  type CronWorkflow,
  cronWorkflowSchema,
  type Workflow,
  workflowSchema,
  type WorkflowSpec,
  workflowTemplateSchema,
} from "./schema/workflow.ts";
import { didYouMean } from "./suggest.ts";
import { conformInParts, isInIdleValue, isInLessUsed, markFaults, USE } from "./usage.ts";
import { checkHeldJob, holdsJob } from "./workloads/job.ts";
import { WORKLOAD_KINDS } from "./workloads/workloads.ts";

/** Leaves room for the scheduled time that ends the name of each run. */
const MAX_CRON_NAME_LENGTH = 52;
/** Where a workflow's parts lie in a document. */
const PATHS = { spec: ["spec"], metadata: ["metadata"] };
const PATHS_IN_CRON = { spec: ["spec", "workflowSpec"], metadata: ["spec", "workflowMetadata"] };

/**
 * `workflow` is given only if no problem is an error. It has no `status`, and each addition that was written as an
 * annotation is also in its field. Takes time about linear in the size of `object`, which it leaves unchanged.
 */
export function checkWorkflow(
  object: unknown,
  purpose: "run" | "continue" = "run",
): { workflow: Workflow | undefined; problems: Problem[] } {
  const findings = new Findings();
  const workflow = readWorkflow(findings, withoutStatus(object), purpose);
  return { workflow: findings.hasErrors ? undefined : workflow, problems: findings.problems };
}

type Check = (findings: Findings, object: unknown) => unknown;

const CHECKS = new Map<string, Check>([
  ["Workflow", (findings, object) => readWorkflow(findings, object, "lint")],
  ["WorkflowTemplate", readWorkflowTemplate],
  ["ClusterWorkflowTemplate", readWorkflowTemplate],
  ["CronWorkflow", readCronWorkflow],
  ["WorkflowEventBinding", readEventBinding],
  ...Array.from(WORKLOAD_KINDS, ([kind, { read }]): [string, Check] => [
    kind,
    (findings, object) => read(findings, object, "warning"),
  ]),
  ...suppliedObjectSchema.options.map((schema): [string, Check] => [
    schema.shape.kind.value,
    (findings, object) => {
      const supplied = conform<{ metadata: ObjectMeta }>(schema, object, findings);
      if (supplied) checkMetadata(findings, supplied.metadata);
    },
  ]),
]);

/** Checks a document of any kind. What a command line could still supply, a name or an argument, is only a warning. */
export function checkDocument(object: unknown): Problem[] {
  const findings = new Findings();
  const kinds = [...CHECKS.keys()].join(", ");
  if (!isDataMap(object)) findings.error([], "a manifest must be a map with apiVersion, kind and metadata");
  else if (typeof object.kind !== "string") findings.error(["kind"], `kind is required, and is one of ${kinds}`);
  else {
    const { kind } = object;
    const check = CHECKS.get(kind);
    const hint = didYouMean(kind, CHECKS.keys());
    if (check) check(findings, withoutStatus(object));
    else if (hint) findings.error(["kind"], `unknown kind "${elide(kind)}"${hint}`, kind);
    else
      findings.add(
        "refusal",
        { path: ["kind"], culprit: kind },
        `Wakeless does not read the kind "${elide(kind)}", only ${kinds}`,
      );
  }
  return findings.problems;
}

/** Whether a document is clearly for another tool, as a Deployment or a chart's values are, and has no mere typo. */
export function isForeign(object: unknown): boolean {
  if (!isDataMap(object)) return true;
  const { apiVersion, kind, spec } = object;
  const isArgos = typeof apiVersion === "string" && apiVersion.startsWith(`${API_GROUP}/`);
  if (typeof kind !== "string") return !isArgos && spec === undefined;
  if (CHECKS.has(kind)) return false;
  return !isArgos || didYouMean(kind, CHECKS.keys()) === "";
}

/** The same question for a text that cannot be read. */
export function seemsForeign(text: string): boolean {
  const kinds = Array.from(text.matchAll(/\bkind"?: *["']?(\w+)/g), ([, kind = ""]) => kind);
  return !kinds.some((kind) => CHECKS.has(kind));
}

function withoutStatus(object: unknown): unknown {
  if (!isDataMap(object)) return object;
  const { status: _status, ...input } = object;
  return input;
}

function readWorkflow(findings: Findings, object: unknown, purpose: "run" | "continue" | "lint"): Workflow | undefined {
  const workflow = conformInParts(workflowSchema, object, findings, PATHS.spec);
  if (!workflow) return undefined;
  const { metadata, spec } = workflow;
  checkMetadata(findings, metadata, MAX_RUN_NAME_LENGTH, purpose === "lint" ? "warning" : "error");
  if (holdsJob(metadata)) {
    checkHeldJob(findings, workflow);
    return workflow;
  }
  // A run under way must outlive what other clients do to it in passing: they remove labels.
  checkWorkflowSpec(findings, spec, metadata, purpose === "continue" ? { purpose } : { purpose, metadata });
  return workflow;
}

/** Gives what can be read of it, whatever errors the rest has. Of its settings, a `templateRef` needs only one. */
export function readWorkflowTemplate(findings: Findings, object: unknown): WorkflowSpec | undefined {
  const mayLack = (field: unknown): boolean =>
    typeof field === "string" && !["templates", "podMetadata"].includes(field);
  const template = conformInParts(workflowTemplateSchema, withoutStatus(object), findings, PATHS.spec, mayLack);
  if (!template) return undefined;
  const { metadata, spec } = template;
  checkMetadata(findings, metadata, MAX_RUN_NAME_LENGTH);
  return checkWorkflowSpec(findings, spec, metadata, { purpose: "reuse" }) ? spec : undefined;
}

/** As `checkWorkflow`. */
export function checkCronWorkflow(object: unknown): { cron: CronWorkflow | undefined; problems: Problem[] } {
  const findings = new Findings();
  const cron = readCronWorkflow(findings, withoutStatus(object));
  return { cron: findings.hasErrors ? undefined : cron, problems: findings.problems };
}

function readCronWorkflow(findings: Findings, object: unknown): CronWorkflow | undefined {
  const cron = conformInParts(cronWorkflowSchema, object, findings, PATHS_IN_CRON.spec);
  if (!cron) return undefined;
  checkMetadata(findings, cron.metadata, MAX_CRON_NAME_LENGTH);
  refuseStrayTeardown(new Site(cron.metadata, ["metadata"], findings));
  checkSchedules(new Site(cron.spec, ["spec"], findings));
  const { workflowSpec, workflowMetadata: metadata = {} } = cron.spec;
  checkWorkflowSpec(findings, workflowSpec, metadata, { purpose: "run", metadata }, PATHS_IN_CRON);
  return cron;
}

/** Undefined if it has an error. */
export function readEventBinding(findings: Findings, object: unknown): EventBinding | undefined {
  const binding = conform(eventBindingSchema, object, findings);
  if (!binding) return undefined;
  // Its name becomes a label of each run.
  checkMetadata(findings, binding.metadata, MAX_RUN_NAME_LENGTH);
  checkEventBinding(new Site(binding.spec, ["spec"], findings));
  return findings.hasErrors ? undefined : binding;
}

/** Returns whether its templates have been checked. */
function checkWorkflowSpec(
  findings: Findings,
  value: WorkflowSpec,
  metadata: ObjectMeta,
  use: SpecUse,
  paths = PATHS,
): boolean {
  const spec = new Site(value, paths.spec, findings);
  const unknown = use.purpose === "continue" ? "warning" : "error";
  const toAnnotation = foldAdditions(spec, new Site(metadata, paths.metadata, findings), unknown);
  refuseUnsupported(spec);
  if (!checkDefaultsSize(spec)) return false;
  const mark = findings.problems.length;
  const completed = completeTemplates(spec);
  checkSpec(spec.holding(completed.spec), use);
  if (findings.hasErrors) findings.tolerate(isInIdleValue(spec.holding(completed.spec), completed.toWritten));
  if (findings.hasErrors && use.purpose !== "reuse") {
    markFaults(spec);
    findings.tolerate(isInLessUsed(spec.holding(completed.spec), USE.certain));
  }
  findings.move(completed.toWritten, mark);
  findings.move(toAnnotation);
  // Its own `templateDefaults` do not come along with a template that is imported.
  if (findings.hasErrors && use.purpose === "reuse") markFaults(spec);
  return true;
}
