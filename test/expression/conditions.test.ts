import { describe, expect, it } from "vitest";
import { evaluateDepends, operandsOf, parseDepends } from "../../src/expression/depends.ts";
import { evaluateWhen } from "../../src/expression/when.ts";
import { cases } from "./scope.ts";

describe("when", () => {
  it("is true if empty", () => expect(evaluateWhen("")).toBe(true));

  it.each(cases`
    heads == heads => true
    heads == "tails" => false
    1.0 == 1 && 0x10 == 16 => true
    '1' == 1 || 'true' == true => false
    9 < 10 && '9' > '10' => true
    heads =~ ea && heads !~ '^ea' => true
    b in (a, b) && 1 IN (1) && !(c in (a, b)) => true
    1 + 2 * 3 ** 2 == 19 && -2 ** 2 == 4 && 7 % 4 / 2 == 1.5 => true
    1 << 2 | 1 == 5 && ~0 == -1 => true
    a + 1 == a1 => true
    true || false && false => true
    false && a > 1 => false
    (1 > 2 ? a : b) == b && (1 < 2 ? a : b) == a => true
    'it\'s" == [it's] && my\-app == 'my-app' => true
    '2024-01-02T01:00:00+01:00' == '2024-01-02' => true
  `)("%s", (text, outcome) => expect(String(evaluateWhen(text))).toBe(outcome));

  it.each(cases`
    == heads => expected a value but found "=="
    true || a b => expected an operator but found "b"
    my-app == my-app => cannot apply - to the string "my" and the string "app"; quote
    a.b == c => has a dot in it
    1.2.3 == 1 => is not a number
    a > 1 => cannot apply >
    heads => the result is the string "heads"
    a = a => invalid token "="
    'a == a => unclosed '
    (true => expected an operator or ")"
    a =~ '(' => invalid regular expression
  `)("refuses %s", (text, message) => expect(() => evaluateWhen(text)).toThrow(message));

  it("takes any length but not any depth", () => {
    expect(evaluateWhen(`${"false || ".repeat(20_000)}true`)).toBe(true);
    expect(() => evaluateWhen("(".repeat(20_000))).toThrow("levels deep");
  });
});

describe("depends", () => {
  const results: Record<string, string> = { ok: "Succeeded", "bad-1": "Failed", skip: "Skipped", omit: "Omitted" };
  const holds = (text: string) => evaluateDepends(parseDepends(text), (task, result) => results[task] === result);

  it.each(cases`
    ok && skip => true
    omit || bad-1 => false
    bad-1.Failed && !skip.Succeeded => true
    ok || ok && omit => true
    (ok || ok) && omit => false
  `)("%s", (text, outcome) => expect(String(holds(text))).toBe(outcome));

  it.each(cases`
    a.Done => task result 'Done' for task 'a' is invalid
    a && => expected a task name but found the end
    a & b => expected "&&" or "||" but found "&"
    (a => expected ")"
  `)("refuses %s", (text, message) => expect(() => parseDepends(text)).toThrow(message));

  it("lists its operands", () => {
    expect(operandsOf(parseDepends("a || !(b.AllFailed)"))).toEqual([
      { task: "a", result: undefined },
      { task: "b", result: "AllFailed" },
    ]);
  });

  it("takes any length but not any depth", () => {
    expect(holds(`${"ok && ".repeat(100_000)}ok`)).toBe(true);
    expect(() => parseDepends("!(".repeat(20_000))).toThrow("levels deep");
  });
});
