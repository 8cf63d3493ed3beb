// The items of a loop.
import { fromPlain, parseJson } from "../../expression/json.ts";
import type { Variables } from "../../expression/layers.ts";
import { Budget, CHARACTERS_PER_STEP } from "../../expression/limits.ts";
import { sprintf } from "../../expression/printf.ts";
import { Draft, type Scope } from "../../expression/scope.ts";
import { Resolver } from "../../expression/tags.ts";
import { authored, Provenance } from "../../expression/text.ts";
import { isList, isMap, toText, typeName, type Value } from "../../expression/value.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { MAX_LOOP_ITEMS, ROOM_FOR_CAUSE, shorten } from "../../model/limits.ts";
import type { Step } from "../../model/manifest/schema/template.ts";
import { isCallers, isOurs, resolveFully, resolveInteger } from "./resolve.ts";

const STEPS_PER_ITEM = 20;

export interface ItemValue {
  readonly value: Value;
  /** Unset if it is all data. */
  readonly provenance?: Provenance;
}

export function itemsOf(step: Step, scope: Scope): readonly ItemValue[] {
  if (step.withSequence) return sequenceItems(step.withSequence, scope).map((value) => ({ value }));
  const resolver = new Resolver(scope);
  if (step.withParam) {
    const list = resolver.expand(authored(step.withParam), isOurs);
    const values = parseItems(list.value, scope);
    checkCount(values.length);
    const provenance = new Provenance(list);
    return values.map((value) => ({ value, provenance }));
  }
  checkCount(step.withItems?.length ?? 0);
  return (step.withItems ?? []).map((written) => {
    const provenance = new Provenance();
    const item = resolver.rewrite(written, isCallers, (text) => {
      provenance.add(text);
      return text.value;
    });
    provenance.add(authored(toText(fromPlain(written))));
    return { value: fromPlain(item), provenance };
  });
}

export function itemVariables({ value: item, provenance }: ItemValue): Variables {
  const variableOf = (value: Value): string | Draft =>
    provenance ? new Draft(provenance.trace(toText(value))) : toText(value);
  const variables: Variables = new Map([["item", variableOf(item)]]);
  if (isMap(item)) for (const [key, value] of item) variables.set(`item.${key}`, variableOf(value));
  return variables;
}

/** What follows the step's name in an item's node name. */
export function itemSuffix(index: number, { value }: ItemValue): string {
  return `(${index}:${labelOf(value).replace(/[()]/g, "")})`;
}

function labelOf(item: Value): string {
  if (isList(item)) return `[${item.map(toText).join(" ")}]`;
  if (!isMap(item)) return toText(item);
  return Array.from(item, ([key, value]) => `${key}:${toText(value)}`)
    .sort()
    .join(",");
}

function parseItems(text: string, { allowance }: Scope): readonly Value[] {
  return prefixError(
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
