import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { ExpressionError } from "../../src/expression/errors.ts";
import { checkExpression, evaluateExpression } from "../../src/expression/expr/evaluate.ts";
import { FUNCTIONS } from "../../src/expression/expr/library.ts";
import { parseJson, toJson } from "../../src/expression/json.ts";
import { cases, scopeOf } from "./scope.ts";

const NAMES = {
  "inputs.parameters": "[]",
  "inputs.parameters.n": "7",
  "steps.flip-coin.outputs.result": "heads",
  "steps.skipped.outputs.result": null,
  "workflow.labels.app.kubernetes.io/name": "etl",
  "response.headers": parseJson('{"Server": ["nginx"]}'),
  letters: ["a", "b"],
  doc: '{"id": 12345678901234567890, "my-key": 1.5, "staff": [{"name": "a", "age": 43}, {"name": "b", "age": 42}]}',
};
const run = (source: string) => evaluateExpression(source, scopeOf(NAMES));
const gives = (source: string, json: string) => expect(toJson(run(source), { keepsHtml: true })).toBe(json);

describe("expr", () => {
  it.each(cases`
    [0x2A, 0o52, 0b101010, 1_000, .5, 1e3, nil, true,] => [42,42,42,1000,0.5,1000,null,true]
    'a\n\x41\u00e9\101\'' + "\"" => "a\nAéA'\""
    b"é\xff" => [195,169,255]
    {a: 1, "b c": 2, 3: 4, ('x' + 'y'): 5} => {"3":4,"a":1,"b c":2,"xy":5}
    1 /* one */ + 2 // three => 3
    [1 + 2 * 3, -2 ** 2, 2 ^ 3 ^ 2, 7 / 2, -7 % 2, 10 - 3 - 2] => [7,-4,512,3.5,-1,5]
    [type(1 + 1), type(1 + 1.0), type(4 / 2), type(2 ** 2)] => ["int","float","float","float"]
    9223372036854775807 + 1 => -9223372036854775808
    [1 == 1.0, '1' == 1, [1, {a: 2}] == [1, {a: 2.0}], {a: nil} == {b: nil}] => [true,false,true,false]
    [1 < 2 < 3, 1 < 3 < 2, 'a' < 'b', 0.0 / 0 <= 1] => [true,false,true,false]
    [not true or true, true || 1 / nil, false and 1 / nil] => [true,true,false]
    [2 in 1..3, 4 not in 1..3, 'a' in {a: nil}, 1 in nil, 3..1] => [true,true,true,false,[]]
    ['abc' contains 'b', 'abc' not startsWith 'a', 'abc' endsWith 'c', 'ABC' matches '(?i)^a'] => [true,false,true,true]
    false ? 1 : true ? 2 : 3 => 2
    if 1 > 2 { 'a' } else if 2 > 1 { 'b' } else { 'c' } => "b"
    let x = 2; let y = x * 3; 0; x + y => 8
    [(let letters = 1; letters), letters] => [1,["a","b"]]
    let a = 1..5; [a[-1], a[1:3], a[:-3], a[3:], a[4:2], a[:99] == a] => [5,[2,3],[1,2],[4,5],[],true]
    ['h😀llo'[1:3], 'abc'[0], len('h😀')] => ["😀l",97,2]
    [{a: nil}.a?.b.c, {a: [1]}?.a?.[0], {}.a ?? nil ?? 3, {in: 1}.in] => [null,1,3,1]
    'A b' | lower() | split(' ') | map(# + '!') => ["a!","b!"]
    [{a: 1}, {a: 2}] | filter(.a > 1) | map({b: .a, i: #index}) => [{"b":2,"i":0}]
    map(1..2, { let outer = #; map(1..2, outer * 10 + #) }) => [[11,12],[21,22]]
    [{}.constructor, {}['__proto__'], {__proto__: 1}] => [null,null,{"__proto__":1}]
    asInt(inputs.parameters.n) * 2 => 14
    steps['flip-' + 'coin'].outputs.result => "heads"
    inputs => {"parameters":{"n":"7"}}
    workflow.labels['app.kubernetes.io/name'] => "etl"
    response.headers['Server'][0] => "nginx"
    [steps.skipped.outputs.result, steps.none.status ?? 'x', steps.none?.status, typo == nil] => [null,"x",null,true]
    ['skipped' in steps, 'none' in steps, 'n' in inputs.parameters, 'a' in letters] => [true,false,true,true]
    ['Server' in response.headers, 'steps' in $env, $env['letters'][1]] => [true,true,"b"]
  `)("%s", gives);

  it("reads a raw string without escapes", () => expect(run("`a\\n\nb``c`")).toBe("a\\n\nb`c"));

  it.each(cases`
    [trim(' a '), trim('__a_', '_'), trim('__', '_'), trimPrefix('ab', 'a'), trimSuffix('ab', '')] => ["a","a","","b","ab"]
    [split('a,b,c', ',', 2), splitAfter('a,b', ','), split('ab', '')] => [["a","b,c"],["a,","b"],["a","b"]]
    [replace('aaa', 'a', '$&'), replace('aaa', 'a', 'b', 2), replace('ab', '', '-')] => ["$&$&$&","bba","-a-b-"]
    [upper('a'), repeat('ab', 2), indexOf('abab', 'b'), lastIndexOf('abab', 'b'), indexOf('a', 'z')] => ["A","abab",1,3,-1]
    [hasPrefix('ab', 'a'), hasSuffix('ab', 'a'), join(letters, '-'), join(letters)] => [true,false,"a-b","ab"]
    [all(1..3, # > 0), any(1..3, # > 3), one(1..3, # > 2), none([], true)] => [true,false,true,true]
    [find(1..4, # > 2), findIndex(1..4, # > 2), findLast(1..4, # > 2), findLastIndex(1..4, # > 9)] => [3,2,4,null]
    [count(1..4, # > 1), count([true, false]), sum(1..3), sum([{a: 1.5}], .a)] => [3,1,6,1.5]
    [reduce(1..4, #acc * #), reduce([], #acc + #, 9), groupBy(1..3, # % 2)] => [24,9,{"0":[2],"1":[1,3]}]
    [sort([3, 1.5, 10]), sort(letters, 'desc'), sortBy(['bb', 'a'], len(#))] => [[1.5,3,10],["b","a"],["a","bb"]]
    [concat([1], [[2]]), flatten([1, [2, [3]]]), uniq([1, '1', 1.0, [1], [1]])] => [[1,[2]],[1,2,3],[1,"1",[1]]]
    [first([]), last(1..3), take(1..3, 2), reverse(1..2), get(1..3, 9), get({a: 1}, 'a')] => [null,3,[1,2],[2,1],null,1]
    let m = {b: 1, a: 2}; [keys(m), values(m), toPairs(m)[0], fromPairs(toPairs(m)) == m] => [["a","b"],[2,1],["a",2],true]
    [max(1, [5, 2.5]), min(3, 2), abs(-2), ceil(1.2), floor(-1.2), round(-1.5)] => [5,2,2,2,-2,-2]
    [mean(1..4), median([5, 1, 2]), median(1..4), mean([])] => [2.5,2,2.5,0]
    [bitand(6, 3), bitor(6, 3), bitxor(6, 3), bitnand(6, 3), bitnot(6), bitshl(1, 64), bitshr(-8, 1)] => [2,7,5,4,-7,0,-4]
    bitushr(-5, 2) => 4611686018427387902
    [int('-12'), int(-1.9), asFloat('1e2'), float(1) / 4] => [-12,-1,100,0.25]
    [string(1.0), string(1e6), string([1, 'a', nil]), string({b: 1, a: 2})] => ["1","1e+06","[1 a <nil>]","map[a:2 b:1]"]
    [toJson({a: [1]}), toJSON({a: [1], b: []}), fromJSON('{"a": 1}').a] => ["{\"a\":[1]}","{\n  \"a\": [\n    1\n  ],\n  \"b\": []\n}",1]
    [toBase64('é?'), fromBase64('w6k/')] => ["w6k/","é?"]
    [jsonpath(doc, '$.id'), jsonpath(doc, '$.my-key'), jsonpath(doc, '$.staff[-1].name')] => [12345678901234567890,1.5,"b"]
    [jsonpath(doc, '$.staff[?(@.age>42 && @.age<44)].name'), jsonpath(doc, '$..age'), jsonpath(doc, '$..none')] => [["a"],[43,42],[]]
    [jsonpath(doc, '$.staff.length'), jsonpath(doc, '$.staff[(@.length-1)].age'), jsonpath('[null]', '$[0]')] => [2,42,null]
    [now(), now().Unix(), now().YearDay(), now().Weekday(), now().Month().String()] => ["2024-02-29T13:04:05.678Z",1709211845,60,4,"February"]
    (now() - date('2024-02-28')).Truncate(duration('1h')).Hours() => 37
    [now().AddDate(1, 0, 0).Format('2006-01-02'), now().Round(duration('1h'))] => ["2025-03-01","2024-02-29T13:00:00Z"]
    [now() - duration('1h') < now(), string(duration('1h') * 1.5), (-duration('90s')).Abs().Minutes()] => [true,"1h30m0s",1.5]
    date('2023-08-14 00:00:00', '2006-01-02 15:04:05', 'Europe/Zurich').UTC() => "2023-08-13T22:00:00Z"
    string(date('2023-01-14').In(timezone('America/New_York'))) => "2023-01-13 19:00:00 -0500 EST"
    date('Mon, 02 Jan 2006 15:04:05 UTC') == date('2006-01-02T17:04:05+02:00') => true
    date('3:04PM 2/1/06', '3:04PM 2/1/06').Format('Mon Jan _2 15:04:05.000 002 pm Z0700') => "Mon Jan  2 15:04:00.000 002 pm Z"
  `)("built-in: %s", gives);

  it.each(cases`
    [sprig.trim(' a '), sprig.trimAll('$', '$5$'), sprig.trimSuffix('.gz', 'a.gz'), sprig['upper']('a')] => ["a","5","a","A"]
    [sprig.trunc(2, 'abc'), sprig.trunc(-2, 'abc'), sprig.substr(1, -1, 'abc'), sprig.abbrev(5, 'hello world')] => ["ab","bc","bc","he..."]
    [sprig.replace('_', '-', 'a_b'), sprig.contains('b', 'abc'), sprig.nindent(1, 'a\nb')] => ["a-b",true,"\n a\n b"]
    [sprig.title('a b-c'), sprig.snakecase('HTTPServerName'), sprig.kebabcase('firstName'), sprig.camelcase('http_server')] => ["A B-C","http_server_name","first-name","HttpServer"]
    [sprig.quote('a"', nil, 1), sprig.squote('a'), sprig.cat('a', [1]), sprig.join(',', [1, 'b'])] => ["\"a\\\"\" \"1\"","'a'","a [1]","1,b"]
    [sprig.splitList('/', 'a/b'), sprig.split('/', 'a/b')._1, sprig.splitn('/', 2, 'a/b/c')._1] => [["a","b"],"b","b/c"]
    [sprig.regexMatch('^\\d+$', '12'), sprig.regexFind('\\d', 'a12'), sprig.regexFindAll('\\d', '123', 2)] => [true,"1",["1","2"]]
    sprig.regexReplaceAll('(?P<key>\\w)=(\\d)', 'a=1 b=2', '$2$$$key$9') => "1$a 2$b"
    [sprig.regexReplaceAll('a*', 'baaac', '-'), sprig.regexReplaceAllLiteral('(a)', 'a', '$1')] => ["-b-c-","$1"]
    [sprig.regexSplit(',+', 'a,,b,', -1), sprig.regexSplit('', 'ab', -1), sprig.regexSplit(',', 'a,b,c', 2)] => [["a","b",""],["a","b"],["a","b,c"]]
    [sprig.add('1', 2.9, 3), sprig.sub(1, '3'), sprig.div(7, 2), sprig.mod(7, 2), sprig.max(1, '9')] => [6,-2,3,1,9]
    [sprig.addf(0.1, 0.2), sprig.subf(1.1, 1), sprig.mulf(1.1, 1.1), sprig.divf(1, 4), sprig.round(1.256, 2)] => [0.3,0.1,1.21,0.25,1.26]
    [sprig.int('x'), sprig.int('0x1f'), sprig.int('-3.0'), sprig.atoi('08'), sprig.float64('1.5')] => [0,31,-3,8,1.5]
    [sprig.until(3), sprig.untilStep(9, 0, -4), sprig.seq(3), sprig.seq(2, -1), sprig.seq(0, 2, 5)] => [[0,1,2],[9,5,1],"1 2 3","2 1 0 -1","0 2 4"]
    [sprig.default('d', ''), sprig.default('d', 'x'), sprig.coalesce(0, [], 'c'), sprig.ternary(1, 2, false)] => ["d","x","c",2]
    [sprig.append([1], 2), sprig.without(1..3, 2), sprig.compact([0, 1, '']), sprig.chunk(2, 1..3)] => [[1,2],[1,3],[1],[[1,2],[3]]]
    [sprig.has(2, 1..3), sprig.slice(1..3, 1), sprig.sortAlpha([10, 9]), sprig.rest(1..2)] => [true,[2,3],["10","9"],[2]]
    let d = sprig.dict('a', 1, 'b'); [d, sprig.get(d, 'z'), sprig.omit(d, 'b'), sprig.set({}, 'k', 1)] => [{"a":1,"b":""},"",{"a":1},{"k":1}]
    [sprig.merge({a: {x: 1}}, {a: {x: 2, y: 2}}), sprig.mergeOverwrite({a: 1}, {a: 2})] => [{"a":{"x":1,"y":2}},{"a":2}]
    [sprig.dig('a', 'b', 0, {a: {b: 1}}), sprig.dig('z', 0, {}), sprig.pluck('a', {a: 1}, {})] => [1,0,[1]]
    [sprig.toJson('<'), sprig.toRawJson('<'), sprig.fromJson('{'), sprig.b64dec(sprig.b64enc('a'))] => ["\"\\u003c\"","\"<\"",null,"a"]
    sprig.sha1sum('abc') => "a9993e364706816aba3e25717850c26c9cd0d89d"
    sprig.sha256sum('abc') => "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    [sprig.base('/a/b/'), sprig.dir('a/b/c'), sprig.dir('a'), sprig.ext('a.d/b.tar.gz'), sprig.clean('/../a//b/../c')] => ["b","a/b",".",".gz","/a/c"]
    [sprig.date('2006', inputs), sprig.date('2006-01-02', 0), sprig.dateInZone('15:04', now(), 'Asia/Kolkata')] => ["2024","1970-01-01","18:34"]
    sprig.unixEpoch(sprig.dateModify('-24h', sprig.toDate('2006-01-02', '1970-01-03'))) => "86400"
    [sprig.duration('95'), sprig.ago(now() - duration('2h')), sprig.kindOf([])] => ["1m35s","2h0m0s","slice"]
    sprig.uuidv4() matches '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$' => true
    [sprig.randAlpha(9) matches '^[a-zA-Z]{9}$', sort(uniq(map(1..99, sprig.randInt(2, 5))))] => [true,[2,3,4]]
  `)("Sprig: %s", gives);

  it.each(cases`
    inputs.parameters.typo => unknown name inputs.parameters.typo
    inputs.parameters.n + 1 => invalid operation: string + int; convert with asInt()
    inputs.parameters.n > 1 => cannot compare string with int
    'e' in steps['flip-coin'].outputs.result => invalid operation: string in string
    1 % 0 => integer divide by zero
    1 ? 2 : 3 => a condition must be a bool, not int
    letters[2] => index 2 is out of range for length 2
    {}.a.b => cannot fetch "b" from nil
    letters.length => cannot fetch "length" from array
    asInt('1.5') => asInt(): "1.5" is not an int
    upper(1) => upper(): expected a string but got int
    upper() => upper(): expected 1 argument(s) but got 0
    now().Format() => Format(): expected 1 argument(s) but got 0
    filter(1..2, #) => expected a bool from the predicate
    map(1..2, #acc) => #acc is known only inside reduce()
    'a' matches '(' => invalid regular expression "("
    'a'.Year() => string has no method Year
    date('2023-02-29') => is not a date
    timezone('Mars/Olympus') => unknown time zone
    now().AddDate(9999999, 0, 0) => time out of range
    jsonpath(doc, '$.typo') => there is nothing at "$.typo"
    jsonpath(doc, '$[') => cannot follow "$["
    fromBase64('a') => not valid base64
    toJson(1 / 0) => JSON cannot hold Infinity
    true ? 1 : sprig.env('HOME') => the function sprig.env is not supported
    1..9000000000 => steps
    map(1..9999, map(1..9999, 0)) => steps
    sprig.randAlpha(1000000000) => steps
    lastIndexOf(repeat('a', 9000000), repeat('a', 3000) + 'b') => steps
    sprig.regexQuoteMeta(repeat('.', 30000000)) => steps
    repeat('ab', 1000000000) => text would be longer
    reduce(1..64, #acc + #acc, 'a') => text would be longer
    let s = repeat('a', 100000); replace(s, 'a', s) => text would be longer
    let v = reduce(1..64, [#acc, #acc], 0); v == v => steps
    flatten(reduce(1..64, [#acc, #acc], 0)) => steps
    toJson(reduce(1..999, [#acc], 0)) => levels deep
    jsonpath(toJson(1..99), '$[?$[?$[?$[?$[?@ == 0]]]]]') => steps
  `)("refuses %s", (source, message) => {
    expect(() => run(source)).toThrow(message);
    expect(() => run(source)).toThrow(ExpressionError);
  });

  it.each(["(", "[", "-", "!", "2**", "1+", "true?1:", "let a=1;", "{a:", "map(1..2,", "if true {1} else "])(
    "refuses %s nested without end, and keeps its stack",
    (opener) => expect(() => run(`${opener.repeat(20_000)}1`)).toThrow("levels deep"),
  );

  it("reads one task without listing the others", () => {
    const scope = scopeOf({ "tasks.a.outputs.result": "1", "tasks.b.outputs.result": "2" });
    expect(evaluateExpression("map(['a', 'c'], tasks[#].outputs.result ?? ('b' in tasks))", scope)).toEqual([
      "1",
      true,
    ]);
    expect(scope.listings).toEqual(["tasks.a.outputs.result", "tasks.c.outputs.result", "tasks.b"]);
    expect(scope.gets.length).toBeLessThan(10);
  });

  it("lets the map win whichever name is listed first", () => {
    for (const names of [
      { "a.b": "x", "a.b.c": "y" },
      { "a.b.c": "y", "a.b": "x" },
    ]) {
      expect(toJson(evaluateExpression("a", scopeOf(names)))).toBe('{"b":{"c":"y"}}');
    }
  });
});

