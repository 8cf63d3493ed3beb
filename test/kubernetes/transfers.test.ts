// What can be told without a kubelet. test/cluster/transfers.test.ts runs such pods.
import { describe, expect, test } from "vitest";
import { collectWithTransfers } from "../../src/backends/kubernetes/pods/collect.ts";
import { mutatePod, withExecutorSettings } from "../../src/backends/kubernetes/pods/mutate-pod.ts";
import { writeFrame } from "../../src/executor/capture/frames.ts";
import { observed, plainPod, transferringPod } from "./capture/pods.ts";

const options = { helperImage: "busybox", entrypointOf: async () => ({ entrypoint: ["true"], cmd: [] }) };
const s3 = { bucket: "b", key: "k", secretKeySecret: { name: "keys", key: "secret" } };
const artifact = (path: string) => ({ name: "a", path, s3 });

describe("a pod", () => {
  async function partsOf(request: object, main = {}) {
    const { spec } = await mutatePod(transferringPod(main, request), options);
    return [...(spec.initContainers ?? []), ...spec.containers];
  }

  test("gets only the containers that it needs", async () => {
    const plain = plainPod({});
    expect(await mutatePod(plain, options)).toBe(plain);
    const names = async (request: object) => (await partsOf(request)).map(({ name }) => name.replace("wakeless-", ""));
    expect(await names({ inputs: [artifact("/a")] })).toEqual(["fetch", "main"]);
    expect(await names({ outputs: [artifact("/a")] })).toEqual(["install", "main", "save", "collect"]);
  });

  test("shows the store's Secret only to those that move files, and them only the volumes that hold one", async () => {
    const volumeMounts = ["work", "other"].map((name) => ({ name, mountPath: `/${name}/` }));
    const parts = await partsOf({ inputs: [artifact("/work/a")], outputs: [artifact("/work")] }, { volumeMounts });
    const users = (volume: string) =>
      parts.filter((part) => part.volumeMounts?.some(({ name }) => name === volume)).map(({ name }) => name);
    expect(users("wakeless-transfers")).toEqual(["wakeless-fetch", "wakeless-save"]);
    expect([users("work"), users("other")]).toEqual([["wakeless-fetch", "main", "wakeless-save"], ["main"]]);
  });

  test("gives them only those of the step's variables that a subPathExpr needs", async () => {
    const variables = { PATH: "/app/bin", DAY: "1", NODE_OPTIONS: "--require=./tracing.js", PART: "day-$(DAY)" };
    const env = Object.entries(variables).map(([name, value]) => ({ name, value }));
    const envFrom = [{ configMapRef: { name: "settings" } }];
    const fetcherFor = async (subPathExpr: string) => {
      const volumeMounts = [{ name: "work", mountPath: "/work", subPathExpr }];
      const [fetcher] = await partsOf({ inputs: [artifact("/work/a")] }, { env, envFrom, volumeMounts });
      return [fetcher.env?.map(({ name }) => name), fetcher.envFrom];
    };
    expect(await fetcherFor("$(PART)")).toEqual([["DAY", "PART"], undefined]);
    expect(await fetcherFor("$(DAY)/$(REGION)")).toEqual([["DAY"], envFrom]);
  });

  test("stays Guaranteed", async () => {
    const resources = { limits: { cpu: "1", memory: "1Gi" } };
    const helpers = (await partsOf({ inputs: [artifact("/a")], outputs: [artifact("/a")] }, { resources })).filter(
      ({ name }) => name !== "main",
    );
    expect(helpers).toHaveLength(4);
    for (const helper of helpers)
      expect(helper.resources).toEqual({ requests: helper.resources?.limits, limits: expect.anything() });
  });

  test("is refused if an input has no place", async () => {
    const volumeMounts = [{ name: "work", mountPath: "/work", readOnly: true }];
    await expect(partsOf({ inputs: [artifact("/work/a")] }, { volumeMounts })).rejects.toThrow("read-only volume");
    await expect(partsOf({ inputs: [artifact("/a/..")] })).rejects.toThrow("cannot take the place of /");
  });
});

describe("the results of its uploads", () => {
  const pod = transferringPod({}, { outputs: [artifact("/a")], logs: [{ name: "log", container: "main", s3 }] });
  const done = { exitCode: 0, message: writeFrame("end", "") + writeFrame("message", "") };
  const report = writeFrame("transfers", '["missing","saved"]');
  const collect = (main: object, writer: object | undefined, logs: Record<string, string> = {}) => {
    const states = { main: { terminated: main }, "wakeless-save": writer ? { terminated: writer } : { running: {} } };
    return collectWithTransfers(observed(pod, "Running", states), async (container) => logs[container] ?? "");
  };

  test("come from the saver's message, or from its log if that was cut", async () => {
    const expected = { outputs: { files: [] }, transfers: { a: "missing", log: "saved" } };
    expect(await collect(done, undefined)).toBeUndefined();
    expect(await collect(done, { exitCode: 0, message: report })).toMatchObject(expected);
    const cut = { exitCode: 0, message: report.slice(5) };
    expect(await collect(done, cut, { "wakeless-save": `a: missing\n${report}` })).toMatchObject(expected);
  });

  test("are failures if the saver was killed", async () => {
    const failure = { failed: "container wakeless-save left no report: OOMKilled (exit code 137)" };
    expect((await collect(done, { exitCode: 137, reason: "OOMKilled" }))?.transfers).toEqual({
      a: failure,
      log: failure,
    });
  });

  test("are awaited for a step that was killed, but not for one that may never have run", async () => {
    const killed = { exitCode: 137, reason: "OOMKilled" };
    const lost = { outputs: { lost: "the container ended before its outputs were saved" } };
    expect(await collect(killed, undefined, { main: "allocating\n" })).toBeUndefined();
    expect(await collect(killed, undefined)).toEqual(lost);
    expect(await collect({ exitCode: 128, reason: "StartError" }, undefined)).toEqual(lost);
  });
});

test("a pod gets the operator's pull secrets only if it has a container of ours", () => {
  const imagePullSecrets = [{ name: "ours" }];
  const secretsWith = (image: string) => {
    const spec = { containers: [{ name: "main", image }], imagePullSecrets: [{ name: "own" }] };
    return withExecutorSettings({ metadata: {}, spec }, { imagePullSecrets }).spec.imagePullSecrets;
  };
  expect(["wakeless.dev/agent", "busybox"].map(secretsWith)).toEqual([
    [{ name: "own" }, { name: "ours" }],
    [{ name: "own" }],
  ]);
});
