import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAge } from "../../src/util/age.ts";
import { readLabelSelector } from "../../src/cli/declarations/flags.ts";
import { matchesSelector } from "../../src/model/manifest/selector.ts";
import { seeded, soupOf } from "../support/properties.ts";

test("a label selector picks exactly the labels that it describes", () => {
  const word = fc.constantFrom("a", "b.c", "in", "constructor", "__proto__");
  const property = fc.property(fc.array(fc.tuple(word, word)), word, word, (entries, key, value) => {
    const found = new Map(entries).get(key);
    const picks = (text) => matchesSelector(readLabelSelector(text), Object.fromEntries(entries));
    const forms = [`${key}=${value}`, `${key} in (x, ${value}),${key}`, `${key} != ${value}`, `!${key}`];
    expect(forms.map(picks)).toEqual([found === value, found === value, found !== value, found === undefined]);
  });
  fc.assert(property, seeded(200));
});

test("any other label selector is refused with advice", () => {
  const property = fc.property(soupOf("a = == != ! , ( ) in notin / ."), (text) => {
    try {
      readLabelSelector(text);
    } catch (error) {
      expect(error.message).toMatch(/^Write KEY=VALUE/);
    }
  });
  fc.assert(property, seeded(300));
});

test("an age is refused, or is a length of time", () => {
  const property = fc.property(soupOf("0 1 30 . - s m h d w"), (text) => {
    expect(parseAge(text) ?? 0).toBeGreaterThanOrEqual(0);
  });
  fc.assert(property, seeded(300));
});