it("the manual lists exactly the functions that exist", () => {
  const manual = readFileSync(new URL("../../docs/data.md", import.meta.url), "utf8");
  const listedUnder = (heading: string) => {
    const rows = manual.split(`### ${heading}\n`)[1].split("\n#")[0].match(/^\|.*/gm);
    return rows.join().match(/(?<=`)\w+(?=`)/g);
  };
  const listed: string[] = [
    ...listedUnder("Built-in functions"),
    ...listedUnder("Sprig").map((name) => `sprig.${name}`),
  ];
  expect(listed.sort()).toEqual([...FUNCTIONS.keys()].sort());
});

describe("checkExpression", () => {
  it("accepts names that it cannot know", () => expect(checkExpression("asInt(a.b) > now().Year()")).toBeUndefined());

  it.each(cases`
    1 + => syntax: expected a value but found the end at character 4
    a b => syntax: expected an operator but found "b" at character 3
    'a => syntax: unclosed string at character 1
    '\q' => syntax: invalid escape \q in the string at character 1
    # > 1 => syntax: "#" can start a value only in a predicate at character 1
    a ?? b + c => syntax: ?? and + need parentheses at character 8
    sprig.genCA('a', 1) => unknown-function: the function sprig.genCA is not supported
    b64enc('a') => unknown-function: unknown function b64enc; did you mean sprig.b64enc?
    constructor('a') => unknown-function: unknown function constructor
    a.toString() => unknown-function: unknown method toString
  `)("reports %s", (source, outcome) => {
    const problem = checkExpression(source);
    expect(`${problem?.kind}: ${problem?.message}`).toBe(outcome);
  });
});
