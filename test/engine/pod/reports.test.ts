// What a run tells of its steps besides their outcome: progress, and the resources that they took.
import { expect, it } from "vitest";
import type { Pod } from "../../../src/model/children/child.ts";
import { addResourcesDuration } from "../../../src/engine/tasks/pod/resources.ts";
import { shell } from "../../support/workflows.ts";
import { step, steps } from "../builders.ts";
import { type Behaviour, Stage } from "../stage.ts";

function playWith(declaration: object, behaviour: Behaviour) {
  const spec = steps([[step("a", { template: "counting" }), step("b")]], {}, {}, [
    shell("counting", "true", declaration),
  ]);
  const stage = new Stage(spec, {
    behave: (name) => (name.endsWith("a") ? { seconds: 30, ...behaviour } : undefined),
  }).finish();
  return [stage.node("[0].a")?.progress, stage.run.status?.progress];
}

it.each([
  ["starts where it is declared", { exitCode: 1 }, ["5/100", "6/101"]],
  ["follows the last line", { exitCode: 1, progress: () => "1/7\n3/7\n" }, ["3/7", "4/8"]],
  [
    "outlasts a line that is none",
    { exitCode: 1, progress: (at: number) => (at < 12 ? "3/7" : "9/7") },
    ["3/7", "4/8"],
  ],
  ["is complete on success", { progress: () => "3/7" }, ["7/7", "8/8"]],
])("a step's own progress %s", (_, behaviour, expected) => {
  expect(playWith({ progress: "5/100" }, behaviour)).toEqual(expected);
});

it("is declared by Argo's annotation too, and is otherwise never asked for", () => {
  const annotations = { "workflows.argoproj.io/progress": "0/100" };
  expect(playWith({ metadata: { annotations } }, { progress: () => "3/7" })).toEqual(["7/7", "8/8"]);
  expect(playWith({}, { progress: () => "3/7" })).toEqual(["1/1", "2/2"]);
});

it("adds a pod's requests, or else its limits or Argo's defaults, for as long as each container ran", () => {
  const [startedAt, finishedAt] = ["2030-01-01T00:00:00Z", "2030-01-01T00:01:00Z"];
  const resources = { requests: { cpu: "500m" }, limits: { cpu: "2", memory: "1000Mi", "nvidia.com/gpu": "1" } };
  const pod = {
    metadata: {},
    spec: { containers: [{ name: "main", resources }, { name: "proxy" }] },
    status: {
      containerStatuses: [
        { name: "main", state: { terminated: { exitCode: 0, startedAt, finishedAt } } },
        { name: "proxy", state: { running: { startedAt } } },
      ],
    },
  };
  const status = { resourcesDuration: { cpu: 1 } };
  const record = { status, update: (fields: object) => Object.assign(status, fields) };
  const node = {};
  addResourcesDuration({ record, nodes: { update: Object.assign } } as never, node as never, pod as Pod);
  expect(node).toEqual({ resourcesDuration: { cpu: 36, memory: 660, "nvidia.com/gpu": 60 } });
  expect(status.resourcesDuration).toEqual({ cpu: 37, memory: 660, "nvidia.com/gpu": 60 });
});
