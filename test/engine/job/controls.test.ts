// What ends a Job early, holds it back, or restarts its containers. test/cluster/jobs.test.ts has Kubernetes' own answers.
import { describe, expect, it } from "vitest";
import type { PodStatus } from "../../../src/model/children/child.ts";
import { expiryOf, retentionOf } from "../../../src/model/run/retention.ts";
import { indexed, job, succeedsWith } from "../../support/jobs.ts";
import { outcomeOf } from "../builders.ts";
import type { Behaviour, Options } from "../stage.ts";
import { playJob, reasonOf, timeline } from "./play-job.ts";

const byIndex = (...behaviours: Behaviour[]) => ({
  behave: (step: string) => behaviours[Number(/index-(\d+)/.exec(step)?.[1])],
});
const LONG = { seconds: 1000 };

describe("successPolicy", () => {
  it.each([
    [{ succeededIndexes: "1" }, 20],
    [{ succeededIndexes: "0,2" }, 30],
    [{ succeededCount: 2 }, 20],
    [{ succeededIndexes: "1-3", succeededCount: 2 }, 30],
  ])("%j is met after %d seconds, and stops the other pods", (rule, seconds) => {
    const manifest = job({ ...indexed(4), ...succeedsWith({ succeededIndexes: "3" }, rule) });
    const stage = playJob(manifest, byIndex({ seconds: 10 }, { seconds: 20 }, { seconds: 30 }, LONG));
    expect(outcomeOf(stage)).toBe("Succeeded: SuccessPolicy: Matched rules at index 1");
    const { startedAt = "", finishedAt = "" } = stage.run.status ?? {};
    expect(Math.floor((Date.parse(finishedAt) - Date.parse(startedAt)) / 10_000) * 10).toBe(seconds);
    expect(stage.node(".index-3(0)")?.message).toContain("the Job has met its successPolicy");
  });

  it("gives way to a failure that is seen at the same time", () => {
    const manifest = job({ ...indexed(2), backoffLimit: 0, ...succeedsWith({ succeededIndexes: "0" }) });
    expect(reasonOf(playJob(manifest, byIndex({ seconds: 5 }, { seconds: 5, exitCode: 1 })))).toBe(
      "BackoffLimitExceeded",
    );
  });
});

describe("suspend", () => {
  const switching = (suspendAt: number, resumeAt: number): Options["edits"] => ({
    [suspendAt]: ({ spec }) => void (spec["suspend"] = true),
    [resumeAt]: ({ spec }) => delete spec["suspend"],
  });

  it("starts no pod, and no deadline, until the Job is resumed", () => {
    const stage = playJob(job({ suspend: true, activeDeadlineSeconds: 10 }), {
      edits: switching(1, 50),
      behave: () => LONG,
    });
    expect([timeline(stage), reasonOf(stage)]).toEqual([["pod(0)@50"], "DeadlineExceeded"]);
    expect(stage.run.status?.finishedAt).toMatch(/00:01:0\d/);
  });

  it.each([
    [{}, ["pod(0)@0", "pod(1)@50"]],
    [{ ...indexed(1), backoffLimitPerIndex: 0 }, ["index-0(0)@0", "index-0(1)@50"]],
  ])("stops the pods of %j, and neither counts them nor backs off", (spec, starts) => {
    const manifest = job({ backoffLimit: 0, activeDeadlineSeconds: 48, ...spec });
    const stage = playJob(manifest, {
      edits: switching(45, 50),
      behave: (step) => (step.endsWith("(0)") ? LONG : { seconds: 40 }),
    });
    expect([timeline(stage), reasonOf(stage)]).toEqual([starts, "CompletionsReached"]);
  });
});

describe("restartPolicy OnFailure", () => {
  const after = (restartCount: number, exitCode?: number): { status: PodStatus } => ({
    status: {
      phase: exitCode === undefined ? "Running" : "Succeeded",
      containerStatuses: [
        {
          name: "worker",
          restartCount,
          state: exitCode === undefined ? { running: {} } : { terminated: { exitCode } },
        },
      ],
    },
  });

  it.each([
    [0, 1, "BackoffLimitExceeded"],
    [3, 1, "CompletionsReached"],
    [4, 2, "BackoffLimitExceeded"],
  ])("with a backoffLimit of %d, two pods of %d restarts each end in %s", (backoffLimit, restarts, reason) => {
    const story = { 1: after(0), 5: after(restarts), 20: after(restarts, 0) };
    const manifest = job({ ...indexed(2), backoffLimit }, { restartPolicy: "OnFailure" });
    expect(reasonOf(playJob(manifest, { behave: () => ({ story }) }))).toBe(reason);
  });
});

it("ttlSecondsAfterFinished is when a Job expires, however it ends", () => {
  const { run } = playJob(job({ ttlSecondsAfterFinished: 600, backoffLimit: 0 }), { behave: () => ({ exitCode: 1 }) });
  expect(expiryOf(retentionOf(run.spec), run.status!)).toBe(Date.parse(run.status!.finishedAt!) + 600_000);
});
