import { describe, expect, test } from "vitest";
import { wrapPod } from "../../../src/backends/kubernetes/pods/wrap.ts";
import { plainPod } from "./pods.ts";

const optionsFor = (entrypoint: string[], cmd: string[]) => ({
  helperImage: "mirror/busybox",
  entrypointOf: async () => ({ entrypoint, cmd }),
});
const noLookUp = { helperImage: "mirror/busybox", entrypointOf: () => Promise.reject(new Error("looked up")) };

async function helpersOf(...[main, spec]: [Parameters<typeof plainPod>[0], Parameters<typeof plainPod>[2]?]) {
  const pod = await wrapPod(plainPod({ command: ["true"], ...main }, {}, spec), noLookUp);
  return [pod.spec.initContainers![0]!, pod.spec.containers.at(-1)!];
}

describe("wrapPod", () => {
  test("leaves a pod alone that asks for nothing", async () => {
    const pod = plainPod({});
    expect(await wrapPod(pod, noLookUp)).toBe(pod);
  });

  test("adds to what the pod has, and does not change the original", async () => {
    const own = { initContainers: [{ name: "fetch", image: "alpine" }], volumes: [{ name: "work", emptyDir: {} }] };
    const pod = plainPod({ command: ["true"], volumeMounts: [{ name: "work", mountPath: "/work" }] }, {}, own);
    const before = structuredClone(pod);
    const { spec } = await wrapPod(pod, noLookUp);
    expect(pod).toEqual(before);
    expect(spec).toMatchObject({
      initContainers: [{ name: "wakeless-install", image: "mirror/busybox" }, { name: "fetch" }],
      containers: [
        { name: "main", image: "alpine", volumeMounts: [{ name: "work" }, { name: "wakeless-capture" }] },
        { name: "wakeless-collect", image: "mirror/busybox" },
      ],
      volumes: [{ name: "work" }, { name: "wakeless-capture" }],
    });
  });

  test.each([
    [{ command: ["run", "$(A)"], args: ["$$"] }, ["run", "$(A)", "$$"]],
    [{ command: ["run"] }, ["run"]],
    [{ args: ["$(A)"] }, ["entry", "$$(B)", "$(A)"]],
    [{}, ["entry", "$$(B)", "$$$$"]],
    [{ command: [], args: [] }, ["entry", "$$(B)", "$$$$"]],
  ])("runs %j as the kubelet would, which expands only the manifest's words", async (main, args) => {
    const { spec } = await wrapPod(plainPod(main, {}), optionsFor(["entry", "$(B)"], ["$$"]));
    expect(spec.containers[0]?.args).toEqual(args);
  });

  test("refuses a pod with nothing to run", async () => {
    await expect(wrapPod(plainPod({}, {}), optionsFor([], []))).rejects.toMatchObject({
      kind: "denied",
      message: expect.stringContaining("give the step a command"),
    });
    await expect(wrapPod(plainPod({ name: "other" }, {}), noLookUp)).rejects.toMatchObject({ kind: "denied" });
  });

  test.each([
    [undefined, undefined, 65534],
    [0, 0, 65534],
    [undefined, 1000, 1000],
    [2000, 1000, 2000],
  ])("with main as %s in a pod as %s, runs the helpers as %i", async (mainUser, podUser, runAsUser) => {
    const helpers = await helpersOf(
      { securityContext: { runAsUser: mainUser } },
      { securityContext: { runAsUser: podUser } },
    );
    expect(helpers).toMatchObject([{ securityContext: { runAsUser } }, { securityContext: { runAsUser } }]);
  });

  test("keeps a Guaranteed pod Guaranteed", async () => {
    const helpers = await helpersOf({ resources: { limits: { cpu: 1, memory: "1Gi" }, requests: { cpu: "1" } } });
    for (const { resources } of helpers) expect(resources?.requests).toEqual(resources?.limits);
  });

  test("stays inside a budget for the whole pod", async () => {
    const helpers = await helpersOf({}, { resources: { limits: { cpu: "100m", memory: "48Mi" } } });
    expect(helpers.map(({ resources }) => resources)).toEqual([undefined, undefined]);
  });
});
