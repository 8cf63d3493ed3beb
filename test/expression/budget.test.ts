import { describe, expect, it } from "vitest";
import { attempt, ExpressionError, LimitError } from "../../src/expression/errors.ts";
import { evaluateExpression } from "../../src/expression/expr/evaluate.ts";
import { callFunction, FUNCTIONS } from "../../src/expression/expr/library.ts";
import type { Argument, Callable } from "../../src/expression/expr/signature.ts";
import { Allowance, Budget, CHARACTERS_PER_STEP } from "../../src/expression/limits.ts";
import { isList, isMap, toText, type Value } from "../../src/expression/value.ts";
import { evaluateWhen } from "../../src/expression/when.ts";
import { cases, scopeOf } from "./scope.ts";

class Meter extends Allowance {
  steps = 0;

  override spend(steps: number): void {
    this.steps += steps;
  }
}

const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));
const scattered = (index: number): number => (index * 2_654_435_761) % 1_000_003;

describe("every function pays", () => {
  const SIZE = 400;
  /** These hand a text on, or look only at its type or its length. */
  const NEVER_READ_TEXT =
    /^(type|get|reduce|sprig\.(list|tuple|append|push|prepend|has|without|set|dict|dig|default|empty|coalesce|all|any|ternary|kindOf|kindIs|deepEqual|date|dateInZone|date_in_zone|htmlDate|ago))$/;
  let visits = 0;

  function watchedList(elements: Value[]): Value {
    return new Proxy(elements, {
      get(target, key): unknown {
        if (typeof key === "string" && /^\d/.test(key)) visits++;
        return Reflect.get(target, key);
      },
    });
  }

  function watchedMap(entries: [string, Value][]): Value {
    const map = new Map(entries);
    for (const walk of [Symbol.iterator, "entries", "keys", "values", "forEach"] as const) {
      const value = (...args: unknown[]): unknown => {
        visits += map.size;
        return Reflect.apply(Map.prototype[walk], map, args);
      };
      Object.defineProperty(map, walk, { value });
    }
    return map;
  }

  const longText = "a/".repeat(SIZE);
  const ARGUMENTS: Record<string, Value> = {
    long: longText,
    short: "a",
    json: JSON.stringify(times(SIZE, scattered)),
    one: 1n,
    many: BigInt(SIZE),
    yes: true,
    time: evaluateExpression("now()", scopeOf()),
    ints: watchedList(times(SIZE, (index) => BigInt(scattered(index)))),
    texts: watchedList(times(SIZE, String)),
    pairs: watchedList(times(SIZE, (index) => [String(index), null])),
    map: watchedMap(times(SIZE, (index) => [String(scattered(index)), null])),
  };
  const given = new Set(Object.values(ARGUMENTS));

  function sizeOfNew(value: Value): number {
    if (given.has(value)) return 0;
    if (typeof value === "string") return value.length / CHARACTERS_PER_STEP;
    return isList(value) ? value.length : isMap(value) ? value.size : 0;
  }

  /** Each choice of arguments that the parameters accept. */
  function callsOf({ parameters, leastArguments }: Callable): string[][] {
    const context = { scope: scopeOf(), budget: new Budget() };
    const byLength: string[][][] = [[[]]];
    for (const parameter of parameters) {
      const fits = (name: string): boolean =>
        !(attempt(() => parameter.read([ARGUMENTS[name]], 0, context)) instanceof ExpressionError);
      const names = parameter.isPredicate ? ["predicate"] : Object.keys(ARGUMENTS).filter(fits);
      byLength.push(byLength[byLength.length - 1].flatMap((call) => names.map((name) => [...call, name])));
    }
    return byLength.slice(leastArguments).flat();
  }

  it("for the elements that it visits, the text that it reads and what it builds", () => {
    const unpaid: string[] = [];
    for (const [name, callable] of FUNCTIONS) {
      for (const call of callsOf(callable)) {
        const meter = new Meter();
        const context = { scope: scopeOf(), budget: new Budget(meter) };
        const predicate = (): Value => (context.budget.spend(1), true);
        const args = call.map((argument): Argument => ARGUMENTS[argument] ?? predicate);
        visits = 0;
        const result = attempt(() => callFunction(name, args, context));
        if (result instanceof ExpressionError) continue;
        const read = call.includes("long") && !NEVER_READ_TEXT.test(name) ? longText.length / CHARACTERS_PER_STEP : 0;
        if (meter.steps < Math.max(visits / 2, read, sizeOfNew(result))) unpaid.push(`${name}(${call.join()})`);
      }
    }
    expect(unpaid).toEqual([]);
  });
});

