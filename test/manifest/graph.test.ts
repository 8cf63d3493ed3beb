import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_PROBLEMS } from "../../src/model/manifest/limits.ts";
import { falseClaims, sortTopologically } from "../../src/model/manifest/rules/graph.ts";
import { call, passing, problemsOf, workflowOf } from "./builders.ts";

test("ancestry agrees with a plain search, in graphs wider than one batch", () => {
  const size = 80;
  const node = fc.nat(size - 1);
  const pairs = fc.array(fc.tuple(node, node), { minLength: 100, maxLength: 200 });
  const shuffled = fc.shuffledSubarray([...Array(size).keys()], { minLength: size });
  const property = fc.property(pairs, pairs, shuffled, (edges, asked, heights) => {
    const graph = heights.map((_, from) =>
      edges.filter(([a, b]) => a === from && heights[b] < heights[a]).map(([, b]) => b),
    );
    const reaches = (from, to) => graph[from].some((next) => next === to || reaches(next, to));
    const claims = asked.map(([from, ancestor]) => ({ node: from, ancestor }));
    const expected = claims.filter((claim) => !reaches(claim.node, claim.ancestor));
    expect(falseClaims(graph, sortTopologically(graph).order, claims)).toEqual(expected);
  });
  fc.assert(property);
});

/** Listed last task first, so that a recursive search would go to the full depth. */
function chain(length, fieldsOf) {
  const tasks = Array.from({ length }, (_, i) => call(`t${i}`, { depends: i > 0 ? `t${i - 1}` : "", ...fieldsOf(i) }));
  return workflowOf({ dag: { tasks: tasks.reverse() } });
}

test("a long chain whose tasks read distant ancestors is valid", () => {
  expect(problemsOf(chain(20_000, (i) => (i > 0 ? passing(`{{tasks.t${i >> 1}.status}}`) : {})))).toEqual([]);
});

test("a long cycle gets one short message", () => {
  const problems = problemsOf(chain(20_000, (i) => (i === 0 ? { depends: "t19999" } : {})));
  expect(problems).toEqual([expect.stringMatching(/dependency cycle detected: t19999->t19998->.{1,200}$/)]);
});

test("errors are capped, and warnings do not crowd them out", () => {
  const problems = problemsOf(chain(1000, (i) => (i < 500 ? { template: "gone" } : { withItems: [] })));
  expect(problems.filter((line) => line.startsWith("error"))).toHaveLength(MAX_PROBLEMS);
  expect(problems).toHaveLength(2 * MAX_PROBLEMS);
});
