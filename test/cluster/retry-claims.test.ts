// A step that wrote to a claim runs again once that claim is gone, whichever client takes the run up.
import { describe, expect, test } from "vitest";
import { argo } from "../support/cluster/argo.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { claim, nodeNamed, shell, workflow } from "../support/workflows.ts";

const mounted = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };

describe.concurrent("after its claim was collected", () => {
  const cluster = useCluster();

  test.each<[string, (name: string) => Promise<string>]>([
    [
      "wakeless retry",
      async (name) => {
        const { stderr } = await cluster.cli(["retry", name]);
        expect(stderr).toContain("notice: write and the steps that follow run again, because the claim work is gone");
        return name;
      },
    ],
    ["argo retry", (name) => argo(cluster, "retry", name).then(() => name)],
    ["argo resubmit --memoized", (name) => argo(cluster, "resubmit", name, "--memoized", "-o", "name")],
  ])("%s fills the new one", async (_, takeUp) => {
    const count = shell("count", "ls /work | grep -c file; exit {{workflow.parameters.code}}", mounted);
    const templates = [
      { name: "main", steps: ["write", "count"].map((name) => [{ name, template: name }]) },
      shell("write", "touch /work/file1 /work/file2", mounted),
      { ...count, outputs: { result: "" } },
    ];
    const failed = await cluster.run(
      workflow(templates, {
        arguments: { parameters: [{ name: "code", value: "1" }] },
        volumeClaimTemplates: [claim("work")],
        volumeClaimGC: { strategy: "OnWorkflowCompletion" },
      }),
    );
    const mend = JSON.stringify({ spec: { arguments: { parameters: [{ name: "code", value: "0" }] } } });
    await cluster.kubectl(["patch", "workflow", failed.metadata.name, "--type=merge", "-p", mend]);

    // `wakeless retry` waits only a few seconds for the controller, so the former end may still be in sight.
    const hasEndedAnew = ({ status }) => status?.finishedAt && status.finishedAt !== failed.status.finishedAt;
    const run = await cluster.waitForRun(await takeUp(failed.metadata.name), "end anew", hasEndedAnew);
    expect([run.status.phase, nodeNamed(run, "count").outputs?.result]).toEqual(["Succeeded", "2"]);
  });
});
