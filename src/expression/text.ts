// Text that knows which of its parts are data. What a manifest's author wrote may hold tags, `$(NAME)` and conditions.
// What a step produced only looks as if it did.
export type Span = readonly [start: number, end: number];

export interface Text {
  readonly value: string;
  /** In order, and apart. The rest is the author's. */
  readonly data: readonly Span[];
}

/** A word or a number, which means the same whoever wrote it. */
const INERT = /^(?:[\w-]{0,253}|[+-]?\d{0,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,4})?)$/i;
/** What is acted on later, if the author wrote it. */
const REFERENCES = /\$\$|\$\([\w.-]+\)|\{\{[^{}]*\}\}/g;
const OPENINGS = /\$[$(]|\{\{/g;

export function authored(value: string): Text {
  return { value, data: [] };
}

export function asData(value: string): Text {
  return { value, data: INERT.test(value) ? [] : [[0, value.length]] };
}

export class TextBuilder implements Text {
  value = "";
  readonly data: Span[] = [];

  append(text: Text, from = 0, to = text.value.length): this {
    const shift = this.value.length - from;
    for (const span of text.data) {
      const start = Math.max(span[0], from) + shift;
      const end = Math.min(span[1], to) + shift;
      if (start >= end) continue;
      const adjoined = this.data.at(-1)?.[1] === start ? this.data.pop() : undefined;
      this.data.push([adjoined?.[0] ?? start, end]);
    }
    this.value += text.value.slice(from, to);
    return this;
  }
}

/** The author's parts and the data in turn, starting and ending with the author's, which may be empty. */
export function* partsOf({ value, data }: Text): Generator<[part: string, isData: boolean]> {
  let position = 0;
  for (const [start, end] of data) {
    yield [value.slice(position, start), false];
    yield [value.slice(start, end), true];
    position = end;
  }
  yield [value.slice(position), false];
}

/** With filler of the same length in place of the data, to be searched for what the author wrote. */
export function masked(text: Text): string {
  if (text.data.length === 0) return text.value;
  return Array.from(partsOf(text), ([part, isData]) => (isData ? "\0".repeat(part.length) : part)).join("");
}

/** What a value was computed from, by an expression or by taking a list apart. */
export class Provenance {
  /** By their value, since an expression may read one variable in a loop. */
  readonly #sources = new Map<string, Text>();
  #hasData = false;
  #references: { authors: Set<string>; others: Set<string> } | undefined;

  constructor(source?: Text) {
    if (source) this.add(source);
  }

  add(source: Text): void {
    this.#hasData ||= source.data.length > 0;
    if (source.data.length > 0 || !this.#sources.has(source.value)) this.#sources.set(source.value, source);
  }

  /** It is data if any source was. A reference in it is the author's only if it can have come from nobody else. */
  trace(value: string): Text {
    const whole = this.#hasData ? asData(value) : authored(value);
    const traced = new TextBuilder();
    for (const { 0: reference, index } of value.matchAll(REFERENCES)) {
      const { authors, others } = (this.#references ??= this.#gatherReferences());
      // An author may build a reference from parts, but one that appears from nowhere was decoded from a word.
      const isAuthors = authors.has(this.#hasData ? reference : reference.slice(0, 2)) && !others.has(reference);
      if (isAuthors !== this.#hasData) continue;
      traced.append(whole, traced.value.length, index).append(isAuthors ? authored(reference) : asData(reference));
    }
    return traced.append(whole, traced.value.length);
  }

  #gatherReferences(): { authors: Set<string>; others: Set<string> } {
    const references = { authors: new Set<string>(), others: new Set<string>() };
    for (const source of this.#sources.values()) {
      for (const [part, isData] of partsOf(source)) {
        const found = isData ? references.others : references.authors;
        for (const [reference] of part.matchAll(this.#hasData ? REFERENCES : OPENINGS)) found.add(reference);
      }
    }
    return references;
  }
}

/** How a condition or an expression writes its values. */
export interface Language {
  /** Whether this quote ends a string that `opening` began. */
  closes(quote: string, opening: string): boolean;
  escape(data: string, opening: string): string;
  isLiteral(data: string): boolean;
}

const QUOTED = /^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')$/s;

export const EXPR: Language = {
  closes: (quote, opening) => quote === opening,
  escape: (data, opening) =>
    opening === "`"
      ? data.replaceAll("`", "` + '`' + `")
      : data
          .replaceAll("\\", "\\\\")
          .replaceAll(opening, `\\${opening}`)
          .replaceAll("\n", "\\n")
          .replaceAll("\r", "\\r"),
  isLiteral: (data) => QUOTED.test(data) || isJson(data),
};

export const WHEN: Language = {
  closes: (quote) => quote !== "`",
  escape: (data) => data.replaceAll(/["'\\]/g, String.raw`\$&`),
  isLiteral: (data) => /^["'](?:[^"'\\]|\\.)*["']$/s.test(data),
};

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The source of a condition or an expression, in which each piece of data is one value or part of one string. */
export function sourceIn(language: Language, text: Text): string {
  if (text.data.length === 0) return text.value;
  let source = "";
  let opening: string | undefined;
  for (const [part, isData] of partsOf(text)) {
    if (!isData) {
      for (const [found] of part.matchAll(/\\.|["'`]/gs)) {
        if (found.length > 1) continue;
        if (opening === undefined) opening = language.closes(found, found) ? found : undefined;
        else if (language.closes(found, opening)) opening = undefined;
      }
      source += part;
    } else if (opening !== undefined) source += language.escape(part, opening);
    else if (INERT.test(part.trim()) || language.isLiteral(part.trim())) source += part;
    else source += `"${language.escape(part, '"')}"`;
  }
  return source;
}
