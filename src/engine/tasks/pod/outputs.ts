// From what a pod's containers wrote and uploaded to its node's outputs.
import { flawInText, NOT_UTF8 } from "../../../expression/text.ts";
import {
  type Capture,
  type CapturedFile,
  type CapturedOutputs,
  MAX_FILE_BYTES,
  MAX_RESULT_BYTES,
} from "../../../model/children/capture.ts";
import type { Pod } from "../../../model/children/child.ts";
import { HTTP_REPORT_PATH, type HttpReport, httpReportSchema } from "../../../model/children/executor-task.ts";
import { recordedLocation } from "../../../model/children/repository.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { shorten } from "../../../model/limits.ts";
import type { ArtifactRepository } from "../../../model/manifest/schema/artifacts.ts";
import type { Parameter } from "../../../model/manifest/schema/parameters.ts";
import { importHttpReport } from "../../../model/record/import-status.ts";
import type { NodeValues, StoredArtifact } from "../../../model/run/stored-run.ts";
import { type StoredParameter, whyWithheld, withheld, WITHHELD_RESULT } from "../../../model/run/stored-values.ts";
import { errored, type Failure } from "../../../model/run/verdict.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { refusedOutput } from "../../scope/choices.ts";
import type { PodPlan } from "./plan.ts";

export interface PodOutputs {
  readonly outputs: NodeValues;
  /** Set if an output is missing, which makes a success an Error. */
  readonly failure?: Failure;
  readonly note?: string;
  readonly retryAfterMs?: number | undefined;
}

export function outputsOf(plan: PodPlan, exitCode: number, capture: Capture | undefined): PodOutputs {
  const answer = capture?.outputs;
  const captured = answer && !("lost" in answer) ? answer : undefined;
  let failure = plan.capture && answer && "lost" in answer ? lostOutputs(answer.lost) : undefined;
  if (plan.capture?.result && !captured?.result) failure ??= lostOutputs("the standard output was not captured");

  const parameters = (plan.template.outputs?.parameters ?? []).flatMap((parameter): StoredParameter | [] => {
    const { name, globalName, valueFrom: { path } = {} } = parameter;
    const file = path === undefined ? undefined : captured?.files[plan.capture?.files.indexOf(path) ?? -1];
    const flaw = file && flawOf(file, MAX_FILE_BYTES);
    if (flaw !== undefined) return withheld(name, flaw, globalName);
    const value = valueOf(parameter, file);
    const refused = refusedOutput(parameter, value);
    if (value !== undefined && !refused) return { name, value, globalName };
    failure ??= refused;
    failure ??= file
      ? errored(`outputs.parameters.${name}: ${path} cannot be read, and there is no default`, {
          fault: "User",
          reason: "OutputMissing",
        })
      : lostOutputs(`${path} was not captured`);
    return [];
  });
  const stdout = captured?.result;
  const report = plan.template.http && captured && httpReportOf(plan, captured);
  const flaw = report?.whyWithheld ?? (stdout && flawOf(stdout, MAX_RESULT_BYTES));
  if (flaw !== undefined) parameters.push(withheld(WITHHELD_RESULT, flaw));
  return {
    outputs: {
      parameters: parameters.length > 0 ? parameters : undefined,
      result: stdout && "content" in stdout && flaw === undefined ? withoutLastNewline(stdout.content) : undefined,
      exitCode: String(exitCode),
    },
    failure,
    note: withheldNote(parameters),
    retryAfterMs: report?.retryAfterMs,
  };
}

function httpReportOf({ capture }: PodPlan, { result, files }: CapturedOutputs): HttpReport | undefined {
  const file = files[capture?.files.indexOf(HTTP_REPORT_PATH) ?? -1];
  if (file && "content" in file) return parseJsonAs(httpReportSchema, file.content);
  return result && "content" in result ? importHttpReport(result.content) : undefined;
}

/** Why an output that was written cannot be passed on, if it cannot. */
function flawOf(output: CapturedFile, maxBytes: number): string | undefined {
  if ("content" in output) return flawInText(output.content);
  if (output.problem === "too-large") return `it is over the limit of ${maxBytes} bytes`;
  return output.problem === "not-utf8" ? NOT_UTF8 : undefined;
}

/** The step has done its work all the same. It is whoever reads such an output that fails. */
function withheldNote(parameters: readonly StoredParameter[]): string | undefined {
  const notes = parameters.flatMap((parameter) => {
    const why = whyWithheld(parameter);
    const output = parameter.name === WITHHELD_RESULT ? "result" : `parameters.${parameter.name}`;
    return why === undefined ? [] : `outputs.${output} is withheld: ${why}`;
  });
  return notes.length > 0 ? shorten(notes.join("; ")) : undefined;
}

export function lostOutputs(why: string): Failure {
  return errored(`outputs were lost: ${why}`, { fault: "System", reason: "OutputsLost" });
}

/** A default stands in for a file that the step did not write, never for one that we failed to bring back. */
function valueOf({ value, valueFrom }: Parameter, file: CapturedFile | undefined): string | undefined {
  if (valueFrom?.path === undefined) return value ?? valueFrom?.default ?? "";
  if (file && "content" in file) return withoutLastNewline(file.content);
  return file?.problem === "unreadable" ? valueFrom.default : undefined;
}

function withoutLastNewline(text: string): string {
  return text.endsWith("\n") ? text.slice(0, -1) : text;
}

export interface StoredArtifacts {
  readonly artifacts: StoredArtifact[] | undefined;
  /** Set if one is not where it should be, which makes a success an Error. */
  readonly failure: Failure | undefined;
}

/** The keys are read from the pod, since a `keyFormat` need not give the same a second time. */
export function storedArtifacts(
  pod: Pod,
  capture: Capture | undefined,
  repository: ArtifactRepository | undefined,
  declared: readonly { name?: string | undefined }[],
): StoredArtifacts {
  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const results = new Map(Object.entries(capture?.transfers ?? {}));
  const artifacts: StoredArtifact[] = [];
  let failure =
    declared.length > outputs.length ? lostOutputs("the pod's annotation of artifacts was changed") : undefined;

  for (const artifact of [...outputs, ...logs.map(({ container: _container, ...log }) => log)]) {
    const { name, path, optional, globalName, archive } = artifact;
    const subject = path === undefined ? `the artifact ${name}` : `outputs.artifacts.${name}`;
    const result = results.get(name);
    if (result === "saved") artifacts.push(recordedLocation(artifact, repository));
    else if (result === undefined) {
      const why = capture && "lost" in capture.outputs ? `: ${capture.outputs.lost}` : "";
      failure ??= lostOutputs(`${subject} was not stored${why}`);
    } else if (result !== "missing") {
      failure ??= errored(`${subject}: ${result.failed}`, { fault: result.fault ?? "Unknown", reason: "UploadFailed" });
    } else if (optional) artifacts.push({ name, path, optional, globalName, archive });
    // A container that never ran has no log.
    else if (path !== undefined) {
      failure ??= errored(`${subject}: nothing is at ${path}`, { fault: "User", reason: "OutputMissing" });
    }
  }
  return { artifacts: artifacts.length > 0 ? artifacts : undefined, failure };
}
