import { expect, it } from "vitest";
import { nodeNamed } from "../support/workflows.ts";
import { expectEnding } from "./graph.ts";
import { note, noting, runJournaled } from "./journal.ts";
import type { Place } from "./place.ts";

export function controlBehaviour(place: Place) {
  it("does memoized work once under a mutex, then waits out a suspension and its hook", async () => {
    const once = {
      name: "once",
      synchronization: { mutexes: [{ name: "{{workflow.uid}}" }] },
      memoize: { key: "{{workflow.uid}}", cache: { configMap: { name: "cache" } } },
      steps: [[noting("work", { after: note("worked") })]],
    };
    const { name: _, ...hook } = noting("hook", { expression: "steps.pause.status == 'Succeeded'" });
    const steps = [
      [{ name: "each", template: "once", withItems: [1, 2] }],
      [{ name: "pause", template: "pause", hooks: { resumed: hook } }],
    ];
    const pause = { name: "pause", suspend: { duration: "1s" } };
    const { run, journal } = await runJournaled(place, [{ name: "main", steps }, once, pause]);
    expectEnding(run, "Succeeded");
    expect(journal).toEqual(["work", "worked", "hook", "exit Succeeded"]);
    const hits = ["each(0:1)", "each(1:2)"].filter((item) => nodeNamed(run, item).memoizationStatus?.hit);
    expect([hits.length, run.status?.synchronization]).toEqual([1, undefined]);
  });
}
