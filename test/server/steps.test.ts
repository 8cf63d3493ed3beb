// From a stored run to what the graph draws.
import { describe, expect, it } from "vitest";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { detailOf } from "../../src/views/details.ts";
import { stepsOf } from "../../src/views/tree/steps.ts";
import { updatesOf } from "../../src/server/dashboard/updates.ts";
import { foldingOf } from "../../src/web/data/folding.ts";
import { type Branch, foldUpdates, type LiveRun, treeOf } from "../../src/web/data/tree.ts";
import { layOut, overlaps } from "../../src/web/run/graph/layout.ts";
import { excerptOf, foldLog } from "../../src/web/run/log-lines.ts";
import { dag, failing, step, steps } from "../engine/builders.ts";
import { play } from "../engine/stage.ts";
import { shell } from "../support/workflows.ts";

const grow = (run: StoredRun) => treeOf(new Map(stepsOf(run).map((each) => [each.id, each])));
const folding = foldingOf(new Map(), []);

/** A line for each row that is shown, with what it comes after. */
function shown(run: StoredRun) {
  const { top, byId } = grow(run);
  const linesOf = (branch: Branch): string[] => {
    const after = branch.step.after.map((id) => byId.get(id)!.step.name).sort();
    const line = `${"  ".repeat(branch.depth)}${branch.step.name} ${branch.step.state}`;
    return [after.length > 0 ? `${line} < ${after.join(", ")}` : line, ...folding.shownOf(branch).flatMap(linesOf)];
  };
  return top.flatMap(linesOf);
}

