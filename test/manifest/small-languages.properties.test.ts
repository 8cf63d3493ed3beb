import fc from "fast-check";
import { expect, test } from "vitest";
import { attempt, ExpressionError } from "../../src/expression/errors.ts";
import { fromPlain } from "../../src/expression/json.ts";
import { parseSchedule } from "../../src/model/manifest/cron.ts";
import { isQuantity, parseQuantity } from "../../src/model/manifest/quantity.ts";
import { parseCondition } from "../../src/model/manifest/resource/conditions.ts";
import { parseFlags, RESOURCE_ACTIONS } from "../../src/model/manifest/resource/flags.ts";
import { parseJsonPath } from "../../src/model/manifest/resource/json-path.ts";
import { parseDuration } from "../../src/model/time.ts";
import { seeded, soupOf } from "../support/properties.ts";

test("a schedule is refused, or has only minutes that exist", () => {
  const fields = soupOf("* ? , - / 0 1 5 59 60 99999999999999999999 jan @every 1h TZ=");
  const property = fc.property(fields, (field) => {
    const schedule = attempt(() => parseSchedule(`${field} * * * *`));
    if (schedule instanceof ExpressionError) return;
    expect(schedule.fields.minutes.size).toBeGreaterThan(0);
    expect([...schedule.fields.minutes].filter((minute) => !(minute >= 0 && minute < 60))).toEqual([]);
  });
  fc.assert(property, seeded(1000));
});

test("a range in a schedule has every step from its start to its end", () => {
  const property = fc.property(fc.nat(59), fc.nat(59), fc.integer({ min: 1, max: 70 }), (one, other, step) => {
    const [from, to] = [Math.min(one, other), Math.max(one, other)];
    const expected = [...Array(60).keys()].filter(
      (minute) => minute >= from && minute <= to && (minute - from) % step === 0,
    );
    expect([...parseSchedule(`${from}-${to}/${step} * * * *`).fields.minutes]).toEqual(expected);
  });
  fc.assert(property, seeded(200));
});

test("a duration is the sum of its parts, and a bare number is seconds", () => {
  const property = fc.property(fc.nat(999), fc.nat(999), fc.nat(999), (hours, minutes, seconds) => {
    expect(parseDuration(`${hours}h${minutes}m${seconds}s`)).toBe(((hours * 60 + minutes) * 60 + seconds) * 1000);
    expect(parseDuration(seconds)).toBe(seconds * 1000);
  });
  fc.assert(property, seeded(200));
});

test("a quantity has a value exactly if validation accepts it", () => {
  const property = fc.property(soupOf("+ - . 0 1 25 e E e3 m k Ki Mi i"), (text) => {
    if (isQuantity(text)) expect(typeof parseQuantity(text)).toBe("number");
    else expect(() => parseQuantity(text)).toThrow("is not a quantity");
  });
  fc.assert(property, seeded(500));
  const scaled = fc.property(fc.nat(1e6), (amount) => {
    expect(["Ki", "k", "e3"].map((unit) => parseQuantity(`${amount}${unit}`))).toEqual(
      [1024, 1000, 1000].map((scale) => amount * scale),
    );
  });
  fc.assert(scaled, seeded(100));
});

test("no condition, JSONPath or flag gives anything but a result or its own error", () => {
  const object = fromPlain({ a: [{ a: 1, b: "x" }, null, []], b: { a: true } });
  const texts = soupOf(String.raw`{ } {. .a .b .. * [ ] [0] [?( )] @ $ , : -1 == != < > ! in notin ( ) ' " \ # a 1
    {range {end} -n --all --selector= /`);
  const property = fc.property(texts, fc.constantFrom(...RESOURCE_ACTIONS), (text, action) => {
    const uses = [
      () => parseCondition(text).map((requirement) => requirement.isMetBy(object)),
      () => parseJsonPath(text)(object),
      () => parseJsonPath(`{${text}}`)(object),
      () => parseFlags(action, text.split(" ")),
    ];
    for (const use of uses) expect(() => attempt(use)).not.toThrow();
  });
  fc.assert(property, seeded(1000));
});

test("a condition and a JSONPath find what lies under any keys", () => {
  const key = fc.oneof(fc.stringMatching(/^[a-z][\w./-]{0,8}$/), fc.constantFrom("__proto__", "constructor"));
  const property = fc.property(fc.array(key, { minLength: 1, maxLength: 4 }), fc.integer(), (keys, value) => {
    const object = fromPlain(keys.reduceRight((inner, name) => ({ [name]: inner }), value));
    const path = keys.map((name) => name.replaceAll(".", "\\.")).join(".");
    expect(parseJsonPath(`{.${path}}`)(object)).toBe(String(value));
    const requirements = parseCondition(`${path} == ${value}, ${path} > ${value}, ${path} in (x, ${value})`);
    expect(requirements.map((requirement) => requirement.isMetBy(object))).toEqual([true, false, true]);
  });
  fc.assert(property, seeded(200));
});
