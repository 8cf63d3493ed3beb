import { expect, test } from "vitest";
import { ChildCache } from "../../src/engine/state/child-cache.ts";
import { keyOf, type Pod } from "../../src/model/children/child.ts";
import { dag, outcomeOf, step, steps } from "./builders.ts";
import { type Options, Stage } from "./stage.ts";

const WIDTH = 1200;
const loop = step("each", { withSequence: { count: WIDTH } });
const tasks = Array.from({ length: WIDTH }, (_, index) => step(`t${index}`));

/** Runs it, and notes how many nodes it had, and what progress, when its first pod was created. */
function watchFirstCreate(manifest: { spec: unknown }) {
  let first: { nodes: number; progress: string | undefined } | undefined;
  const refuse: Options["refuse"] = ({ type }) => {
    const { nodes = {}, progress } = stage.run.status ?? {};
    if (type === "create") first ??= { nodes: Object.keys(nodes).length, progress };
    return undefined;
  };
  const stage = new Stage(manifest, { refuse });
  return { stage: stage.finish(), first };
}

test("a wide loop admits its items as their pods are created, in order, and counts them all from the start", () => {
  const { stage, first } = watchFirstCreate(steps([[loop]]));
  expect(first).toEqual({ nodes: 502, progress: `0/${WIDTH}` });
  expect(stage.steps).toEqual(tasks.map((_, index) => `[0].each(${index}:${index})`));
  // None had to wait for another to end.
  expect([outcomeOf(stage), stage.starts.at(-1)?.second]).toEqual(["Succeeded", 0]);
});

test("so does a wide DAG", () => {
  const { stage, first } = watchFirstCreate(dag(tasks));
  expect([first?.nodes, outcomeOf(stage), stage.starts.length]).toEqual([501, "Succeeded", WIDTH]);
});

test("pods that a quota refuses do not hold up the steps behind them", () => {
  const stage = new Stage(dag(tasks), {
    refuse: (action, second) => {
      const isLast = action.type === "create" && JSON.stringify(action.manifest).includes(`wf.t${WIDTH - 1}"`);
      return action.type === "create" && !isLast && second < 1 ? { kind: "quota", message: "exceeded" } : undefined;
    },
  }).finish();
  expect(stage.starts[0]).toMatchObject({ step: `.t${WIDTH - 1}`, second: 0 });
  expect(outcomeOf(stage)).toBe("Succeeded");
});

test("finished pods share what they have in common, and each reads as it was", () => {
  const pods = [{ a: "1" }, { a: "1" }, { a: "1", b: "2" }, { a: "1" }, { b: "1" }].map((labels, index): Pod => ({
    kind: "Pod",
    metadata: {
      name: `p${index}`,
      namespace: "ns",
      uid: `u${index}`,
      resourceVersion: "1",
      creationTimestamp: "",
      labels,
    },
    spec: { containers: index === 3 ? [{}] : [{}, {}] },
    status: { phase: "Succeeded" },
  }));
  const cache = new ChildCache();
  for (const pod of structuredClone(pods)) cache.put(pod);
  const [first, second] = pods.map((pod) => cache.get(keyOf(pod)));
  expect([...cache.present()]).toEqual(pods);
  expect(second?.metadata.labels).toBe(first?.metadata.labels);
});
