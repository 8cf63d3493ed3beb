import * as z from "zod";
import { artifactSchema } from "./artifacts.ts";
import { listOf, marker, nonEmptyText, object, requiredText, text } from "./fields.ts";
import { keySelector } from "./kubernetes/meta.ts";

/** Go prints every digit where JavaScript would use an exponent. */
function withoutExponent(value: number): string {
  const [mantissa = "", exponent] = String(Math.abs(value)).split("e");
  if (exponent === undefined) return String(value);
  const digits = mantissa.replace(".", "");
  const shift = Number(exponent);
  const plain = shift > 0 ? digits.padEnd(shift + 1, "0") : `0.${"0".repeat(-shift - 1)}${digits}`;
  return value < 0 ? `-${plain}` : plain;
}

/** A parameter's value can be written as a number or a boolean, and is always a string afterwards. */
export const parameterValue = z
  .union([requiredText, z.number(), z.boolean()], "must be a string, a number or a boolean")
  .transform((value) => (typeof value === "number" ? withoutExponent(value) : String(value)));

/** An entry of `withItems`. */
export const loopItem = z.unknown();

const optionalValue = parameterValue.optional();

const parameterSchema = z.strictObject({
  name: requiredText,
  value: optionalValue,
  default: optionalValue,
  enum: listOf(parameterValue),
  description: optionalValue,
  globalName: nonEmptyText,
  valueFrom: object({
    path: nonEmptyText,
    parameter: nonEmptyText,
    expression: nonEmptyText,
    default: optionalValue,
    jsonPath: nonEmptyText,
    jqFilter: nonEmptyText,
    event: nonEmptyText,
    supplied: marker,
    configMapKeyRef: keySelector,
  }),
});

const valueFields = { parameters: listOf(parameterSchema), artifacts: listOf(artifactSchema) };

/** Also the shape of a template's `inputs`. */
export const argumentsField = object(valueFields);
export const outputsField = object({ ...valueFields, result: text, exitCode: text });

/** A run's argument that a WorkflowEventBinding has filled. Its value is data, in which nothing is a tag. */
export function isEventData({ value, valueFrom }: Parameter): boolean {
  return value !== undefined && valueFrom?.event !== undefined;
}

/** A run's arguments, with a tag that reads the variable in place of each value that `isKnown`. */
export function byReference(
  args: Arguments | undefined,
  isKnown: (parameter: Parameter) => boolean,
): Arguments | undefined {
  if (!args?.parameters?.some(isKnown)) return args;
  const parameters = args.parameters.map((each) =>
    isKnown(each) ? { ...each, value: `{{workflow.parameters.${each.name}}}` } : each,
  );
  return { ...args, parameters };
}

export type Parameter = z.infer<typeof parameterSchema>;
export type Arguments = NonNullable<z.infer<typeof argumentsField>>;
