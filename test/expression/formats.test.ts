import { describe, expect, it } from "vitest";
import { fromPlain, parseJson, toJson } from "../../src/expression/json.ts";
import { sprintf } from "../../src/expression/printf.ts";
import { formatGoDuration, parseGoDuration, parseTime, strftime } from "../../src/expression/time.ts";
import { toText, type Value } from "../../src/expression/value.ts";

describe("JSON", () => {
  it("keeps large integers, sorts keys and escapes as Go does", () => {
    const json = ' {"b": [12345678901234567890123, 1.50, "<\\u00e9>"], "__proto__": null, "a": {}} ';
    expect(toText(parseJson(json))).toBe(
      '{"__proto__":null,"a":{},"b":[12345678901234567890123,1.5,"\\u003cé\\u003e"]}',
    );
  });

  it("tells ints from floats", () => {
    expect(parseJson("[1, 1.0, 1e2]")).toEqual([1n, 1, 100]);
    expect(fromPlain([1, 1.5, { a: undefined }])).toEqual([1n, 1.5, new Map()]);
    expect(toJson([1n, 1, 1e21])).toBe("[1,1,1e+21]");
  });

  it.each(["", "hello", "[1,]", "{a: 1}", "01", "1 2", '"a', '"\\x"', '"\n"', "1e999"])("refuses %j", (text) => {
    expect(() => parseJson(text)).toThrow(/JSON input|out of range/);
  });
});

it.each<[string, Value[], string]>([
  ["%d|%03d|%-3d|%+d|%04d|%.2d", [1n, 7n, 7n, 7n, -7n, 7n], "1|007|7  |+7|-007|07"],
  ["%x %02X %#x %o %b %c", [255n, 10n, 255n, 8n, 5n, 65n], "ff 0A 0xff 10 101 A"],
  ["%f %.2f %.0f %.0f %6.1f", [1.5, 0.125, 2.5, 3.5, -1.26], "1.500000 0.12 2 4   -1.3"],
  ["%e %g %g %.3g %v", [1234.5, 0.00001, 123456, 1234, 1e21], "1.234500e+03 1e-05 123456 1.23e+03 1e+21"],
  ["%s|%3s|%.1s|%q|%x|%t|%v|100%%", ["a", "é", "ab", "a", "hi", true, [1n]], 'a|  é|a|"a"|6869|true|[1]|100%'],
  ["%d %s %d", ["a", 1n], "%!d(string=a) %!s(int=1) %!d(MISSING)"],
  ["a", [1n], "a%!(EXTRA int=1)"],
])("sprintf %s", (format, values, expected) => expect(sprintf(format, ...values)).toBe(expected));

describe("times", () => {
  it.each<[string, number]>([
    ["0s", 0],
    ["500µs", 0.5],
    ["1.5s", 1500],
    ["-10ms", -10],
    ["1m40s", 100_000],
    ["26h0m0.01s", 93_600_010],
  ])("reads and writes the duration %s", (text, ms) => {
    expect(parseGoDuration(text)).toBe(ms);
    expect(formatGoDuration(ms)).toBe(text);
  });

  it.each(["", "5", "1d", "s", ".s", "1h ", "1h-2m", "9999999h"])("refuses the duration %j", (text) => {
    expect(parseGoDuration(text)).toBeUndefined();
  });

  it.each(["2023-02-29T00:00:00Z", "2024-01-01T24:00:00Z", "2024-01-01T00:00:00", "2024-01-01"])(
    "refuses the time %s",
    (text) => {
      expect(parseTime(text)).toBeUndefined();
    },
  );

  it("gives each strftime letter", () => {
    const at = Date.parse("2024-02-09T13:04:05.678Z");
    expect(Array.from("BbmAadHIMSYypZzLs", (letter) => strftime(at, letter)).join(" ")).toBe(
      "February Feb 02 Friday Fri 09 13 01 04 05 2024 24 PM UTC +0000 .678 1707483845",
    );
    expect(strftime(at, "q")).toBeUndefined();
  });
});
