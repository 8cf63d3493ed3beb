import type { Scope } from "../../src/expression/scope.ts";
import type { Value } from "../../src/expression/value.ts";

/** A scope over `values` that records what it is asked. Its clock stands at 2024-02-29T13:04:05.678Z. */
export function scopeOf(values: Record<string, Value> = {}): Scope & { gets: string[]; listings: string[] } {
  const names = new Map(Object.entries(values));
  let seed = 1;
  return {
    gets: [],
    listings: [],
    get(name) {
      this.gets.push(name);
      return names.get(name);
    },
    namesUnder(prefix) {
      this.listings.push(prefix);
      return [...names.keys()].filter((name) => name.startsWith(`${prefix}.`));
    },
    now: () => Date.parse("2024-02-29T13:04:05.678Z"),
    random: () => (seed = (seed * 48271) % 2147483647) / 2147483647,
  };
}

/** Reads a table with one `input => outcome` a line. */
export function cases(table: TemplateStringsArray): [string, string][] {
  return table.raw
    .join("")
    .trim()
    .split("\n")
    .map((line) => {
      const arrow = line.lastIndexOf(" => ");
      if (arrow === -1) throw new Error(`no outcome in: ${line}`);
      return [line.slice(0, arrow).trim(), line.slice(arrow + 4)];
    });
}
