// The journal is itself read by a workflow exit handler, so every test that uses it checks that handler's order and status.
import { expect, it } from "vitest";
import { nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";
import { boundariesOf, edgesOf, expectEnding, outputsOf, statesOf } from "./graph.ts";
import { note, noting, runJournaled } from "./journal.ts";
import type { Place } from "./place.ts";
import { FAIL, fromFiles } from "./templates.ts";

export function exitHandlerBehaviour(place: Place) {
  it("tells the workflow's exit handler what failed, and keeps the entrypoint's outcome", async () => {
    const report = shell("report", 'printf %s "$FAILURES" > failures', {
      container: { env: [{ name: "FAILURES", value: "{{workflow.failures}}" }] },
      ...fromFiles("failures"),
    });
    const run = await place.run(workflow([FAIL, report], { onExit: "report" }));
    expectEnding(run, "Failed");
    const { name } = run.metadata;
    expect(statesOf(run)).toEqual({ wf: "Pod Failed", "wf.onExit": "Pod Succeeded" });
    expect({ edges: edgesOf(run), boundaries: boundariesOf(run) }).toEqual({ edges: {}, boundaries: {} });
    // As in Argo, the list is encoded twice.
    expect(JSON.parse(JSON.parse(outputsOf(run, `${name}.onExit`).failures ?? ""))).toMatchObject([
      { displayName: name, templateName: "fail", phase: "Failed", podName: name, message: run.status?.message },
    ]);
  });

  it("fails a successful workflow whose exit handler fails", async () => {
    const run = await place.run(workflow([shell("main", "true"), FAIL], { onExit: "fail" }));
    expectEnding(run, "Failed");
    expect(statesOf(run)).toEqual({ wf: "Pod Succeeded", "wf.onExit": "Pod Failed" });
    expect(run.status?.message).toMatch(/^main: Error \(exit code 3\)/);
  });

  it("runs a step's exit handler before the next step, with the step's outputs, and ignores its failure", async () => {
    // It lingers, so that a next step that did not wait would be caught ahead of its last line.
    const after = `sleep 1; ${note("handler done")}; exit 1`;
    const handler = (text: string) => ({
      exit: { template: "note", arguments: parameters({ text, after }) },
    });
    const steps = [
      [
        noting("first", { after: "echo result", hooks: handler("handled {{steps.first.outputs.result}}") }),
        noting("skipped", { when: "false", hooks: handler("never") }),
      ],
      [noting("second")],
    ];
    const { run, journal } = await runJournaled(place, [{ name: "main", steps }]);
    expectEnding(run, "Succeeded");
    expect(journal).toEqual(["first", "handled result", "handler done", "second", "exit Succeeded"]);
    expect(nodeNamed(run, "first.onExit")).toMatchObject({ phase: "Failed", nodeFlag: { hooked: true } });
    expect(edgesOf(run)["wf[0].first"]).toContain("wf[0].first.onExit");
  });
}
