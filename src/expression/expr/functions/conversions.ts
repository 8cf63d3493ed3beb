import { utf8ToBytes } from "@noble/hashes/utils";
import { excerpt } from "../../errors.ts";
import { parseJson, toJson } from "../../json.ts";
import type { Budget } from "../../limits.ts";
import { display } from "../../printf.ts";
import { WithheldError } from "../../scope.ts";
import { NOT_UTF8 } from "../../text.ts";
import { Duration } from "../../time/duration.ts";
import { isNumber, typeName, type Value } from "../../value.ts";
import { truncate, wrap } from "../operators.ts";
import { anything, ArgumentError, type Callable, define, type Library, text, textAt } from "../signature.ts";

/** JSON is read a token at a time, which costs more than copying text. */
const JSON_CHARACTERS_PER_STEP = 4;

export function readInt(digits: string): bigint | undefined {
  if (!/^[+-]?\d{1,40}$/.test(digits)) return undefined;
  return wrap(BigInt(digits)) === BigInt(digits) ? BigInt(digits) : undefined;
}

export function readFloat(digits: string): number | undefined {
  const isDecimal = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(digits);
  return isDecimal && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

export function readJson(json: string, budget: Budget): Value {
  budget.spend(json.length / JSON_CHARACTERS_PER_STEP);
  return parseJson(json, budget);
}

export function jsonWriter(style: Parameters<typeof toJson>[1]): Callable {
  return define([anything], (value, { budget }) => toJson(value, style, budget));
}

function converter<T extends Value>(
  kind: string,
  fromText: (digits: string) => T | undefined,
  fromNumber: (value: bigint | number) => T,
): Callable {
  return define([anything], (value, { budget }) => {
    if (isNumber(value)) return fromNumber(value);
    if (value instanceof Duration) return fromNumber(value.nanoseconds);
    if (typeof value !== "string") throw new ArgumentError(`cannot convert ${typeName(value)} to ${kind}`);
    budget.spendOnText(value.length);
    const converted = fromText(value);
    if (converted === undefined) throw new ArgumentError(`${excerpt(value)} is not ${kind}`);
    return converted;
  });
}

const toInt = converter("an int", readInt, truncate);
const toFloat = converter("a float", readFloat, Number);

export const asString = define([anything], (value, { budget }) => display(value, budget));
export const fromJson = define([text], (json, { budget }) => readJson(json, budget));

/** Text that is worked on a byte at a time, of which a character may have three. */
export const bytes = textAt(1 / 2, 40);

/** An encoder would replace half of a surrogate pair. */
export function utf8Of(plain: string): Uint8Array {
  if (/\p{Surrogate}/u.test(plain)) throw new WithheldError(`${excerpt(plain)} cannot be encoded: ${NOT_UTF8}`);
  return utf8ToBytes(plain);
}

export const toBase64 = define([bytes], (plain) =>
  btoa(new TextDecoder("utf-16le").decode(new Uint16Array(utf8Of(plain)))),
);

export const fromBase64 = define([bytes], (encoded) => {
  const compact = encoded.replace(/[\r\n]/g, "");
  if (compact.length % 4 !== 0 || /[^A-Za-z\d+/]/.test(compact.replace(/==?$/, ""))) {
    throw new ArgumentError("the text is not valid base64");
  }
  const binary = atob(compact);
  const decoded = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  try {
    return new TextDecoder("utf-8", { ignoreBOM: true, fatal: true }).decode(decoded);
  } catch {
    throw new WithheldError(`${excerpt(encoded)} cannot be decoded: ${NOT_UTF8}. Decode it in the step that needs it`);
  }
});

export const CONVERSION_FUNCTIONS: Library = {
  type: define([anything], typeName),
  int: toInt,
  asInt: toInt,
  float: toFloat,
  asFloat: toFloat,
  string: asString,
  toJSON: jsonWriter({ indent: "  " }),
  toJson: jsonWriter({}),
  fromJSON: fromJson,
  toBase64,
  fromBase64,
};
