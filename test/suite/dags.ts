import { expect, it } from "vitest";
import { nodeNamed, workflow } from "../support/workflows.ts";
import { edgesOf, expectEnding, outputsOf, statesOf } from "./graph.ts";
import { note, noting, runJournaled, until } from "./journal.ts";
import type { Place } from "./place.ts";
import { exporting, FAIL, SAY, saying } from "./templates.ts";

export function dagBehaviour(place: Place) {
  it("starts each task once its own dependencies have ended, without waiting for the others", async () => {
    const tasks = [
      noting("join", { dependencies: ["slow", "quick-2"] }),
      noting("quick-2", { dependencies: ["quick-1"] }),
      noting("quick-1"),
      noting("slow", { text: "waiting", after: `${until("quick-2")}; ${note("slow")}` }),
    ];
    const { run, journal } = await runJournaled(place, [{ name: "main", dag: { tasks } }]);
    expectEnding(run, "Succeeded");
    expect(journal.filter((line) => line !== "waiting")).toEqual([
      "quick-1",
      "quick-2",
      "slow",
      "join",
      "exit Succeeded",
    ]);
    expect(edgesOf(run)).toEqual({
      wf: ["wf.quick-1", "wf.slow"],
      "wf.quick-1": ["wf.quick-2"],
      "wf.quick-2": ["wf.join"],
      "wf.slow": ["wf.join"],
    });
    expect(edgesOf(run, "outboundNodes")).toEqual({ wf: ["wf.join"] });
  });

  it("follows depends, omits what it rules out, and fails by its leaves", async () => {
    const tasks = [
      noting("bad", { after: "exit 1" }),
      noting("skipped", { when: "false" }),
      noting("repair", { depends: "skipped && (bad.Failed || bad.Errored)" }),
      noting("next", { depends: "bad" }),
      noting("after-next", { depends: "next" }),
    ];
    const { run, journal } = await runJournaled(place, [{ name: "main", dag: { tasks } }]);
    expectEnding(run, "Failed");
    expect(journal).toEqual(["bad", "repair", "exit Failed"]);
    expect(statesOf(run)).toEqual({
      wf: "DAG Failed",
      "wf.bad": "Pod Failed",
      "wf.skipped": "Skipped Skipped",
      "wf.repair": "Pod Succeeded",
      "wf.next": "Skipped Omitted",
      "wf.after-next": "Skipped Omitted",
      "wf.onExit": "Pod Succeeded",
    });
    expect(nodeNamed(run, "next").message).toBe("omitted: depends condition not met");
  });

  it("runs only the target and its ancestors, and lets continueOn satisfy a dependency", async () => {
    const tasks = [
      { name: "try", template: "fail", continueOn: { failed: true } },
      saying("wanted", "{{tasks.try.status}} {{tasks.try.exitCode}}", { dependencies: ["try"] }),
      saying("beyond", "no", { dependencies: ["wanted"] }),
      saying("beside", "no"),
    ];
    const main = {
      name: "main",
      dag: { target: "wanted", tasks },
      ...exporting({ said: "{{tasks.wanted.outputs.result}}" }),
    };
    const run = await place.run(workflow([main, FAIL, SAY]));
    expectEnding(run, "Succeeded");
    expect(statesOf(run)).toEqual({ wf: "DAG Succeeded", "wf.try": "Pod Failed", "wf.wanted": "Pod Succeeded" });
    expect(outputsOf(run)).toEqual({ said: "Failed 3" });
  });
}
