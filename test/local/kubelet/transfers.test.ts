// Transfers and executor tasks that fail or are stopped, whatever the runtime.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { removeOwnArtifacts } from "../../../src/backends/local/kubelet/artifact-folder.ts";
import { LogWriter } from "../../../src/backends/local/kubelet/logs.ts";
import { ANNOTATION } from "../../../src/model/keys.ts";
import { temporaryFolder } from "../../support/cli.ts";
import { supplied } from "./behaviour.ts";
import { UNTIL_TERM } from "./company.ts";
import { openKubelet } from "./fixture.ts";
import { pod, sh } from "./harness.ts";
import { openWithStore, PLAIN, raw, stored, transferring } from "./transfers.ts";

const ANYHOW = { ifUnchanged: false };

async function silentServer() {
  const server = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { http: { url: `http://127.0.0.1:${server.address().port}/file` }, asked: once(server, "request") };
}

test("an input that cannot be had keeps the step from starting", async () => {
  const { kubelet } = await openWithStore("host");
  const annotations = transferring({ inputs: [stored("data", "data")] });
  const { pod: ended } = await kubelet.run(pod(sh("echo ran"), { annotations }));
  expect([ended.status.phase, kubelet.outputOf(ended)]).toEqual(["Failed", ""]);
  expect(ended.status.initContainerStatuses[0].state.terminated.message).toMatch(/^artifact data failed to load: noth/);
});

test("the host runtime refuses an input at an absolute path", async () => {
  const { platform } = await openKubelet("host");
  const annotations = transferring({ inputs: [raw(join(temporaryFolder(), "in"), "x")] });
  await expect(platform.create(pod(sh("true"), { annotations }))).rejects.toThrow("use a relative path");
});

test.for(["inputs", "outputs"])("a pod that is deleted gives up on its %s", async (direction) => {
  const kubelet = await openKubelet("host");
  const { http, asked } = await silentServer();
  const annotations = transferring({ [direction]: [{ name: "slow", path: "f", http }] });
  const started = await kubelet.start(pod(sh("touch f"), { annotations }));
  await asked;
  await kubelet.platform.delete(started, ANYHOW);
  const ended = await kubelet.ended(started);
  if (direction === "inputs") expect(ended.status.initContainerStatuses[0].state.terminated.exitCode).toBe(143);
  else expect((await kubelet.platform.collect(ended)).transfers).toEqual({ slow: { failed: "the step was stopped" } });
  expect(readdirSync(join(kubelet.folder, "scratch")).filter((name) => name !== "pipes")).toEqual([]);
});

test("a stopped step's outputs are saved, and only those under the run's UID go with the run", async () => {
  const { kubelet, store } = await openWithStore("host");
  const outputs = [stored("run-uid/own", "f"), stored("shared", "f", PLAIN)];
  const running = await kubelet.startUntilReady(
    pod(sh(`echo half >f; ${UNTIL_TERM}`), { annotations: transferring({ outputs }) }),
  );
  await kubelet.platform.stop(running, { message: "told to" });
  await kubelet.ended(running);
  expect(readdirSync(store)).toEqual(["run-uid", "shared"]);
  await removeOwnArtifacts(kubelet.folder, store);
  expect(readdirSync(store)).toEqual(["shared"]);
});

test("a log that is to be archived is bounded, and says where it was cut", () => {
  const path = join(temporaryFolder(), "log");
  const log = new LogWriter(path, expect.unreachable, { maxBytes: 6, keeps: "start" });
  for (const chunk of ["abc", "def", "g", "h"]) log.write(Buffer.from(chunk));
  log.close();
  expect(readFileSync(path, "utf8")).toBe("abcdef\n[wakeless: the log is cut here, at 6 bytes]\n");
});

const executorTask = (options = {}) =>
  pod(
    { command: ["no-such-program"] },
    { ...options, annotations: { [ANNOTATION.executorTask]: "{}", ...options.annotations } },
  );

test("an errand needs no runtime, and has its Secrets, inputs, outputs and log", async () => {
  const execute = async (_, { secret, inputAt, log }) => {
    log("working");
    const stdout = `${secret("login", "password").length} ${secret("login", "none")}`;
    return { exitCode: 0, stdout, files: { "/out": readFileSync(inputAt("/in"), "utf8") } };
  };
  const kubelet = await openKubelet(undefined, { supplied, execute });
  const annotations = transferring({ inputs: [raw("/in", "manifest")] });
  const step = await kubelet.run(executorTask({ annotations, files: ["/out", "/other"] }));
  expect(step).toMatchObject({ exitCode: 0, stdout: "12 undefined", stderr: "working\n" });
  expect(step.outputs.files).toEqual([{ content: "manifest" }, { problem: "unreadable" }]);
  await expect(kubelet.platform.create(pod(sh("true")))).rejects.toMatchObject({ kind: "denied" });
});

test("an executor task that throws fails with that message, and one that is stopped hears of it", async () => {
  const execute = async ({ metadata }, { signal, log }) => {
    log("begun");
    if (metadata.name === "patient") await once(signal, "abort");
    throw new Error("no luck");
  };
  const kubelet = await openKubelet("host", { execute });
  expect(await kubelet.run(executorTask())).toMatchObject({ exitCode: 1, message: "no luck" });
  const patient = await kubelet.start(executorTask({ name: "patient" }));
  await kubelet.until(() => kubelet.outputOf(patient, "stderr"));
  await kubelet.platform.delete(patient, ANYHOW);
  expect((await kubelet.ended(patient)).status.containerStatuses[0].state.terminated.exitCode).toBe(143);
});
