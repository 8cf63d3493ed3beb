// A workflow as Hera exports it. Its source is beside it in fixtures/.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { expectEnding, statesOf, valuesOf } from "./graph.ts";
import type { Place } from "./place.ts";

export function heraBehaviour(place: Place) {
  it("runs a map-reduce of Python functions, with an artifact, a loop and a branch", async ({ skip }) => {
    // The sandbox runs this machine's programs.
    if (spawnSync("python", ["--version"]).status !== 0) skip("needs a `python` on PATH");
    const run = await place.run(parse(readFileSync(new URL("fixtures/hera-word-stats.yaml", import.meta.url), "utf8")));
    expectEnding(run, "Succeeded");
    expect(valuesOf(run.status?.outputs)).toEqual({ verdict: "8 is many" });
    expect(statesOf(run)).toMatchObject({
      "wf.count": "TaskGroup Succeeded",
      "wf.count(2:2)": "Retry Succeeded",
      "wf.many": "Pod Succeeded",
      "wf.few": "Skipped Skipped",
    });
  });
}
