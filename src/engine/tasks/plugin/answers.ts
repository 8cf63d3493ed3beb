// What a plugin's answer means for its node.
import * as z from "zod";
import { mapOf } from "../../../model/manifest/schema/map.ts";
import type { PluginAnswer } from "../../../model/plugin-calls.ts";
import { type StoredParameter, withheld, WITHHELD_RESULT } from "../../../model/run/marks.ts";
import type { NodeValues } from "../../../model/run/stored-run.ts";
import { errored, failed } from "../../../model/run/verdict.ts";
import type { Invocation } from "../../context/frame.ts";
import { resolveFully } from "../../scope/resolve.ts";
import { flawInText } from "../pod/outputs.ts";
import type { PhaseInfo } from "../task.ts";

const text = z.string().optional();

export const pluginAnswerSchema: z.ZodType<PluginAnswer> = z.union([
  z.object({ phase: z.literal("Running"), message: text, recheckAfterMs: z.number().nonnegative().optional() }),
  z.object({
    phase: z.enum(["Succeeded", "Failed"]),
    message: text,
    result: text,
    parameters: mapOf(z.string()).optional(),
    fault: z.enum(["User", "System"]).optional(),
    retryable: z.boolean().optional(),
  }),
]);

export function endOf(answer: Exclude<PluginAnswer, { phase: "Running" }>, { template, scope }: Invocation): PhaseInfo {
  const { message, result, fault = "User", retryable = true } = answer;
  const given = new Map(Object.entries(answer.parameters ?? {}));
  const declared = resolveFully(template.outputs?.parameters ?? [], scope).map(
    ({ name, value, valueFrom, globalName }) => ({
      name,
      value: given.get(name) ?? value ?? valueFrom?.default,
      globalName,
    }),
  );
  for (const { name } of declared) given.delete(name);
  const parameters = [...declared, ...Array.from(given, ([name, value]) => ({ name, value }))];
  const outputs = outputsOf(result, parameters);
  if (answer.phase === "Failed") {
    return {
      ...failed(message ?? "the plugin reported a failure", { fault, reason: "PluginFailed", permanent: !retryable }),
      outputs,
    };
  }
  const missing = declared.find(({ value }) => value === undefined);
  if (!missing) return { phase: "Succeeded", message, outputs };
  return errored(`outputs.parameters.${missing.name}: the plugin gave no value`, {
    fault: "User",
    reason: "OutputMissing",
  });
}

function outputsOf(result: string | undefined, given: readonly StoredParameter[]): NodeValues | undefined {
  const parameters = given.map((parameter) => {
    const flaw = flawInText(parameter.value ?? "");
    return flaw === undefined ? parameter : withheld(parameter.name, flaw, parameter.globalName);
  });
  const flaw = flawInText(result ?? "");
  if (flaw !== undefined) return { parameters: [...parameters, withheld(WITHHELD_RESULT, flaw)] };
  if (parameters.length > 0) return { result, parameters };
  return result === undefined ? undefined : { result };
}
