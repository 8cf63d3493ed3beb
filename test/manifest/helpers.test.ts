import { expect, test } from "vitest";
import { applyOverrides } from "../../src/model/manifest/overrides.ts";
import { matchesSelector } from "../../src/model/manifest/selector.ts";
import { parseDuration } from "../../src/model/time.ts";

test("a duration is whole seconds or Go's syntax", () => {
  expect([20, "20", "1m30s", "500ms"].map(parseDuration)).toEqual([20_000, 20_000, 90_000, 500]);
  expect(["", "1d", "1.5", 1.5].map(parseDuration)).toEqual([undefined, undefined, undefined, undefined]);
});

test.each([
  [{}, true],
  [{ matchLabels: { a: "1" } }, true],
  [{ matchLabels: { a: "1", b: "" } }, false],
  [{ matchExpressions: [{ key: "a", operator: "In", values: ["1", "2"] }] }, true],
  [{ matchExpressions: [{ key: "a", operator: "NotIn", values: ["1"] }] }, false],
  [{ matchExpressions: [{ key: "b", operator: "NotIn", values: ["1"] }] }, true],
  [{ matchExpressions: [{ key: "constructor", operator: "Exists" }] }, false],
  [{ matchExpressions: [{ key: "b", operator: "DoesNotExist" }] }, true],
])("the selector %j", (selector, expected) => {
  expect(matchesSelector(selector, { a: "1" })).toBe(expected);
});

test("overrides replace values in place, keep an enum, and add the rest", () => {
  const parameters = [
    { name: "a", value: 1 },
    { name: "b", enum: ["x"], valueFrom: {} },
  ];
  const workflow = { metadata: { name: "old" }, spec: { entrypoint: "main", arguments: { parameters } } };
  const overrides = {
    parameters: new Map(Object.entries({ c: "3", b: "2" })),
    entrypoint: "other",
    generateName: "g-",
  };
  expect(applyOverrides(workflow, overrides)).toEqual({
    metadata: { generateName: "g-" },
    spec: {
      entrypoint: "other",
      arguments: {
        parameters: [
          { name: "a", value: 1 },
          { name: "b", enum: ["x"], value: "2" },
          { name: "c", value: "3" },
        ],
      },
    },
  });
  expect(workflow.spec.entrypoint).toBe("main");
});

test("overrides leave what is malformed for validation", () => {
  const overrides = { name: "n", parameters: new Map([["a", "1"]]) };
  expect(applyOverrides({ spec: 7 }, overrides)).toEqual({ metadata: { name: "n" }, spec: 7 });
});