describe("costly work passes the limit", () => {
  it.each(cases`
    sprig.regexFindAll('a*b|a', sprig.repeat(200000, 'a'), -1) => a search that reads on after each match
    sprig.regexReplaceAll(repeat('(a?)', 1000), repeat('a', 100000), '$1') => a search that carries many groups
    'a' matches '(' + repeat('a', 1300) + '){1000}' => a pattern that repeats itself
    'a' matches '(' + repeat('a', 1300) + '[)]\\Q)\\E)(?i){1000}' => the same, behind brackets that close nothing
    'a' matches '(?i)' + repeat('[B-\\x{1E942}]', 200) => ranges that are folded
    repeat('a', 9000000) contains repeat('a', 5000) + 'b' + repeat('a', 5000) => a long part that nearly matches
    split(repeat('a', 9000000), repeat('a', 5000) + 'b' + repeat('a', 5000)) => such a separator
    let s = repeat('a', 17000); len(groupBy(1000..2000, s + string(#))) => keys that are too long to be hashed
    let m = {(repeat('k', 9000)): 1}; map(1..100000, m) => a result that shares its keys
    let b = fromJSON('1' + repeat('0', 299)); len(sprig.untilStep(0, b, fromJSON('1' + repeat('0', 293)))) => long ints
    len(toJson(repeat('<', 4000000))) => escapes
    len(duration(repeat('1ns', 3000000)).String()) => a duration of many terms
    sprig.sha512sum(repeat('a', 20000000)) => a digest
    sprig.fromJson(repeat('[', 300) + repeat(']', 300)) => JSON that is valid, but too deep
  `)("%s: %s", (source) => {
    expect(attempt(() => typeof evaluateExpression(source, scopeOf()))).toBeInstanceOf(LimitError);
  });

  it("in a `when` too", () => {
    expect(() => evaluateWhen(`a =~ '(${"a".repeat(1300)}){1000}'`)).toThrow("more than 5000000 steps");
  });

  it("also where the text is long enough for an automaton", () => {
    const source = "sprig.randNumeric(200000) matches '[0-4]\\\\d{900}x'";
    expect(() => evaluateExpression(source, scopeOf())).toThrow("more than 5000000 steps");
  });
});

describe("real use fits", () => {
  const scope = scopeOf({
    ints: JSON.stringify(times(150_000, scattered)),
    maps: JSON.stringify(
      times(22_000, (index) => ({ id: index % 20_000, name: `item-${index % 20_000}`, tags: ["a"] })),
    ),
    log: times(18_000, (index) => `2024-01-01 12:00:00 INFO user${index}@example.com took ${index}ms`).join("\n"),
  });

  it.each(cases`
    len(uniq(fromJSON(maps))) => 20000
    let all = fromJSON(maps); count(take(all, 5000), # in all && sprig.has(#, all)) => 5000
    len(sort(fromJSON(ints))) => 150000
    len(fromJSON(toJSON(sortBy(fromJSON(maps), .name)))) => 22000
    len(jsonpath(maps, '$[?(@.id >= 19000)].name')) => 1000
    len(sprig.regexFindAll('\\w+', log, -1)) => 216000
    sprig.regexReplaceAll('(\\w+)@(\\w+)', log, '$2.$1')[25:42] => example.user0.com
    log matches '(?i)error|fatal|panic|timeout|refused|denied|killed' => false
    count(split(log, '\n'), # matches '^\\S+ .*took \\d+0ms$') => 1799
    len(split(log, log[5000:15000])) => 2
  `)("on a mebibyte: %s", (source, value) => expect(toText(evaluateExpression(source, scope))).toBe(value));

  it.each(cases`
    uniq([1, 1.0, -0.0, 0, '1', [1], [1.0], {a: 1, b: 2}, {b: 2, a: 1.0}, {a: 2, b: 1}, nil, false]) => [1,0,"1",[1],{"a":1,"b":2},{"a":2,"b":1},null,false]
    len(uniq([now(), now().In('Asia/Tokyo'), duration('1m'), duration('60s'), 9007199254740993, 9007199254740992])) => 4
    let all = map(1..99, {n: #}); map([99.0, 100, 50, '50'], {n: #} in all) => [true,false,true,false]
  `)("an index finds what a comparison would: %s", (source, value) => {
    expect(toText(evaluateExpression(source, scope))).toBe(value);
  });
});
