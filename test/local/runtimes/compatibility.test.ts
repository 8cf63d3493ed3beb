import { expect, test } from "vitest";
import { assessWorkflow } from "../../../src/backends/local/runtimes/compatibility/assessment.ts";
import { formatPath } from "../../../src/model/manifest/problem.ts";

function assess(spec, runtime, supplied: unknown[] = []) {
  const { notices, problems } = assessWorkflow({ metadata: {}, spec }, runtime, supplied);
  return { notices, problems: Object.fromEntries(problems.map(({ path, message }) => [formatPath(path), message])) };
}

test("a field with no effect is named once, wherever it is written", () => {
  const container = { image: "alpine", resources: { limits: { memory: "1Gi", "nvidia.com/gpu": 1 } } };
  const spec = {
    nodeSelector: { disk: "ssd" },
    tolerations: [],
    podSpecPatch: '{"runtimeClassName": "gvisor"}',
    templates: [
      { nodeSelector: { zone: "a" }, container },
      { steps: [[{ inline: { schedulerName: "x", container } }]] },
    ],
  };
  expect(assess(spec, "sandbox")).toEqual({
    notices: ["nodeSelector, runtimeClassName, image, resources, schedulerName have no effect in the sandbox runtime"],
    problems: {},
  });
  expect(assess(spec, "container").notices).toEqual([
    "nodeSelector, runtimeClassName, resources.limits.nvidia.com/gpu, schedulerName have no effect in the container runtime",
  ]);
});

test("a pod's priority has no effect, and a workflow's has", () => {
  const notice = "priority has no effect in the host runtime";
  expect(assess({ templates: [{ priority: 5 }] }, "host").notices).toEqual([notice]);
  expect(assess({ podSpecPatch: "priority: 5" }, "host").notices).toEqual([notice]);
  expect(assess({ priority: 5 }, "host").notices).toEqual([]);
});

test("a step with no command is left to fail when it is reached", () => {
  expect(assess({ templates: [{ container: { args: ["x"] } }] }, "host")).toEqual({ notices: [], problems: {} });
});

test("what cannot work is refused where it is written", () => {
  const spec = {
    volumes: [
      { name: "a", nfs: { server: "s", path: "/" } },
      { name: "b", projected: { sources: [{ serviceAccountToken: { path: "t" } }] } },
    ],
    templates: [{ script: { volumeMounts: [{ name: "a", mountPath: "/a" }] } }],
  };
  const volumes = ["spec.volumes[0].nfs", "spec.volumes[1].projected.sources[0].serviceAccountToken"];
  expect(Object.keys(assess(spec, "sandbox").problems)).toEqual(volumes);
  expect(assess(spec, "host").problems["spec.templates[0].script.volumeMounts[0]"]).toContain('volume "a"');
});

test("a claim must be supplied", () => {
  const spec = { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }] };
  const named = (kind: string) => [{ kind, metadata: { name: "data" } }];
  expect(assess(spec, "sandbox", named("Secret")).problems).toEqual({
    "spec.volumes[0].persistentVolumeClaim.claimName": expect.stringContaining('"data"'),
  });
  expect(assess(spec, "sandbox", named("PersistentVolumeClaim")).problems).toEqual({});
});

test("a variable is refused if the runtime cannot pass its name", () => {
  const env = ["MY VAR", "A=B", "{{ inputs.parameters.name }}", "a:b"].map((name) => ({ name }));
  const refusedIn = (runtime) => Object.keys(assess({ templates: [{ container: { env } }] }, runtime).problems);
  const pathOf = (index) => `spec.templates[0].container.env[${index}].name`;
  expect(refusedIn("sandbox")).toEqual([pathOf(1)]);
  expect(refusedIn("container")).toEqual([pathOf(0), pathOf(1)]);
});
