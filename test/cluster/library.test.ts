import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { startProcess } from "../../tools/testcluster/process.ts";
import { answerIn, boxesIn, exampleProject } from "../library/program.ts";
import { api } from "../support/cluster/api.ts";
import { testKubeconfig } from "../support/cluster/environment.ts";
import { useCluster } from "../support/cluster/fixture.ts";
import { parameters } from "../support/workflows.ts";

const cluster = useCluster({ startController: false });

test("the plugin example runs in a controller that is started from code, and a deleted run's task is released", async () => {
  const project = exampleProject();
  const env = { ...process.env, KUBECONFIG: testKubeconfig() };
  const controller = startProcess(process.execPath, ["serve.mjs", "mailbox", cluster.namespace], { cwd: project, env });
  onTestFinished(() => controller.signal("SIGKILL"));
  await controller.waitForOutput(/info ready/);

  const example = parse(readFileSync("examples/plugin/workflow.yaml", "utf8"));
  const name = await cluster.create(example);
  const doomed = await cluster.create({
    ...example,
    spec: { ...example.spec, arguments: parameters({ release: "2.0" }) },
  });
  await answerIn(project, "What shall release 2.0 be called?");
  await answerIn(project, "What shall release 1.4 be called?", "Heron");
  await cluster.kubectl(["delete", "workflow", doomed]);

  expect((await cluster.waitForCleanup(name)).status.phase).toBe("Succeeded");
  const [pod] = await cluster.childrenOf(name);
  expect(await cluster.logOf(pod.metadata.name)).toBe("It is called Heron\n");
  expect(await api.find(cluster.path("workflows", doomed))).toBeUndefined();
  expect(boxesIn(project)).toEqual([]);

  controller.signal("SIGTERM");
  expect(await controller.exit).toMatchObject({ exitCode: 0, stderr: "" });
});
