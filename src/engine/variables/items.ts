// The items of a loop.
import { fromPlain, parseJson } from "../../expression/json.ts";
import { Budget, CHARACTERS_PER_STEP } from "../../expression/limits.ts";
import { sprintf } from "../../expression/printf.ts";
import type { Scope } from "../../expression/scope.ts";
import { substitute } from "../../expression/tags.ts";
import { isList, isMap, toText, typeName, type Value } from "../../expression/value.ts";
import type { Step } from "../../manifest/schema/template.ts";
import { explainMistake, TemplateError } from "../errors.ts";
import { MAX_LOOP_ITEMS, ROOM_FOR_CAUSE, shorten } from "../limits.ts";
import { isCallers, resolveFully, resolveInteger } from "./resolve.ts";
import type { Variables } from "./scope.ts";

const STEPS_PER_ITEM = 20;

export function itemsOf(step: Step, scope: Scope): readonly Value[] {
  if (step.withSequence) return sequenceItems(step.withSequence, scope);
  const items = step.withParam
    ? parseItems(resolveFully(step.withParam, scope), scope)
    : substitute(step.withItems ?? [], scope, isCallers).map(fromPlain);
  checkCount(items.length);
  return items;
}

export function itemVariables(item: Value): Variables {
  const variables: Variables = new Map([["item", toText(item)]]);
  if (isMap(item)) for (const [key, value] of item) variables.set(`item.${key}`, toText(value));
  return variables;
}

/** What follows the step's name in an item's node name. */
export function itemSuffix(index: number, item: Value): string {
  return `(${index}:${labelOf(item).replace(/[()]/g, "")})`;
}

function labelOf(item: Value): string {
  if (isList(item)) return `[${item.map(toText).join(" ")}]`;
  if (!isMap(item)) return toText(item);
  return Array.from(item, ([key, value]) => `${key}:${toText(value)}`)
    .sort()
    .join(",");
}

function parseItems(text: string, { allowance }: Scope): readonly Value[] {
  return explainMistake(
    `withParam value could not be parsed as a JSON list: ${shorten(text.trim(), ROOM_FOR_CAUSE)}`,
    () => {
      const items = parseJson(text, new Budget(allowance));
      if (items === null || isList(items)) return items ?? [];
      throw new TemplateError(`found a value of type ${typeName(items)}`);
    },
  );
}

function sequenceItems(sequence: NonNullable<Step["withSequence"]>, scope: Scope): string[] {
  const read = (field: "start" | "end" | "count"): number | undefined => {
    const value = sequence[field];
    return value === undefined ? undefined : resolveInteger(`withSequence.${field}`, value, scope);
  };
  const start = read("start") ?? 0;
  const count = read("count");
  if (count === 0) return [];
  const end = count === undefined ? read("end") : start + count - 1;
  if (end === undefined) throw new TemplateError("neither end nor count was specified in withSequence");
  const length = Math.abs(end - start) + 1;
  checkCount(length);
  const format = resolveFully(sequence.format ?? "%d", scope);
  return Array.from({ length }, (_, index) => {
    const item = sprintf(format, BigInt(start + (end < start ? -index : index)));
    scope.allowance?.spend(STEPS_PER_ITEM + format.length + item.length / CHARACTERS_PER_STEP);
    scope.allowance?.keep(item.length);
    return item;
  });
}

function checkCount(count: number): void {
  if (count > MAX_LOOP_ITEMS)
    throw new TemplateError(`the loop has ${count} items, and the limit is ${MAX_LOOP_ITEMS}`);
}
