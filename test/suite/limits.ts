import { expect, it } from "vitest";
import { nodeNamed } from "../support/workflows.ts";
import { expectEnding } from "./graph.ts";
import { greatestOverlap, note, noting, runJournaled, until } from "./journal.ts";
import type { Place } from "./place.ts";

/** The first two wait for each other, and then linger so that a third would be caught beside them. */
const THREE_BUSY_STEPS = noting("busy", {
  text: "start {{item}}",
  after: `${until("start", 2)}; sleep 1; ${note("end {{item}}")}`,
  withItems: [1, 2, 3],
});

export function limitBehaviour(place: Place) {
  it.for([
    ["the workflow", { steps: [[THREE_BUSY_STEPS]] }, { parallelism: 2 }],
    ["a template", { dag: { tasks: [THREE_BUSY_STEPS] }, parallelism: 2 }, {}],
  ] as const)("uses, and never exceeds, the parallelism of %s", async ([, main, spec]) => {
    const { run, journal } = await runJournaled(place, [{ name: "main", ...main }], spec);
    expectEnding(run, "Succeeded");
    expect(greatestOverlap(journal), journal.join(", ")).toBe(2);
    expect(journal.filter((line) => line.startsWith("end")).sort()).toEqual(["end 1", "end 2", "end 3"]);
  });

  it("starts nothing new after a failure under failFast", async () => {
    const each = noting("each", { text: "{{item}}", after: "[ {{item}} != 2 ]", withItems: [1, 2, 3] });
    const { run, journal } = await runJournaled(place, [
      { name: "main", parallelism: 1, failFast: true, steps: [[each]] },
    ]);
    expectEnding(run, "Failed");
    expect(journal).toEqual(["1", "2", "exit Failed"]);
    expect(nodeNamed(run, run.metadata.name).message).toBe(
      "template has failed or errored children and failFast enabled",
    );
  });
}
