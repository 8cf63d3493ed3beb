// Sprig converts most arguments instead of checking them, and what it cannot convert is zero.
import { display } from "../../printf.ts";
import { isList, isMap, isNumber, type Value } from "../../value.ts";
import { readFloat, readInt } from "../functions/conversions.ts";
import { truncate, wrap } from "../operators.ts";
import { paidFor, parameter } from "../signature.ts";

/** Reads an integer as Go source would, so `0x1f` is 31 and `010` is 8. */
function readLiteral(written: string): bigint {
  const [, sign, digits] =
    /^([+-]?)(0x[\da-f]{1,16}|0b[01]{1,64}|0o?[0-7]{1,22}|[1-9]\d{0,18})(?:\.0*)?$/i.exec(written) ?? [];
  if (digits === undefined) return 0n;
  const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  return readInt(`${sign}${size}`) ?? 0n;
}

export const looseInt = parameter("a value", (value, { budget }) => {
  if (typeof value === "string") return readLiteral(paidFor(value, budget));
  return isNumber(value) ? wrap(truncate(value)) : BigInt(value === true);
});

export const looseFloat = parameter("a value", (value, { budget }) => {
  if (typeof value === "string") return readFloat(paidFor(value, budget)) ?? 0;
  return isNumber(value) ? Number(value) : Number(value === true);
});

/** Nil is left out, and any other single value is a list of one. */
export const looseStrings = parameter("a value", (value, { budget }) =>
  paidFor(isList(value) ? value : [value], budget)
    .filter((member) => member !== null)
    .map((member) => paidFor(display(member, budget), budget)),
);

export function isEmpty(value: Value): boolean {
  if (isList(value)) return value.length === 0;
  return isMap(value) ? value.size === 0 : !value;
}
