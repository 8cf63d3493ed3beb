import { expect, it } from "vitest";
import { runCli, temporaryFile } from "../support/cli.ts";
import { job } from "../support/jobs.ts";
import { shell, workflow } from "../support/workflows.ts";

const WORKFLOW = workflow([shell("main", "true")], { priority: 1 }, { labels: { team: "maps", tier: "file" } });
const dryRun = (manifest: object, ...flags: string[]) =>
  runCli(["submit", temporaryFile(manifest), "--dry-run", "-o", "json", ...flags]);

it("lays Argo's flags of submit over the file", async () => {
  const flags = ["-l", "tier=flag,empty=", "--labels", "a/b=c", "--serviceaccount", "builder", "--priority", "-3"];
  const { metadata, spec } = JSON.parse((await dryRun(WORKFLOW, ...flags, "--name", "mine")).stdout);
  expect(metadata).toMatchObject({ name: "mine", labels: { team: "maps", tier: "flag", empty: "", "a/b": "c" } });
  expect(spec).toMatchObject({ serviceAccountName: "builder", priority: -3 });
});

it.concurrent.each([
  [["--labels", "bare"], "KEY=VALUE"],
  [["--priority", "1.5"], "whole number"],
])("refuses %j", async (flags, message) => {
  expect(await dryRun(WORKFLOW, ...flags)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
});

it("refuses a workflow's flag for a Job", async () => {
  const { stderr } = await runCli(["run", temporaryFile(job()), "--runtime", "host", "--priority", "0"]);
  expect(stderr).toContain("--priority applies to a Workflow");
});
