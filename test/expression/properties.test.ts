import fc from "fast-check";
import { expect, it } from "vitest";
import { parseDepends } from "../../src/expression/depends.ts";
import { attempt } from "../../src/expression/errors.ts";
import { evaluateExpression } from "../../src/expression/expr/evaluate.ts";
import { FUNCTIONS } from "../../src/expression/expr/library.ts";
import { fromPlain, parseJson, toJson } from "../../src/expression/json.ts";
import { sprintf } from "../../src/expression/printf.ts";
import { substituteLeniently } from "../../src/expression/tags.ts";
import { formatTime, parseTime } from "../../src/expression/time.ts";
import { toText } from "../../src/expression/value.ts";
import { evaluateWhen } from "../../src/expression/when.ts";
import { seeded } from "../support/properties.ts";
import { scopeOf } from "./scope.ts";

const PIECES =
  String.raw`( ) [ ] { } {{ }} {{= , : ; ? ?. ?? . .. | || && ! - + * ** / % < == =~ in not let if else = # a a.b $env
  1 0x 1e 1.5 ' " \ \u 'a' nil true map( len( sprig. .Failed %d %5.2f`.split(/\s+/);
const soup = fc
  .array(
    fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...PIECES, " ") }, fc.string({ unit: "binary", maxLength: 2 })),
  )
  .map((pieces) => pieces.join(""));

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
