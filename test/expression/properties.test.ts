import fc from "fast-check";
import { expect, it } from "vitest";
import { evaluateDepends, parseDepends } from "../../src/expression/depends.ts";
import { attempt } from "../../src/expression/errors.ts";
import { evaluateExpression } from "../../src/expression/expr/evaluate.ts";
import { FUNCTIONS } from "../../src/expression/expr/library.ts";
import { fromPlain, parseJson, toJson } from "../../src/expression/json.ts";
import { sprintf } from "../../src/expression/printf.ts";
import { substitute, substituteLeniently } from "../../src/expression/tags.ts";
import { formatTime, parseTime } from "../../src/expression/time.ts";
import { Duration } from "../../src/expression/time/duration.ts";
import { Instant } from "../../src/expression/time/instant.ts";
import { formatWithLayout, parseWithLayout } from "../../src/expression/time/layout.ts";
import { FixedZone } from "../../src/expression/time/zone.ts";
import { toText } from "../../src/expression/value.ts";
import { evaluateWhen } from "../../src/expression/when.ts";
import { seeded, soupOf } from "../support/properties.ts";
import { scopeOf } from "./scope.ts";

const soup = soupOf(String.raw`
  ( ) [ ] { } {{ }} {{= , : ; ? ?. ?? . .. | || && ! - + * ** / % < == =~ in not let if else = # a a.b $env
  1 0x 1e 1.5 ' " \ \u 'a' nil true map( len( sprig. .Failed %d %5.2f`);

it("no text makes a parser throw anything but ExpressionError", () => {
  const scope = scopeOf({ "a.b": "1" });
  const parsers = [
    parseJson,
    parseDepends,
    evaluateWhen,
    (text) => evaluateExpression(text, scope),
    (text) => sprintf(text, 1n, 0.5),
  ];
  fc.assert(
    fc.property(soup, (text) => {
      for (const parse of parsers) expect(() => attempt(() => parse(text))).not.toThrow();
      expect(() => substituteLeniently(`{{=${text}}}`, scope)).not.toThrow();
    }),
    seeded(2000),
  );
});

it("no arguments make a function throw anything but ExpressionError", () => {
  const awkward = fc.constantFrom(
    ...String.raw`nil true 0 -1 2 9223372036854775807 -9223372036854775807 1.5 1e300 1/0 0/0 '' 'a' '$' '1h' '\ud800' [] [1,'a',[nil]]
      {} {a:{b:1}} now() duration('1s') timezone('UTC')`.split(/\s+/),
  );
  for (const [name, { parameters }] of FUNCTIONS) {
    const args = fc.array(awkward, { minLength: Math.max(parameters.length - 1, 0), maxLength: parameters.length + 1 });
    fc.assert(
      fc.property(args, (written) => {
        expect(() => attempt(() => toText(evaluateExpression(`${name}(${written.join()})`, scopeOf())))).not.toThrow();
      }),
      seeded(100),
    );
  }
});

it("JSON is read and written as the platform does", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), (json) => {
      expect(JSON.parse(toJson(parseJson(json)))).toEqual(JSON.parse(json));
      expect(JSON.parse(toJson(fromPlain(JSON.parse(json))))).toEqual(JSON.parse(json));
    }),
    seeded(300),
  );
});

it("the calendar agrees with the platform's", () => {
  const dates = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  fc.assert(
    fc.property(dates, (date) => {
      expect(formatTime(date.getTime())).toBe(date.toISOString().replace(/\.\d+/, ""));
      expect(parseTime(date.toISOString())).toBe(date.getTime());
    }),
    seeded(2000),
  );
});

it("a tag is replaced by its value, whatever that holds, and the text round it stays", () => {
  const plain = soup.map((text) => text.replaceAll("{", ""));
  const property = fc.property(plain, soup, plain, (before, value, after) => {
    const replaced = substitute(`${before}{{a.b}}${after}{{=a.b}}`, scopeOf({ "a.b": value }), () => true);
    expect(replaced).toBe(before + value + after + value);
  });
  fc.assert(property, seeded(300));
});

it("expr, `when` and `depends` agree with the logic that a formula was made from", () => {
  const { formula } = fc.letrec((tie) => ({
    formula: fc.oneof(
      { maxDepth: 4 },
      fc.boolean().map((value) => ({ text: String(value), value })),
      tie("formula").map(({ text, value }) => ({ text: `!(${text})`, value: !value })),
      fc.tuple(tie("formula"), tie("formula"), tie("formula")).map(([a, b, c]) => ({
        text: `(${a.text} || ${b.text} && ${c.text})`,
        value: a.value || (b.value && c.value),
      })),
    ),
  }));
  const property = fc.property(formula, ({ text, value }) => {
    const depends = evaluateDepends(parseDepends(text), (task) => task === "true");
    expect([evaluateExpression(text, scopeOf()), evaluateWhen(text), depends]).toEqual([value, value, value]);
  });
  fc.assert(property, seeded(200));
});

it("printf writes an int that reads back, at least as wide as asked", () => {
  const property = fc.property(fc.bigInt(), fc.constantFrom("", "0", "-"), fc.nat(30), (value, flag, width) => {
    const text = sprintf(`%${flag}${width}d`, value);
    expect([BigInt(text), text.length]).toEqual([value, Math.max(width, String(value).length)]);
  });
  fc.assert(property, seeded(300));
});

it("a duration reads back as it is written", () => {
  const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (nanoseconds) => {
    expect(Duration.parse(new Duration(nanoseconds).toString())?.nanoseconds).toBe(nanoseconds);
  });
  fc.assert(property, seeded(300));
});

it("a time reads back from any layout that has all its fields", () => {
  const spellings = [
    "2006",
    "01 1 Jan January",
    "02 2 _2",
    "15 03PM 3pm",
    "04 4",
    "05 5",
    "-0700 Z07:00",
    "Mon Monday",
  ];
  const layouts = fc
    .tuple(...spellings.map((forms) => fc.constantFrom(...forms.split(" "))))
    .chain((fields) => fc.shuffledSubarray(fields, { minLength: fields.length }))
    .map((fields) => fields.join("/"));
  const seconds = fc.bigInt({ min: -(10n ** 10n), max: 10n ** 11n });
  const property = fc.property(layouts, seconds, fc.integer({ min: -48, max: 56 }), (layout, second, quarterHours) => {
    const instant = new Instant(second * 10n ** 9n, new FixedZone(quarterHours * 900));
    expect(parseWithLayout(formatWithLayout(instant, layout), layout)?.toRfc3339()).toBe(instant.toRfc3339());
  });
  fc.assert(property, seeded(300));
});

it("no layout and no text make a time's parser throw", () => {
  const texts = soupOf("2006 06 01 1 02 _2 __2 002 15 03 04 05 .000 .999 Jan Mon MST PM Z07:00 -07 + - : 99 0 h ms");
  const property = fc.property(texts, texts, (layout, text) => {
    const written = formatWithLayout(Instant.fromMilliseconds(0), layout);
    expect(() => [parseWithLayout(text, layout), parseWithLayout(written, layout), Duration.parse(text)]).not.toThrow();
  });
  fc.assert(property, seeded(500));
});
