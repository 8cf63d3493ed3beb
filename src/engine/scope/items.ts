// The items of a loop.
import { excerpt } from "../../expression/errors.ts";
import { fromPlain, parseJson } from "../../expression/json.ts";
import type { Variables } from "../../expression/layers.ts";
import { Allowance, Budget, CHARACTERS_PER_STEP } from "../../expression/limits.ts";
import { sprintf } from "../../expression/printf.ts";
import { Draft, type Scope } from "../../expression/scope.ts";
import { hidesValue, Resolver } from "../../expression/tags.ts";
import { asData, authored, flawInText, Provenance, type Text } from "../../expression/text.ts";
import { isList, isMap, toText, typeName, type Value } from "../../expression/value.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../model/errors.ts";
import { MAX_LOOP_ITEMS, ROOM_FOR_CAUSE, shorten } from "../../model/limits.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Step } from "../../model/manifest/schema/template.ts";
import type { LoopList } from "../../model/run/evaluated.ts";
import { isCallers, plainText, resolveInteger, resolveText } from "./resolve.ts";

const STEPS_PER_ITEM = 20;

type Sequence = Extract<LoopList, { length: number }>;

export interface ItemValue {
  readonly value: Value;
  /** Unset if it is all data. */
  readonly provenance?: Provenance;
}

export interface Loop {
  readonly list: LoopList;
  readonly values: readonly ItemValue[];
}

export function evaluateLoop(step: Step, scope: Scope): Loop {
  const { withParam, withSequence } = step;
  // An error here would cost a handler its later steps.
  const extent = [withParam, withSequence?.count, withSequence?.start, withSequence?.end];
  const lacks = (field: unknown): boolean => typeof field === "string" && Boolean(resolveText(field, scope).hasStandIn);
  const loop = catchTemplateError(() => loopOver(evaluateList(step, scope), scope));
  if (loop instanceof TemplateError && (!scope.standIn || hidesValue(loop) || !extent.some(lacks))) throw loop;
  return loop instanceof TemplateError ? loopOver({ items: [] }, scope) : loop;
}

/** Only such a list can come out differently another time. */
export function hasTaggedList({ withParam, withSequence, withItems }: Step): boolean {
  return hasTag(JSON.stringify([withParam, withSequence, withItems]));
}

function evaluateList({ withParam, withSequence, withItems = [] }: Step, scope: Scope): LoopList {
  if (withSequence) return evaluateSequence(withSequence, scope);
  if (withParam) return { json: plainText(resolveText(withParam, scope)) };
  checkCount(withItems.length);
  const resolver = new Resolver(scope);
  const items = withItems.map((written) => {
    const sources: Text[] = [];
    const value = resolver.rewrite(written, isCallers, (text) => {
      sources.push(plainText(text));
      return text.value;
    });
    if (sources.every(({ data }) => data.length === 0)) return { value };
    return { value, sources: [...sources, ...membersOf(fromPlain(written)).map((member) => authored(toText(member)))] };
  });
  return { items };
}

/** Reads no variable. */
export function loopOver(list: LoopList, scope: Scope): Loop {
  const allowance = scope.allowance ?? new Allowance();
  if ("items" in list) {
    const values = list.items.map(({ value, sources = [] }) => {
      const provenance = new Provenance(allowance);
      for (const source of sources) provenance.add(source);
      return { value: fromPlain(value), provenance };
    });
    return { list, values };
  }
  const values = "json" in list ? parseItems(list.json.value, scope) : sequenceItems(list, scope);
  checkCount(values.length);
  const provenance = new Provenance(allowance);
  provenance.addWithStrings("json" in list ? list.json : list.format);
  return { list, values: values.map((value) => ({ value, provenance })) };
}

function membersOf(item: Value): readonly Value[] {
  if (isMap(item)) return [...item].flat();
  return isList(item) ? item : [item];
}

export function itemVariables({ value: item, provenance }: ItemValue): Variables {
  const draftOf = (value: Value): Draft =>
    new Draft((expand) => expand(provenance?.trace(toText(value)) ?? asData(toText(value))));
  const variables: Variables = new Map([["item", draftOf(item)]]);
  if (isMap(item)) for (const [key, value] of item) variables.set(`item.${key}`, draftOf(value));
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
  const values = prefixError(
    `withParam value could not be parsed as a JSON list: ${shorten(text.trim(), ROOM_FOR_CAUSE)}`,
    () => {
      const items = parseJson(text, new Budget(allowance));
      if (items === null || isList(items)) return items ?? [];
      throw new TemplateError(`found a value of type ${typeName(items)}`);
    },
  );
  // Only an escape can bring such a character into an item.
  if (!/\\u(?:0000|d[89a-f])/i.test(text)) return values;
  for (const member of values.flatMap(membersOf).filter((each) => typeof each === "string")) {
    const flaw = flawInText(member);
    if (flaw !== undefined) throw new TemplateError(`withParam: ${excerpt(member)} cannot be used: ${flaw}`);
  }
  return values;
}

function evaluateSequence(sequence: NonNullable<Step["withSequence"]>, scope: Scope): Sequence {
  const format = plainText(resolveText(sequence.format ?? "%d", scope));
  const read = (field: "start" | "end" | "count"): number | undefined => {
    const value = sequence[field];
    return value === undefined ? undefined : resolveInteger(`withSequence.${field}`, value, scope);
  };
  const start = read("start") ?? 0;
  const count = read("count");
  if (count === 0) return { format, start, step: 1, length: 0 };
  const end = count === undefined ? read("end") : start + count - 1;
  if (end === undefined) throw new TemplateError("neither end nor count was specified in withSequence");
  return { format, start, step: end < start ? -1 : 1, length: Math.abs(end - start) + 1 };
}

function sequenceItems({ format: { value: format }, start, step, length }: Sequence, scope: Scope): string[] {
  checkCount(length);
  return Array.from({ length }, (_, index) => {
    const item = sprintf(format, BigInt(start + step * index));
    scope.allowance?.spend(STEPS_PER_ITEM + format.length + item.length / CHARACTERS_PER_STEP);
    scope.allowance?.keep(item.length);
    return item;
  });
}

function checkCount(count: number): void {
  if (count > MAX_LOOP_ITEMS)
    throw new TemplateError(`the loop has ${count} items, and the limit is ${MAX_LOOP_ITEMS}`);
}