describe("a run's steps", () => {
  it("offers the containers of a step's own template, and not those of a namesake", () => {
    const withSidecar = (name: string) => shell("work", "true", { sidecars: [{ name, image: "busybox" }] });
    const storedTemplates = {
      "namespaced/one/work": withSidecar("first"),
      "namespaced/two/work": withSidecar("second"),
    };
    const node = {
      id: "n",
      name: "run",
      type: "Pod",
      phase: "Running",
      templateRef: { name: "two", template: "work" },
    };
    const run = { metadata: { name: "run" }, spec: {}, status: { storedTemplates, nodes: { n: node } } };
    expect(detailOf(run, node).containers).toEqual(["main", "second"]);
  });

  it("dissolves step groups, shows only the failures of a wide loop, and what never started", () => {
    const groups = [[step("a"), step("b")], [step("each", { withSequence: { count: 30 } })], [step("last")]];
    const { run } = play(steps(groups, {}, { onExit: "work" }), failing(/\(17:/));
    expect(shown(run)).toEqual([
      "a Succeeded",
      "b Succeeded",
      "each Failed < a, b",
      "  each(17:17) Failed",
      "last Unstarted < each",
      "onExit Succeeded < last",
    ]);
    expect(grow(run).top[2]?.counts).toEqual({ Succeeded: 29, Failed: 1 });
  });

  it("links a nested template as a whole, and puts a hook after its step", () => {
    const inner = { name: "inner", steps: [[step("x")], [step("y")]] };
    const tasks = [
      step("a", { template: "inner" }),
      step("b", { depends: "a", hooks: { exit: { template: "work" } } }),
      step("c", { depends: "a && b" }),
    ];
    expect(shown(play(dag(tasks, {}, {}, [inner])).run)).toEqual([
      "a Succeeded",
      "  x Succeeded",
      "  y Succeeded < x",
      "b Succeeded < a",
      "b.onExit Succeeded < b",
      "c Succeeded < a, b",
    ]);
  });

  it("counts a step once, whether it was retried or replaced", () => {
    const flaky = shell("flaky", "true", { retryStrategy: { limit: 2 } });
    const behave = (name: string) => ({
      exitCode: name.endsWith("retried(0)") ? 1 : 0,
      rejected: name.endsWith("rejected"),
    });
    const tasks = [step("retried", { template: "flaky" }), step("rejected"), step("next", { depends: "rejected" })];
    const { run } = play(dag(tasks, {}, { disruptionLimit: 1 }, [flaky]), { behave });
    expect(shown(run)).toEqual(["rejected Succeeded", "retried Succeeded", "next Succeeded < rejected"]);
    expect(grow(run).top.map(({ members, counts }) => [members.length, counts])).toEqual([
      [2, { Succeeded: 1 }],
      [2, { Succeeded: 1 }],
      [0, { Succeeded: 1 }],
    ]);
  });

  it("bundles a crowd of tasks between the same neighbours", () => {
    const crowd = Array.from({ length: 20 }, (_, index) => step(`t${index}`, { dependencies: ["first"] }));
    const last = step("last", { dependencies: crowd.map(({ name }) => name) });
    expect(shown(play(dag([step("first"), ...crowd, last])).run)).toEqual([
      "first Succeeded",
      "20 parallel steps Succeeded < first",
      "last Succeeded < 20 parallel steps",
    ]);
  });

  it("sends only what changed, and the page arrives at the same steps", async () => {
    const before = play(dag([step("a"), step("b"), step("old")])).run;
    const after = play(dag([step("a"), step("b")]), failing(/b$/)).run;
    async function* states() {
      yield* [before, after];
    }
    const updates = [];
    for await (const update of updatesOf(states())) updates.push(update);
    expect(updates[1]).toMatchObject({ changed: [{ name: "b", state: "Failed" }], removed: [expect.any(String)] });
    expect([...(foldUpdates(undefined, updates) as LiveRun).steps.values()]).toEqual(stepsOf(after));
  });
});

describe("the graph's layout", () => {
  it("lets no cards overlap, and leads every edge around them from left to right", () => {
    const tasks = Array.from({ length: 40 }, (_, index) => {
      const earlier = [index - 1 - (index % 3), Math.floor(index / 4) - 1].filter((each) => each >= 0);
      return step(`t${index}`, { dependencies: [...new Set(earlier)].map((each) => `t${each}`) });
    });
    const { boxes, edges } = layOut(grow(play(dag(tasks)).run).top, folding);
    expect([boxes.length, edges.length]).toEqual([40, tasks.flatMap((task) => task.dependencies).length]);
    for (const box of boxes) expect(boxes.filter((other) => overlaps(box, other))).toEqual([box]);
    for (const { from, to, points } of edges) {
      const xs = points.map(({ x }) => x);
      expect(xs).toEqual(xs.toSorted((a, b) => a - b));
      const touched = boxes.filter((box) => points.some((point) => overlaps(box, { ...point, width: 0, height: 0 })));
      expect(touched.map(({ branch }) => branch.step.id).sort()).toEqual([from, to].sort());
    }
  });
});

describe("a log in the page", () => {
  const read = (filter: string, ...texts: string[]) =>
    excerptOf(texts.reduce((log, text) => foldLog(log, [{ text }], filter), undefined));

  it("joins pieces, shows a progress bar's last state, and disarms control characters", () => {
    const { rows } = read("", "1%\r9", "9%\r\n\u001b[3", "1mred\u0007");
    expect(rows.map(({ text }) => text)).toEqual(["99%", "red\\x07"]);
  });

  it("keeps a bounded end of it, in which a long line has one number", () => {
    const { rows, lineCount } = read("", "a\n".repeat(10_005) + "b".repeat(4500));
    expect([rows.length, rows[0].number, lineCount]).toEqual([10_000, 9, 10_006]);
    expect(rows.slice(-3).map(({ number, text }) => `${number}:${text.length}`)).toEqual([
      "10006:2000",
      "10006:2000",
      "10006:500",
    ]);
  });

  it("counts a line of any length once", () => {
    const { rows, lineCount, matchCount } = read("b", "a\n", "b".repeat(1_500_000), "b", "\nc\n");
    expect([lineCount, matchCount, rows.at(-1)]).toMatchObject([3, 1, { number: 3, text: "c" }]);
  });

  it("shows each line around the matches once, however the log arrives", () => {
    const { rows, matchCount } = read("X", ..."1\n2\n3\nx\n5\nx\n7\n8\n9\n10\n11\nx".split(""));
    const shownRows = rows.map(({ number, isMatch }) => `${number}${isMatch ? "*" : ""}`);
    expect([matchCount, shownRows.join(" ")]).toEqual([3, "2 3 4* 5 6* 7 8 10 11 12*"]);
  });
});
