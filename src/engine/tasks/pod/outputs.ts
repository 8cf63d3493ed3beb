// From what was captured of a pod to its node's outputs.
import type { Parameter } from "../../../manifest/schema/parameters.ts";
import { type Capture, type CapturedFile, MAX_FILE_BYTES, MAX_RESULT_BYTES } from "../../children/capture.ts";
import type { NodeValues } from "../../status/stored-run.ts";
import { errored, type Failure } from "../../verdict/verdict.ts";
import type { PodPlan } from "./plan.ts";

export interface PodOutputs {
  readonly outputs: NodeValues;
  /** Set if an output is missing, which makes a success an Error. */
  readonly failure?: Failure;
  readonly note?: string;
}

export function outputsOf(plan: PodPlan, exitCode: number, capture: Capture | undefined): PodOutputs {
  const answer = capture?.outputs;
  const captured = answer && !("lost" in answer) ? answer : undefined;
  let failure = plan.capture && answer && "lost" in answer ? lostOutputs(answer.lost) : undefined;
  if (plan.capture?.result && !captured?.result) failure ??= lostOutputs("the standard output was not captured");

  const parameters = (plan.template.outputs?.parameters ?? []).flatMap((parameter) => {
    const path = parameter.valueFrom?.path;
    const file = path === undefined ? undefined : captured?.files[plan.capture?.files.indexOf(path) ?? -1];
    const value = valueOf(parameter, file);
    if (value !== undefined) return { name: parameter.name, value, globalName: parameter.globalName };
    failure ??= file
      ? errored(describe(parameter, file), { fault: "User", reason: "OutputMissing" })
      : lostOutputs(`${path} was not captured`);
    return [];
  });
  const result = captured?.result;
  return {
    outputs: {
      parameters: parameters.length > 0 ? parameters : undefined,
      result: result && withoutLastNewline(result.content),
      exitCode: String(exitCode),
    },
    failure,
    note: result?.cut ? `result was cut to its last ${MAX_RESULT_BYTES} bytes` : undefined,
  };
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

function describe({ name, valueFrom }: Parameter, file: CapturedFile): string {
  const isTooLarge = "problem" in file && file.problem === "too-large";
  const problem = isTooLarge
    ? `is over the limit of ${MAX_FILE_BYTES} bytes`
    : "cannot be read, and there is no default";
  return `outputs.parameters.${name}: ${valueFrom?.path} ${problem}`;
}

function withoutLastNewline(text: string): string {
  return text.endsWith("\n") ? text.slice(0, -1) : text;
}
