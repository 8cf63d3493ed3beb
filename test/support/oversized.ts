// Small manifests that ask for far too much, each with what its run must say.
import { parameters, workflow } from "./workflows.ts";

const LONG_LOOP = { withSequence: { count: "100000" } };
const pause = { name: "pause", inputs: { parameters: [{ name: "p", default: "" }] }, suspend: {} };

function passing(p: string, fields = {}) {
  const step = { name: "a", template: "pause", arguments: parameters({ p }), ...fields };
  return workflow([{ name: "main", steps: [[step]] }, pause]);
}

export const OVERSIZED: Record<string, [manifest: ReturnType<typeof workflow>, message: RegExp]> = {
  "one expression": [passing("{{=len(1..9000000000)}}"), /more than 5000000 steps/],
  "a result that doubles at each level": [passing("{{=reduce(1..64, [#acc, #acc], 0)}}"), /more than 5000000 steps/],
  "a search that reads on after each match": [
    passing("{{=len(sprig.regexFindAll('a*b|a', sprig.repeat(200000, 'a'), -1))}}"),
    /more than 5000000 steps/,
  ],
  "a loop whose every item passes the limit": [
    passing("{{=map(1..99, len(repeat('x', 9000000)))}}", { withSequence: { count: "5000" } }),
    /passed their own limit have taken more than 25000000 steps/,
  ],
  "JSON that is all maps": [passing("", { withParam: "{{='[' + repeat('{},', 700000) + '{}]'}}" }), /5000000 steps/],
  "many expressions": [passing("{{=len(repeat('x', 30000000))}}".repeat(5000)), /more than 20000000 steps/],
  "expressions that an expression writes": [
    passing("{{=repeat('{{' + '=len(repeat(\"x\", 30000000))}' + '}', 5000)}}"),
    /more than 20000000 steps/,
  ],
  "a template that calls itself many times": [
    workflow([
      {
        name: "main",
        steps: Array.from({ length: 200 }, (_, index) => [{ name: `a${index}`, template: "main", withItems: [1, 2] }]),
      },
    ]),
    /more than 300000 steps and tasks/,
  ],
  "a loop's items": [passing("", { withSequence: { count: "100001" } }), /the limit is 100000/],
  "a loop's format": [passing("", { withSequence: { count: "100000", format: "%10000d" } }), /268435456 characters/],
  "a loop's inputs": [passing("x".repeat(200_000), LONG_LOOP), /more than 134217728 characters|its limit of \d+ nodes/],
};
