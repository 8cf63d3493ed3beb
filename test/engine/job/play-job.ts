import { Findings } from "../../../src/model/manifest/findings.ts";
import { describeProblem } from "../../../src/model/manifest/problem.ts";
import { readJob } from "../../../src/model/manifest/workloads/job.ts";
import { type Options, play, type Stage } from "../stage.ts";

/** Runs a Job as `play` runs a workflow: once steadily, and once with a restart before every pass. */
export function playJob(job: object, options?: Options) {
  const findings = new Findings();
  const workflow = readJob(findings, job, "error");
  if (findings.hasErrors) throw new Error(findings.problems.map(describeProblem).join("\n"));
  return play(workflow as { spec: unknown }, options);
}

/** As in `pod(1)@11`: each attempt, and the second at which it started. */
export function timeline({ starts }: Stage) {
  return starts.map(({ step, second }) => `${step.slice(1)}@${second}`);
}

export function reasonOf({ run }: Stage) {
  return run.status?.message?.split(":", 1)[0];
}
