// What teams have come to rely on in Argo's controller, beyond the course of a run.
import { describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { outputsOf } from "../../suite/graph.ts";
import { exporting, helping } from "../../suite/templates.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { ownScene } from "../cleanup/support/scene.ts";

describe.concurrent("as in Argo", () => {
  test("a namespace's label limits its runs, counts those under way, and can be raised", async (context) => {
    const scene = await ownScene(context);
    const label = (limit: string) =>
      api.patch(`/api/v1/namespaces/${scene.namespace}`, {
        metadata: { labels: { "workflows.argoproj.io/parallelism-limit": limit } },
      });
    const start = (spec = {}) => scene.create(workflow([{ name: "main", suspend: {} }], spec));
    const isAdmitted = async (name: string) => {
      const { status } = await scene.waitForRun(
        name,
        "start or wait",
        (run) => run.status?.nodes ?? run.status?.message,
      );
      return status.phase === "Running";
    };
    expect(await isAdmitted(await start())).toBe(true);
    await label("1");
    // Nothing shows when the controller has heard of the label, but for a run that it holds back.
    const waiter = await waitFor("a run to be held back", async () => {
      const name = await start();
      if (!(await isAdmitted(name))) return name;
      await api.delete(scene.path("workflows", name));
      return undefined;
    });

    await scene.controller.restart();
    // Of runs that are created in the same second, the one whose random name sorts first would be ahead.
    expect(await isAdmitted(await start({ priority: -1 }))).toBe(false);
    await label("2");
    await scene.waitForRun(waiter, "start", (run) => run.status?.phase === "Running");
  });

  test("a run of a template is estimated to take as long as the last that succeeded", async (context) => {
    const scene = await ownScene(context);
    const { spec } = workflow([{ name: "main", suspend: { duration: "2" } }]);
    const template = { apiVersion: "argoproj.io/v1alpha1", kind: "WorkflowTemplate", metadata: { name: "nap" }, spec };
    await api.create(scene.path("workflowtemplates"), template);
    const nap = () => scene.run({ ...workflow([{ name: "main" }]), spec: { workflowTemplateRef: { name: "nap" } } });
    expect((await nap()).status.estimatedDuration).toBeUndefined();
    expect((await nap()).status.estimatedDuration).toBeGreaterThanOrEqual(2);
    await scene.controller.restart();
    expect((await nap()).status.estimatedDuration).toBeGreaterThanOrEqual(2);
  });

  test("workflow.annotations has none of the controller's notes on that very run", async (context) => {
    const scene = await ownScene(context, { config: { parallelism: 1 } });
    const main = {
      name: "main",
      steps: [[{ name: "nap", template: "nap" }]],
      ...exporting({ all: "{{workflow.annotations.json}}" }),
    };
    const run = await scene.run(
      workflow([main, { name: "nap", suspend: { duration: "0" } }], {}, { annotations: { team: "a" } }),
    );
    expect(JSON.parse(outputsOf(run).all)).toEqual({ team: "a", "workflows.argoproj.io/pod-name-format": "v2" });
  });

  test("a step has Events and a resourcesDuration, and its sidecar is stopped by its kill command", async (context) => {
    const config = { nodeEvents: { enabled: true } };
    const scene = await ownScene(context, { config, args: ["--listen", "127.0.0.1:0"] });
    const annotations = { "workflows.argoproj.io/kill-cmd-deaf": JSON.stringify(["sh", "-c", "echo %d > /tmp/told"]) };
    const deaf = "trap '' TERM; until [ -s /tmp/told ]; do sleep 0.2; done; echo told $(cat /tmp/told)";
    const gauge = { name: "used", help: "Memory", gauge: { value: "{{resourcesDuration.memory}}" } };
    const step = shell("main", "sleep 3", {
      metadata: { annotations },
      sidecars: [helping("deaf", deaf)],
      metrics: { prometheus: [gauge] },
    });
    const { metadata, status } = await scene.run(workflow([step]));

    expect(await scene.logOf(metadata.name, "deaf")).toBe("told 15\n");
    const { resourcesDuration } = status.nodes[metadata.name];
    expect(resourcesDuration).toEqual(status.resourcesDuration);
    expect(resourcesDuration.memory).toBeGreaterThanOrEqual(3);
    const [, port] = /"port":(\d+)/.exec(scene.controller.process.output()) ?? [];
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    expect(metrics).toMatch(new RegExp(`_used(\\{.*\\})? ${resourcesDuration.memory}\n`));
    const hasSucceeded = async () => JSON.stringify(await scene.eventsOf(metadata.name)).includes("NodeSucceeded");
    await waitFor("the step's Event", hasSucceeded);
  });
});
