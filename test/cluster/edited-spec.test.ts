// What becomes of a run whose spec other clients rewrite.
import { expect, test } from "vitest";
import { argo } from "../support/cluster/argo.ts";
import { conditionOf, inputs, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";
import { sharedScene } from "./cleanup/support/scene.ts";
import { sequence } from "./cleanup/support/steps.ts";

const scene = sharedScene();
const gate = { name: "gate", suspend: {} };
const succeeded = (run) => nodesOf(run).filter(({ type, phase }) => type === "Pod" && phase === "Succeeded");

async function atGate(manifest) {
  const name = await scene.create(manifest);
  await scene.waitForRun(name, "wait at its gate", (run) => nodesOf(run).some(({ type }) => type === "Suspend"));
  return name;
}

test.concurrent("a replace with another manifest moves no step, and the run says that the edit waits", async () => {
  const templates = [shell("a", "true"), shell("b", "true"), gate];
  const name = await atGate(workflow([sequence("main", "a", "gate", "b"), ...templates]));
  const changed = workflow([sequence("main", "b", "a"), ...templates], {}, { name });
  await scene.kubectl(["replace", "-f", "-"], JSON.stringify(changed));
  await scene.waitForRun(name, "notice the edit", (run) => conditionOf(run, "SpecEdited") !== undefined);
  await argo(scene, "resume", name);

  const run = await scene.waitForCleanup(name);
  expect(
    succeeded(run)
      .map((node) => node.name.slice(name.length))
      .sort(),
  ).toEqual(["[0].a", "[2].b"]);
  expect([run.status.phase, (await scene.history.startedPodsOf(name)).length]).toEqual(["Succeeded", 2]);
});

test.concurrent(
  "argo's rewriting is no edit, and its retry with another list keeps the items that are the same",
  async () => {
    const container = { resources: { requests: { cpu: "0.01", memory: "1024Ki" } } };
    const part = shell("part", "test {{inputs.parameters.i}} != 13", { ...inputs("i"), container, disruptionLimit: 1 });
    const each = { name: "each", template: "part", withParam: "{{workflow.parameters.list}}" };
    const steps = [[{ name: "gate", template: "gate" }], [{ ...each, arguments: parameters({ i: "{{item}}" }) }]];
    const spec = { arguments: parameters({ list: "[1,2,13]", number: 1 }), disruptionLimit: 2 };
    const name = await atGate(workflow([{ name: "main", steps }, part, gate], spec));
    await argo(scene, "resume", name);
    expect(conditionOf(await scene.waitForCleanup(name), "SpecEdited")).toBeUndefined();

    await argo(scene, "retry", name, "-p", "list=[1,5,3]");
    const run = await scene.waitForRun(name, "succeed", ({ status }) => status?.phase === "Succeeded");
    expect(
      succeeded(run)
        .map(({ displayName }) => String(displayName))
        .sort(),
    ).toEqual(["each(0:1)", "each(1:5)", "each(2:3)"]);
    expect(await scene.history.startedPodsOf(name)).toHaveLength(5);
    expect(conditionOf(run, "StepsRepeated")?.message).toMatch(/^each\(1:2\) .* the list of their loop has changed$/);
  },
);
