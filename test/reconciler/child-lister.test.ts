import { expect, test } from "vitest";
import { ChildCache } from "../../src/engine/state/child-cache.ts";
import { ChildLister } from "../../src/reconciler/child-lister.ts";

const node = (id: string, fields: object) => [id, { id, name: id, type: "Pod", ...fields }];
const many = (count: number, phase: string) =>
  Array.from({ length: count }, (_, index) => node(`wf-${phase}${index}`, { phase }));
const verdict = { fault: "User", reason: "PendingTimeout" };
const nodes = [
  ...many(500, "Succeeded"),
  node("wf-open", { phase: "Running" }),
  node("wf-failed", { phase: "Failed", verdict }),
  node("wf-written-off", { phase: "Failed", verdict: { ...verdict, cleanupOnFailure: true } }),
];

/** The names of the pods that are asked for before the run goes on. Undefined is all of them. */
async function askedFor({ metadata = {}, status = {}, entries = nodes }) {
  let asked: string[] | undefined;
  const listInPages = (names?: Set<string>) => {
    asked = names && [...names];
    return [];
  };
  const lister = new ChildLister({ platform: { listInPages }, cache: new ChildCache() });
  const isPartial = await lister.listNeeded(
    {
      metadata: { name: "wf", ...metadata },
      status: { phase: "Running", nodes: Object.fromEntries(entries), ...status },
    },
    true,
  );
  expect(isPartial).toBe(asked !== undefined);
  return asked;
}

test("a wide run needs the pods of its open steps, and those that were written off", async () => {
  expect(await askedFor({})).toEqual(["wf-open", "wf-written-off"]);
});

test.each([
  ["is small", { entries: nodes.slice(400) }],
  ["has mostly open steps", { entries: [...nodes, ...many(500, "Running")] }],
  ["has ended", { status: { phase: "Failed" } }],
  ["is being retried", { status: { phase: "Pending" } }],
  ["is being deleted", { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } }],
  ["has broken down", { status: { breakdown: "the run is over a limit" } }],
])("a run that %s needs all of its pods", async (_, run) => {
  expect(await askedFor(run)).toBeUndefined();
});
