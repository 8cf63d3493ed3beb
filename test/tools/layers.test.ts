import { expect, test } from "vitest";
import { layerViolations } from "../../scripts/lint/layers.ts";

const check = (...imports: string[]) =>
  layerViolations(
    imports.map((each) => {
      const [from, to, type] = each.split(" ");
      return { from, to, isTypeOnly: type !== undefined };
    }),
  );

test.each([
  "src/model/a.ts src/engine/state/b.ts type",
  "src/engine/state/a.ts src/engine/graph/b.ts",
  "src/backends/local/a.ts src/backends/kubernetes/b.ts",
  "src/cli/a.ts src/backends/local/b.ts",
  "src/web/a.tsx src/server/b.ts",
  "src/unlisted/a.ts src/util/b.ts",
  "src/util/a.ts tools/b.ts",
])("%s is against the layers", (found) => {
  expect(check(found)).toEqual([expect.stringContaining("may not import")]);
});

test("arrows that point down pass", () => {
  expect(check("src/engine/graph/a.ts src/engine/state/b.ts", "src/web/a.tsx src/server/b.ts type")).toEqual([]);
});

test("a cycle between folders is found, although no file is in one", () => {
  const chain = ["src/cli/a/one.ts src/cli/b/one.ts", "src/cli/b/two.ts src/cli/c.ts"];
  expect(check(...chain)).toEqual([]);
  expect(check(...chain, "src/cli/c.ts src/cli/a/two.ts type")).toHaveLength(3);
});
