import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import { runCli, runWorkflow } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { expectEnding, outputsOf, statesOf } from "./graph.ts";

async function runExample(file: string, runtime: string, ...args: string[]) {
  const result = await runWorkflow(readFileSync(`examples/${file}`, "utf8"), runtime, { args });
  return { ...result, run: toArgoRun(result.run) };
}

describe.concurrent("the examples", () => {
  it("are all tested here, and pass lint", async () => {
    expect(readdirSync("examples", { recursive: true, encoding: "utf8" }).sort()).toEqual([
      // The server's tutorial runs it, in test/cluster.
      "hera",
      "hera/squares.py",
      "job-failure-policy.yaml",
      "korifi-task.yaml",
      "more-memory-after-oom.yaml",
      // The plugin is tested in test/library and test/cluster.
      "plugin",
      "plugin/mailbox.mjs",
      "plugin/run.mjs",
      "plugin/serve.mjs",
      "plugin/workflow.yaml",
      // It needs a server, and is tested in test/cluster.
      "postgresql-schema.yaml",
      "release-dag.yaml",
      "shared-volume.yaml",
      "spot-then-regular.yaml",
      "word-count.yaml",
    ]);
    const { exitCode, stdout, stderr } = await runCli(["lint", "examples"]);
    expect(exitCode, stdout + stderr).toBe(0);
  });

  it("word-count counts its poem and signs off, as npm start runs it", async () => {
    const { exitCode, stdout, stderr } = await runCli(["run", "examples/word-count.yaml", "--runtime", "host"]);
    expect(exitCode, stderr).toBe(0);
    expect(stdout + stderr).toMatch(/7 \+ 5 \+ 6 = 18 words.*word-count-\w+ has succeeded/s);
  });

  it("word-count treats the user's text as text", async () => {
    const { stderr } = await runExample("word-count.yaml", "host", "-p", 'text=it\'s "quoted" `here`\n\n${too}');
    expect(stderr).toContain("3 + 0 + 1 = 4 words");
  });

  it("korifi-task runs its command with its environment", async () => {
    const { run, stderr } = await runExample("korifi-task.yaml", "host");
    expectEnding(run, "Succeeded");
    expect(stderr).toContain("migrated orders");
  });

  it("release-dag publishes", async () => {
    const { run } = await runExample("release-dag.yaml", "host");
    expectEnding(run, "Succeeded");
    expect(statesOf(run)).toMatchObject({ "wf.publish": "Pod Succeeded", "wf.alert": "Skipped Omitted" });
  });

  it("release-dag alerts when a test is broken", async () => {
    const { run } = await runExample("release-dag.yaml", "host", "-p", "break=integration");
    expectEnding(run, "Failed");
    expect(statesOf(run)).toMatchObject({ "wf.publish": "Skipped Omitted", "wf.alert": "Pod Succeeded" });
  });

  it("job-failure-policy waits for one shard, gives up on another and finishes the rest", async () => {
    const { run, stderr, exitCode } = await runExample("job-failure-policy.yaml", "host");
    expect(run.status.message).toBe("FailedIndexes: Job has failed indexes (2)");
    expect(stderr).toMatch(/index-1 waits: Backoff for 10s.*imported shard 1.*Failed.*: FailedIndexes/s);
    expect(stderr).toContain("imported shard 3");
    expect(exitCode).toBe(1);
  });

  it("shared-volume merges what its steps wrote", async (context) => {
    skipUnlessSandbox(context);
    const { run, stderr } = await runExample("shared-volume.yaml", "sandbox");
    expectEnding(run, "Succeeded");
    expect(stderr).toMatch(/report from the north.*report from the south/s);
    expect(outputsOf(run)).toEqual({ lines: "2" });
  });

  it("more-memory-after-oom gives no more memory after a disruption", async () => {
    const { run, stderr } = await runExample("more-memory-after-oom.yaml", "host", "--disrupt", "crunch");
    expectEnding(run, "Succeeded");
    expect(stderr).toMatch(/crunch\(1\).*filling 90Mi of 64Mi/);
  });

  it("spot-then-regular outlasts two disruptions", async () => {
    const { run, stderr } = await runExample("spot-then-regular.yaml", "host", "--disrupt", "train:2");
    expectEnding(run, "Succeeded");
    expect(stderr).toContain("training, after 2 disruptions");
  });
});
