import { describe, expect, it } from "vitest";
import { findTags, substitute, substituteLeniently } from "../../src/expression/tags.ts";
import { cases, scopeOf } from "./scope.ts";

const scope = scopeOf({
  item: "k",
  "inputs.n": "2",
  "inputs.tag": "{{item}}",
  "inputs.odd": '$& "\\',
  "inputs.absent": null,
});
const isRequired = (name: string) => name.startsWith("inputs.");

const FAILURES = cases`
  {{inputs.typo}} => failed to resolve {{inputs.typo}}
  {{inputs.absent}} => the value is absent
  {{=inputs.typo}} => failed to evaluate expression: unknown name inputs.typo
  {{=inputs.absent}} => failed to evaluate expression: {{=inputs.absent}} is nil
  {{=inputs.n * 2}} => failed to evaluate expression: invalid operation
  {{=sprig.env('A')}} => failed to evaluate expression: the function sprig.env is not supported
  {{=1/0}} => failed to evaluate expression: JSON cannot hold
`;

describe("substitute", () => {
  it.each(cases`
    a {{item}} b {{ inputs.n }} => a k b 2
    {{inputs.odd}} => $& "\
    {{inputs.tag}} => {{item}}
    {{workflow.parameters.{{item}}}} => {{workflow.parameters.k}}
    {{= asInt('{{inputs.n}}') }} => 2
    {{{item}}} {{item => {k} {{item
    {{=asInt(inputs.n) * 10}} {{=item}} => 20 k
    {{= {b: 1.0, a: [item]} }} => {"a":["k"],"b":1}
    {{= '{{' + item }} => {{k
    {{=inputs.absent ?? 'a'}} {{=inputs.typo ?? 'b'}} => a b
    {{= true ? item : retries }} => k
  `)("%s", (text, expected) => expect(substitute(text, scope, isRequired)).toBe(expected));

  it.each([
    "{{pod.name}}",
    "{{}}",
    "{{ .Values.x | quote }}",
    "{{ =item}}",
    "{{=<% %>=}}",
    "{{=asInt(retries) + 1}}",
    "{{=retries ?? 0}}",
    "{{=lastRetry?.status == nil}}",
    "{{='status' in lastRetry}}",
  ])("leaves %s as written", (text) => expect(substitute(text, scope, isRequired)).toBe(text));

  it.each(FAILURES)("refuses %s", (text, message) =>
    expect(() => substitute(text, scope, isRequired)).toThrow(message),
  );

  it("replaces in keys and at any depth, sharing the rest and changing nothing in place", () => {
    const json = '{"{{item}}":[1,null,"{{item}}"],"__proto__":{"a":"{{item}}"},"plain":{"b":["c"]}}';
    const data = JSON.parse(json);
    const result = substitute(data, scope, isRequired);
    expect(JSON.stringify(result)).toBe(json.replaceAll("{{item}}", "k"));
    expect(JSON.stringify(data)).toBe(json);
    expect(result.plain).toBe(data.plain);
  });
});

it.each(FAILURES)("substituteLeniently leaves %s and goes on", (text) => {
  expect(substituteLeniently([`${text} {{item}}`], scope)).toEqual([`${text} k`]);
});

it("findTags gives each tag's kind, content and place", () => {
  expect(findTags("{{ a }} {{= b }} {{c.{{d}}}}")).toEqual([
    { kind: "simple", content: "a", offset: 0 },
    { kind: "expression", content: " b ", offset: 8 },
    { kind: "simple", content: "d", offset: 21 },
  ]);
});
