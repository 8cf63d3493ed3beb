// Go's `fmt` verbs, which `withSequence.format` and the conversions to string are defined by.
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils";
import { ExpressionError } from "./errors.ts";
import { sortedEntries } from "./json.ts";
import { Budget, checkNesting, checkSourceLength, checkTextLength, joinWithinLimit } from "./limits.ts";
import { Duration } from "./time/duration.ts";
import { Instant } from "./time/instant.ts";
import { formatWithLayout } from "./time/layout.ts";
import { isList, isMap, typeName, type Value } from "./value.ts";

const DIRECTIVE = /%([-+# 0]*)([1-9]\d*)?(?:\.(\d*))?(.?)/gsu;
const TIME_LAYOUT = "2006-01-02 15:04:05.999999999 -0700 MST";
const STEPS_PER_WRITTEN_VALUE = 8;
const MAX_WIDTH = 10_000;
/** The most digits that JavaScript will write. */
const MAX_FLOAT_PRECISION = 99;
const RADIXES = new Map<string, readonly [radix: number, prefix: string]>([
  ["d", [10, ""]],
  ["v", [10, ""]],
  ["b", [2, "0b"]],
  ["o", [8, "0"]],
  ["x", [16, "0x"]],
  ["X", [16, "0X"]],
]);

interface Directive {
  readonly flags: string;
  readonly width: number;
  readonly precision: number | undefined;
  readonly verb: string;
}

/** A value as `%v` writes it. */
export function display(value: Value, budget: Budget = new Budget(), depth = 0): string {
  checkNesting(depth);
  if (typeof value === "string") return value;
  if (value === null) return "<nil>";
  if (typeof value === "boolean" || typeof value === "bigint") return value.toString();
  budget.spend(STEPS_PER_WRITTEN_VALUE);
  if (typeof value === "number") return (value < 0 ? "-" : value === Infinity ? "+" : "") + floatDigits(value, "g");
  if (value instanceof Duration) return value.toString();
  if (value instanceof Instant) {
    budget.spend(2 * TIME_LAYOUT.length + value.zone.stepsPerLookup);
    return formatWithLayout(value, TIME_LAYOUT);
  }
  if (!isList(value) && !isMap(value)) return value.name;
  const paidFor = (piece: string): string => {
    budget.spend(1);
    budget.spendOnText(piece.length);
    return piece;
  };
  const members = isList(value)
    ? value.map((member) => paidFor(display(member, budget, depth + 1)))
    : sortedEntries(value, budget).map(([key, member]) => paidFor(`${key}:${display(member, budget, depth + 1)}`));
  return `${isList(value) ? "" : "map"}[${joinWithinLimit(members, " ")}]`;
}

/** As in Go, a verb that does not fit its value is reported in the text, such as `%!d(string=a)`. */
export function sprintf(format: string, ...values: Value[]): string {
  checkSourceLength(format);
  let used = 0;
  let length = 0;
  const text = format.replace(
    DIRECTIVE,
    (_, flags: string, width: string | undefined, precision: string | undefined, verb: string) => {
      if (verb === "%") return "%";
      if (verb === "") return "%!(NOVERB)";
      const value = values[used++];
      if (value === undefined) return `%!${verb}(MISSING)`;
      if (Math.max(Number(width ?? 0), Number(precision ?? 0)) > MAX_WIDTH) {
        throw new ExpressionError(`a format's width and precision may be at most ${MAX_WIDTH}`);
      }
      const digits = precision === undefined ? undefined : Number(precision);
      const piece = formatValue(value, { flags, width: Number(width ?? 0), precision: digits, verb });
      checkTextLength((length += piece?.length ?? 0));
      return piece ?? `%!${verb}(${describe(value)})`;
    },
  );
  return used < values.length ? `${text}%!(EXTRA ${values.slice(used).map(describe).join(", ")})` : text;
}

function describe(value: Value): string {
  return value === null ? "<nil>" : `${typeof value === "number" ? "float64" : typeName(value)}=${display(value)}`;
}

function formatValue(value: Value, directive: Directive): string | undefined {
  if (typeof value === "bigint") return formatInt(value, directive);
  if (typeof value === "number") return formatFloat(value, directive);
  const { verb, precision } = directive;
  if (verb !== "v" && (value === null || (typeof value === "boolean") !== (verb === "t"))) return undefined;
  const text = precision === undefined ? display(value) : Array.from(display(value)).slice(0, precision).join("");
  if (verb === "v" || verb === "s" || verb === "t") return pad("", text, directive);
  if (verb === "q") return pad("", JSON.stringify(text), directive);
  if (verb === "x" || verb === "X") return pad("", inCaseOf(verb, bytesToHex(utf8ToBytes(text))), directive);
  return undefined;
}

function formatInt(value: bigint, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  if (verb === "c")
    return pad("", String.fromCodePoint(value >= 0 && value <= 0x10ffff ? Number(value) : 0xfffd), directive);
  const [radix, prefix] = RADIXES.get(verb) ?? [];
  if (radix === undefined) return undefined;
  const digits = inCaseOf(verb, (value < 0n ? -value : value).toString(radix)).padStart(precision ?? 0, "0");
  const lead = signOf(value < 0n, flags) + (flags.includes("#") ? prefix : "");
  return pad(lead, digits, precision === undefined ? directive : { ...directive, flags: flags.replaceAll("0", "") });
}

function formatFloat(value: number, directive: Directive): string | undefined {
  const { verb, flags, precision } = directive;
  if (!"eEfFgGv".includes(verb)) return undefined;
  if ((precision ?? 0) > MAX_FLOAT_PRECISION) {
    throw new ExpressionError(`a float's precision may be at most ${MAX_FLOAT_PRECISION}`);
  }
  const digits = inCaseOf(verb, floatDigits(value, verb.toLowerCase(), precision));
  return pad(signOf(value < 0, value === Infinity ? "+" : flags), digits, directive);
}

/** Without the sign. */
function floatDigits(value: number, verb: string, precision?: number): string {
  const size = Math.abs(value);
  if (!Number.isFinite(size)) return size === Infinity ? "Inf" : "NaN";
  if (verb === "f") return fixedDigits(size, precision ?? 6);
  const withLongExponent = (digits: string): string => digits.replace(/e([+-])(\d)$/, "e$10$2");
  if (verb === "e") return withLongExponent(size.toExponential(precision ?? 6));
  const rounded = precision === undefined ? size : Number(size.toPrecision(precision || 1));
  const exponent = Number(rounded.toExponential().split("e")[1]);
  const isPlain = exponent >= -4 && exponent < Math.min(precision === 0 ? 1 : (precision ?? 6), 21);
  return isPlain ? String(rounded) : withLongExponent(rounded.toExponential());
}

function fixedDigits(size: number, decimals: number): string {
  if (size >= 1e21) return BigInt(size) + (0).toFixed(decimals).slice(1);
  // Go rounds an exact half to the even digit, and toFixed rounds it up.
  const isHalfway = (size * 2 ** (decimals + 1)) % 2 === 1;
  const truncated = size.toFixed(decimals + 1).replace(/\.?\d$/, "");
  return isHalfway && /[02468]$/.test(truncated) ? truncated : size.toFixed(decimals);
}

function signOf(isNegative: boolean, flags: string): string {
  return isNegative ? "-" : (["+", " "].find((flag) => flags.includes(flag)) ?? "");
}

function inCaseOf(verb: string, text: string): string {
  return verb === verb.toUpperCase() ? text.toUpperCase() : text;
}

function pad(lead: string, body: string, { flags, width }: Directive): string {
  const missing = body.length > 2 * width ? 0 : Math.max(0, width - lead.length - Array.from(body).length);
  if (flags.includes("-")) return lead + body + " ".repeat(missing);
  return flags.includes("0") ? lead + "0".repeat(missing) + body : " ".repeat(missing) + lead + body;
}
