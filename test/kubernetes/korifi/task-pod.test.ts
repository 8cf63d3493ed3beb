import { expect, test } from "vitest";
import { parseControllerConfig } from "../../../src/backends/kubernetes/controller/config.ts";
import { installDefinition } from "../../../src/backends/kubernetes/install/definitions.ts";
import { taskDefinition } from "../../../src/backends/kubernetes/install/korifi.ts";
import { TaskPods } from "../../../src/backends/kubernetes/korifi/task-pod.ts";
import { checkWorkflow } from "../../../src/model/manifest/check.ts";
import { Findings } from "../../../src/model/manifest/findings.ts";
import { applyPodSpecPatch } from "../../../src/model/manifest/pod-patch.ts";
import { describeProblem } from "../../../src/model/manifest/problem.ts";
import { readTaskWorkload, TASK_WORKLOAD } from "../../../src/model/manifest/workloads/task-workload.ts";
import { PortError } from "../../../src/reconciler/ports.ts";
import { scriptedApi } from "../scripted-api.ts";

const PLAIN = {
  metadata: { name: "t", labels: {}, ownerReferences: [] },
  spec: { restartPolicy: "Never", containers: [{ name: "main", image: "app" }] },
};

function podsWith(user, korifi = {}) {
  const time = { now: 0 };
  const pods = new TaskPods({
    settings: parseControllerConfig({ korifi }).korifi,
    images: { userOf: () => (user instanceof Error ? Promise.reject(user) : Promise.resolve(user)) },
    clock: { now: () => time.now },
    log: { info: () => {} },
  });
  return { time, userId: async () => (await pods.from(PLAIN)).spec.containers[0].securityContext.runAsUser };
}

function read(spec) {
  const findings = new Findings();
  const workflow = readTaskWorkload(findings, { ...TASK_WORKLOAD, metadata: { name: "t" }, spec }, "error");
  return { workflow, problems: findings.problems.map(describeProblem) };
}

test.each([
  [undefined, 4000],
  ["root", 4000],
  ["0:1000", 4000],
  ["1002:1000", undefined],
  ["nonroot:nonroot", 65_532],
  ["cnb", 1002],
  [new PortError("denied", "private"), undefined],
])("an image whose user is %s gets runAsUser %s", async (user, expected) => {
  expect(await podsWith(user, { runAsUser: 4000, userIds: { cnb: 1002 } }).userId()).toBe(expected);
});

test("a user of unknown number is refused, unless the template chooses one", async () => {
  await expect(podsWith("constructor").userId()).rejects.toMatchObject({ kind: "denied" });
  const podTemplate = { spec: { containers: [{ name: "main", securityContext: { runAsUser: 7 } }] } };
  expect(await podsWith("constructor", { podTemplate }).userId()).toBe(7);
});

test("a registry that is down is waited for, but not for long", async () => {
  const { time, userId } = podsWith(new PortError("transient", "down"));
  await expect(userId()).rejects.toMatchObject({ kind: "transient" });
  time.now = 20_000;
  expect(await userId()).toBeUndefined();
});

test.each([
  [{ spec: { restartPolicy: "OnFailure" } }, "could run twice"],
  [{ spec: { containers: [{ name: "main", args: ["x"] }] } }, "to the task"],
  [{ spec: { containers: [{ name: "workload", tty: true }] } }, 'no container "workload"'],
  [{ spec: { nodeName: "n" } }, "nodeSelector"],
  [{ spec: { schedulingGates: [{ $patch: "replace" }] } }, "scheduling gate"],
  [{ spec: { nodeSelecter: {} } }, 'did you mean "nodeSelector"'],
  [{ metadata: { labels: { "wakeless.dev/run-uid": "x" } } }, "Wakeless's to set"],
  [{ metadata: { labels: { team: "a b" } } }, "is invalid"],
])("the pod template %j is refused", (podTemplate, message) => {
  expect(() => parseControllerConfig({ korifi: { podTemplate } })).toThrow(message);
});

test("braces in a command or a variable are no tags, and reach the pod as written", () => {
  const command = ["{{workflow.name}}", "{{{=nope()}}}", String.raw`\{{inputs.x}} \u007b`, "é😀\u2028\u0085\n{{"];
  const secret = { name: "B", valueFrom: { secretKeyRef: { name: "s", key: "k" } } };
  const env = [{ name: "A", value: "{{pod.name}}" }, { name: "B", value: "replaced" }, secret];
  const { workflow } = read({ image: "app", command, env });
  expect(JSON.stringify(workflow)).not.toContain("{{");
  expect(checkWorkflow(workflow).problems).toEqual([]);
  const [main] = applyPodSpecPatch(PLAIN.spec, workflow.spec.templates[0].podSpecPatch).containers;
  expect(main).toEqual({ name: "main", image: "app", command, env: [env[0], secret] });
});

test.each([
  [{ image: "" }, "spec.image: may not be empty"],
  [{ image: "{{workflow.name}}" }, "spec.image: may not contain"],
  [{ args: ["x"] }, 'spec.args: unknown field "args"'],
  [{ resources: { limits: { memory: "1GB" } } }, "spec.resources.limits.memory"],
])("a task with %j is invalid", (change, message) => {
  expect(read({ image: "app", command: ["true"], ...change }).problems).toEqual([expect.stringContaining(message)]);
});

test("Korifi's definition is left as it is", async () => {
  const { metadata, spec } = taskDefinition();
  const status = { conditions: [{ type: "Established", status: "True" }] };
  const theirs = { metadata: { name: metadata.name }, spec, status };
  const { client, clock, calls } = scriptedApi([theirs, theirs]);
  expect(await installDefinition(client, clock, taskDefinition())).toBe("foreign");
  expect(calls.map(({ method }) => method)).toEqual(["GET", "GET"]);
});
