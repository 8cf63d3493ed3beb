// Runs as the engine really stores them, at their end or at a chosen second.
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { type Options, Stage } from "../engine/stage.ts";

export const at = (second: number) => Date.UTC(2030, 0, 1) + second * 1000;

export function ended(workflow: { spec: unknown }, options: Options = {}) {
  return new Stage(workflow, options).finish().run;
}

/** The run is terminated after the picture is taken, so it may wait for anything. */
export function during(second: number, workflow: { spec: unknown }, options: Options = {}) {
  let picture!: StoredRun;
  const take = (run) => {
    picture = structuredClone(run);
    run.spec = { ...run.spec, shutdown: "Terminate" };
  };
  ended(workflow, { ...options, edits: { ...options.edits, [second]: take } });
  return picture;
}
