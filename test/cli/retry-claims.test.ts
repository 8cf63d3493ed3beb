// A local step that wrote to a claim runs again once its files are gone.
import { rmSync } from "node:fs";
import { expect, it } from "vitest";
import { runCli, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { skipUnlessSandbox } from "../support/runtimes.ts";
import { claim, parameters, shell, workflow } from "../support/workflows.ts";

const mounted = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };

it.concurrent.for([
  ["was collected", "OnWorkflowCompletion"],
  ["had its folder removed", "OnWorkflowSuccess"],
])("a retry fills a claim that %s", async ([, strategy], context) => {
  skipUnlessSandbox(context);
  const templates = [
    { name: "main", steps: ["write", "count"].map((name) => [{ name, template: name }]) },
    shell("write", "touch /work/file1 /work/file2", mounted),
    shell("count", "ls /work | grep -c file; exit {{workflow.parameters.code}}", mounted),
  ];
  const spec = {
    arguments: parameters({ code: "1" }),
    volumeClaimTemplates: [claim("work")],
    volumeClaimGC: { strategy },
  };
  const home = temporaryFolder();
  const failed = await runCli(["run", temporaryFile(workflow(templates, spec)), "--runtime", "sandbox"], { home });
  const folder = /files in (.+)/.exec(failed.stdout + failed.stderr)?.[1];
  if (folder) rmSync(folder, { recursive: true });

  const { exitCode, stdout, stderr } = await runCli(["retry", "@latest", "-p", "code=0"], { home });
  expect([exitCode, stdout], stderr).toEqual([0, expect.stringContaining("count | 2")]);
  expect(stderr).toContain("notice: write and the steps that follow run again, because the claim work is gone");
  expect(stderr).toContain("✓ write Succeeded");
});
