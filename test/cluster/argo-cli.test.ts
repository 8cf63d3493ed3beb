// The real `argo` CLI reads a Workflow's status, and asks for things by editing it.
import { describe, expect, test } from "vitest";
import { api } from "../support/cluster/api.ts";
import { argo } from "../support/cluster/argo.ts";
import { inputs, nodeNamed, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";
import { sharedScene } from "./cleanup/support/scene.ts";
import { sequence } from "./cleanup/support/steps.ts";
import { reach, stepsRunBy } from "./record/support.ts";

const scene = sharedScene();

const gate = (name: string, valueFrom = {}) => ({
  name,
  suspend: {},
  outputs: { parameters: [{ name: "verdict", globalName: name, valueFrom: { supplied: {}, ...valueFrom } }] },
});
const pass = (name: string) => ({ name, suspend: { duration: "0" } });
const phasesOf = (run, ...names: string[]) => names.map((name) => nodeNamed(run, name).phase);

/** Over a megabyte of nodes, which Argo would compress too, and no pod. */
const BALLAST = {
  name: "ballast",
  steps: [
    [
      {
        name: "load",
        template: "load",
        withSequence: { count: "60" },
        arguments: parameters({ weight: "x".repeat(20_000) }),
      },
    ],
  ],
};

/** Until a run that had ended has been taken up, and has ended again. */
async function retry(name: string, ...flags: string[]) {
  await argo(scene, "retry", name, ...flags);
  await scene.waitForRun(
    name,
    "end again",
    ({ metadata }) => metadata.labels["workflows.argoproj.io/completed"] === "true",
  );
  return scene.waitForCleanup(name);
}

describe.concurrent.each(["plain", "compressed"])("on a run whose nodes are %s, argo", (form) => {
  const isCompressed = form === "compressed";

  function create([entry, ...templates], spec = {}) {
    const top = sequence("top", ...(isCompressed ? ["ballast"] : []), entry.name);
    return scene.create(workflow([top, entry, ...templates, BALLAST, { ...pass("load"), ...inputs("weight") }], spec));
  }

  function expectForm({ status }) {
    expect(status.compressedNodes !== undefined).toBe(isCompressed);
  }

  test("gets, suspends, resumes, watches and waits, and loses none of our additions", async () => {
    const name = await create([gate("approve", { default: "yes" })], { disruptionLimit: 2 });
    expectForm(await reach(scene, name, "approve"));
    expect(await argo(scene, "get", name, "--no-color", "--no-utf8")).toMatch(
      /^Status: +Running \(Suspended\)$[^]*Suspend approve +approve/m,
    );
    const followers = Promise.all([argo(scene, "watch", name), argo(scene, "wait", name)]);

    await argo(scene, "suspend", name);
    await scene.waitForRun(name, "say so", ({ status }) => status.message?.startsWith("Suspended"));
    await argo(scene, "resume", name);

    expect(await followers).toEqual([
      expect.stringMatching(/^Status: +Succeeded$/m),
      expect.stringContaining("Succeeded"),
    ]);
    const { metadata, spec, status } = await scene.waitForCleanup(name);
    expect(status).toMatchObject({ phase: "Succeeded", outputs: parameters({ approve: "yes" }) });
    expect(spec).not.toHaveProperty("disruptionLimit");
    expect(metadata.annotations["wakeless.dev/disruptionLimit"]).toBe("2");
  });

  test("sets a gate's output and resumes it, and stops another with a message", async () => {
    const gates = ["first", "second"];
    const main = { name: "main", steps: [gates.map((step) => ({ name: step, template: step }))] };
    const name = await create([main, gate("first"), { name: "second", suspend: {} }]);
    expectForm(await reach(scene, name, ...gates));

    await argo(scene, "node", "set", name, "-p", "verdict=go", "--node-field-selector", "displayName=first");
    await argo(scene, "resume", name, "--node-field-selector", "displayName=first");
    expect(phasesOf(await scene.find(name), ...gates)).toEqual(["Succeeded", "Running"]);
    await argo(scene, "stop", name, "--node-field-selector", "displayName=second", "--message", "not now");

    const run = await scene.waitForCleanup(name);
    expect(run.status).toMatchObject({ phase: "Failed", outputs: parameters({ first: "go" }) });
    expect(nodeNamed(run, "first")).toMatchObject({ phase: "Succeeded", outputs: parameters({ verdict: "go" }) });
    expect(nodeNamed(run, "second")).toMatchObject({ phase: "Failed", message: expect.stringContaining("not now") });
  });

  test.each([
    ["stop", "Stop", 1],
    ["terminate", "Terminate", 0],
  ])("ends a run with %s", async (command, strategy, handlerCount) => {
    const name = await create([gate("approve"), pass("bye")], { onExit: "bye" });
    expectForm(await reach(scene, name, "approve"));
    await argo(scene, command, name);

    const run = await scene.waitForCleanup(name);
    expect(run.status).toMatchObject({ phase: "Failed", message: `Stopped with strategy '${strategy}'` });
    const handlers = nodesOf(run).filter(({ templateName, phase }) => templateName === "bye" && phase === "Succeeded");
    expect(handlers).toHaveLength(handlerCount);
  });

  test("retries and resubmits, and only what should runs again", async () => {
    const env = [{ name: "CODE", valueFrom: { configMapKeyRef: { name: form, key: "code" } } }];
    await api.create(scene.path("configmaps"), { metadata: { name: form }, data: { code: "1" } });
    const tasks = [
      { name: "build", template: "build" },
      { name: "check", template: "check", depends: "build" },
      { name: "skip", template: "build", depends: "check", when: "1 == 2" },
    ];
    const check = shell("check", "exit $CODE", { container: { env } });
    const name = await create([{ name: "main", dag: { tasks } }, shell("build", "true"), check, shell("bye", "true")], {
      onExit: "bye",
    });
    const failed = await scene.waitForCleanup(name);
    expectForm(failed);
    expect(phasesOf(failed, "check", "skip")).toEqual(["Failed", "Omitted"]);

    await api.patch(scene.path("configmaps", form), { data: { code: "0" } });
    const resubmit = (...flags) => argo(scene, "resubmit", name, "-o", "name", ...flags);
    const copies = [await resubmit(), await resubmit("--memoized")];
    const runs = [await retry(name), ...(await Promise.all(copies.map((copy) => scene.waitForCleanup(copy))))];

    expect(runs.map(({ status }) => [status.phase, status.message])).toEqual(Array(3).fill(["Succeeded", undefined]));
    expect(nodeNamed(runs[0], "skip").phase).toBe("Skipped");
    expect(await Promise.all([name, ...copies].map((each) => stepsRunBy(scene, each)))).toEqual([
      ["build", "bye", "bye", "check", "check"],
      ["build", "bye", "check"],
      ["bye", "check"],
    ]);
  });

  test("retries with a new parameter, and then restarts a step that had succeeded", async () => {
    const steps = [shell("fetch", "true"), shell("build", "true"), shell("check", "exit {{workflow.parameters.code}}")];
    const name = await create([sequence("main", "fetch", "build", "check"), ...steps], {
      arguments: parameters({ code: "1" }),
    });
    expectForm(await scene.waitForCleanup(name));

    expect((await retry(name, "-p", "code=0")).status.phase).toBe("Succeeded");
    expect(await stepsRunBy(scene, name)).toEqual(["build", "check", "check", "fetch"]);

    const again = await retry(name, "--restart-successful", "--node-field-selector", "displayName=build");
    expect(again.status.phase).toBe("Succeeded");
    expect(await stepsRunBy(scene, name)).toEqual(["build", "build", "check", "check", "check", "fetch"]);
  });
});
