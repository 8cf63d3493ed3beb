// What the kubelet decides about a pod's containers, whatever the runtime.
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../support/cli.ts";
import { DAEMON, freePort, isReady, named, UNTIL_TERM } from "./company.ts";
import { openKubelet } from "./fixture.ts";
import { pod, sh, stateOf } from "./harness.ts";

const failing = { exec: { command: ["sh", "-c", "echo unwell >&2; exit 1"] } };

test.for([
  [{ livenessProbe: { ...failing, failureThreshold: 1 } }, "the liveness probe failed: exit code 1: unwell"],
  [{ startupProbe: { ...failing, failureThreshold: 1 } }, "the startup probe failed: exit code 1: unwell"],
  [{ lifecycle: { postStart: failing } }, "the postStart hook failed: exit code 1: unwell"],
  [
    { livenessProbe: { tcpSocket: { port: "web" }, failureThreshold: 1 } },
    'the liveness probe failed: there is no port "web"',
  ],
])("%j ends the container, and says why", async ([fields, message]) => {
  const kubelet = await openKubelet("host");
  expect(await kubelet.run(pod(sh("exec sleep 300", fields)))).toMatchObject({ exitCode: 143, message });
});

test("a command that exits 0 when a probe ends it has failed", async () => {
  const kubelet = await openKubelet("host");
  const livenessProbe = { exec: { command: ["test", "!", "-e", "trapped"] }, failureThreshold: 1, periodSeconds: 1 };
  const command = sh("trap 'exit 0' TERM; touch trapped; sleep 300 & wait", { livenessProbe });
  expect(await kubelet.run(pod(command))).toMatchObject({ exitCode: 143 });
});

test("a readiness probe that goes on failing is explained, and ends nothing", async () => {
  const kubelet = await openKubelet("host");
  const started = await kubelet.start(pod(sh(UNTIL_TERM, { readinessProbe: { ...failing, periodSeconds: 1 } })));
  expect((await kubelet.until(() => kubelet.events[0])).message).toContain("of main fails: exit code 1: unwell");
  expect((await kubelet.platform.refresh(started)).status.containerStatuses).toMatchObject([
    { ready: false, state: { running: {} } },
  ]);
});

test("a native sidecar is restarted until it has started, and is stopped after the step", async () => {
  const kubelet = await openKubelet("host");
  const folder = temporaryFolder();
  const script = `cd ${folder}; test -e tried || { touch tried; exit 7; }
    trap 'echo stopped; exit 1' TERM; touch up; while :; do sleep 0.05; done`;
  const waitUntilUp = { command: ["sh", "-c", `until test -e ${join(folder, "up")}; do sleep 0.02; done`] };
  const helper = named("helper", script, { restartPolicy: "Always", lifecycle: { postStart: { exec: waitUntilUp } } });
  const { pod: ended } = await kubelet.run(pod(sh(`ls ${folder}/up`), { spec: { initContainers: [helper] } }));
  expect([ended.status.phase, kubelet.outputOf(ended)]).toEqual(["Succeeded", `${folder}/up\nstopped\n`]);
  expect(kubelet.changes.map(({ status }) => status.initContainerStatuses?.[0].state.waiting)).toContainEqual({
    reason: "CrashLoopBackOff",
    message: "back-off restarting container helper: exit code 7",
  });
});

test("pods that name the same port take turns", async () => {
  const kubelet = await openKubelet("host");
  const ports = [{ containerPort: await freePort() }];
  const pair = (name: string) =>
    pod({}, { name, spec: { containers: [named("main", UNTIL_TERM, { ports }), named("other", "true")] } });
  const first = await kubelet.startUntilReady(pair("first"));
  const second = await kubelet.start(pair("second"));
  const waiting = await kubelet.seen(second, (seen) => stateOf(seen)?.waiting?.message);
  expect(stateOf(waiting).waiting).toEqual({
    reason: "ContainerCreating",
    message: expect.stringContaining(`port ${ports[0].containerPort} is in use by pod first`),
  });
  await kubelet.platform.delete(first, { ifUnchanged: false });
  await kubelet.seen(second, (seen) => stateOf(seen)?.running);
});

test("another program's port does not pass for a daemon's", async () => {
  const kubelet = await openKubelet("host");
  const stranger = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void stranger.close());
  await once(stranger, "listening");
  const readinessProbe = { tcpSocket: { port: stranger.address().port } };
  const daemon = await kubelet.start(pod(sh(UNTIL_TERM, { readinessProbe }), { annotations: DAEMON }));
  expect(await kubelet.waiting(daemon, "CreateContainerError")).toContain("in use by another program");
  stranger.close();
  expect(isReady(await kubelet.seen(daemon, (seen) => stateOf(seen)?.running))).toBe(false);
});
