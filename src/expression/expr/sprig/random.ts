// Randomness comes from the scope, so that a run can be replayed. It is not fit for secrets.
import { ArgumentError, type Callable, type Context, count, define, int, type Library } from "../signature.ts";

const DIGITS = "0123456789";
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const PRINTABLE = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index)).join("");

function draw(alphabet: string, length: number, { scope, budget }: Context): string {
  budget.spend(length);
  return Array.from({ length }, () => alphabet.charAt(Math.floor(scope.random() * alphabet.length))).join("");
}

function randomText(alphabet: string): Callable {
  return define([count], (length, context) => draw(alphabet, length, context));
}

export const SPRIG_RANDOM: Library = {
  randAlpha: randomText(LETTERS),
  randNumeric: randomText(DIGITS),
  randAlphaNum: randomText(LETTERS + DIGITS),
  randAscii: randomText(PRINTABLE),
  randInt: define([int, int], (least, bound, { scope }) => {
    if (bound <= least) throw new ArgumentError("the upper bound must be above the lower");
    return least + ((bound - least) * BigInt(Math.floor(scope.random() * 2 ** 53))) / 2n ** 53n;
  }),
  uuidv4: define([], (context) => {
    const hex = (length: number): string => draw(`${DIGITS}abcdef`, length, context);
    return `${hex(8)}-${hex(4)}-4${hex(3)}-${draw("89ab", 1, context)}${hex(3)}-${hex(12)}`;
  }),
};
