import { excerpt, ExpressionError } from "../errors.ts";
import type { Budget } from "../limits.ts";
import { parseWithLayout, RFC_3339 } from "../time/layout.ts";

/** A symbol has no value. */
export interface Token {
  readonly text: string;
  readonly value?: boolean | number | string;
}

const TOKEN = new RegExp(
  [
    String.raw`(?<number>0x[\da-fA-F]+|[\d.]+)`,
    // Either quote closes a string, whichever opened it.
    String.raw`["'](?<quoted>(?:[^"'\\]|\\.)*)["']`,
    String.raw`\[(?<bracketed>(?:[^\]\\]|\\.)*)\]`,
    String.raw`(?<word>\p{L}(?:[\p{L}\p{Nd}_.]|\\.)*)`,
    String.raw`(?<symbol>\*\*|<<|>>|[=!<>]=|[=!]~|&&|\|\||\?\?|[-+*/%&|^~!<>?:(),])`,
    String.raw`\S`,
  ].join("|"),
  "gsu",
);

const STEPS_PER_TOKEN = 8;

const TIME_LAYOUTS = [
  RFC_3339,
  "2006-01-02",
  "2006-01-02 15:04",
  "2006-01-02 15:04:05",
  "2006-01-02 15:04:05-07:00",
  "2006-01-02T15Z0700",
  "2006-01-02T15:04Z0700",
  "2006-01-02T15:04:05Z0700",
  "Mon Jan _2 15:04:05 2006",
  "Mon Jan _2 15:04:05 MST 2006",
  "Mon Jan 02 15:04:05 -0700 2006",
  "3:04PM",
];

export function tokenize(condition: string, budget: Budget): Token[] {
  budget.spendOnText(condition.length);
  return Array.from(condition.matchAll(TOKEN), ({ 0: text, groups }) => {
    budget.spend(STEPS_PER_TOKEN);
    const { number, quoted, bracketed, word, symbol }: Partial<Record<string, string>> = groups ?? {};
    if (symbol !== undefined) return { text };
    if (word !== undefined) return wordToken(word);
    if (quoted !== undefined) return { text, value: epochSecondsOf(unescape(quoted), budget) ?? unescape(quoted) };
    if (bracketed !== undefined) return { text, value: unescape(bracketed) };
    if (number !== undefined && !Number.isNaN(Number(number))) return { text, value: Number(number) };
    if (number !== undefined) throw new ExpressionError(`${excerpt(text)} is not a number; quote it`);
    throw new ExpressionError(/["'[]/.test(text) ? `unclosed ${text}` : `invalid token ${excerpt(text)}`);
  });
}

function wordToken(text: string): Token {
  if (text === "in" || text === "IN") return { text: "in" };
  if (text === "true" || text === "false") return { text, value: text === "true" };
  if (text.includes(".")) throw new ExpressionError(`${excerpt(text)} has a dot in it; quote it`);
  return { text, value: unescape(text) };
}

function unescape(text: string): string {
  return text.replace(/\\(.)/gsu, "$1");
}

/** A quoted string that looks like a time is compared as one. */
function epochSecondsOf(text: string, budget: Budget): number | undefined {
  if (!/\d[-:]\d/.test(text)) return undefined;
  for (const layout of TIME_LAYOUTS) {
    budget.spend(layout.length);
    const instant = parseWithLayout(text, layout);
    if (instant) return instant.epochSeconds;
  }
  return undefined;
}
