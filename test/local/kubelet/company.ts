// What the containers of one pod can count on together. The tests of each runtime include these.
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ANNOTATION } from "../../../src/model/keys.ts";
import { openKubelet } from "./fixture.ts";
import { pod, sh, stateOf } from "./harness.ts";

export const UNTIL_TERM = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.05; done";
export const DAEMON = { [ANNOTATION.daemon]: "true" };

export const named = (name: string, script: string, more = {}) => sh(script, { name, image: "busybox:1", ...more });
export const isReady = ({ status }) => status.containerStatuses?.every(({ ready }) => ready);

const node = (name: string, source: string, more = {}) => ({
  name,
  image: "node:22",
  command: ["node", "-e", source],
  ...more,
});

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Answers 503 until it has been asked twice. On the host it stays off the machine's other addresses. */
function server(name: string, port: number, runtime: string, more = {}) {
  const source = `let asked = 0; process.on("SIGTERM", () => process.exit());
    http.createServer((_, answer) => answer.writeHead(++asked > 2 ? 200 : 503).end("served"))
      .listen(${port}, "${runtime === "host" ? "127.0.0.1" : "0.0.0.0"}")`;
  return node(name, source, { ports: [{ name: "web", containerPort: port }], ...more });
}

function client(host: string, port: number) {
  const source = `(async () => { for (;;) {
    const answer = await fetch("http://${host}:${port}").catch(() => undefined);
    if (answer?.ok) return console.log(await answer.text());
  } })()`;
  return node("main", source);
}

export function keepsCompany(runtime: string) {
  test("a step reaches its sidecar on localhost, and a stop then ends the sidecar", async () => {
    const kubelet = await openKubelet(runtime);
    const port = await freePort();
    const containers = [client("127.0.0.1", port), server("web", port, runtime)];
    const started = await kubelet.start(pod({}, { spec: { containers } }));
    const half = await kubelet.seen(started, (seen) => stateOf(seen)?.terminated);
    expect(await kubelet.platform.collect(half)).toMatchObject({ outputs: { result: { content: "served\n" } } });

    await kubelet.platform.stop(await kubelet.platform.refresh(started), { message: "its work is done" });
    const { status } = await kubelet.ended(started);
    expect(status.containerStatuses.map(({ state }) => state.terminated.exitCode)).toEqual([0, 0]);
    expect(readdirSync(join(kubelet.folder, "scratch"))).toEqual(["pipes"]);
  });

  test("a daemon is ready once its probes pass, takes no step's turn, and serves at its IP", async () => {
    const kubelet = await openKubelet(runtime, { maxPods: 1 });
    const port = await freePort();
    const probes = {
      startupProbe: { tcpSocket: { port }, periodSeconds: 1, failureThreshold: 60 },
      readinessProbe: { httpGet: { port: "web", path: "/up", httpHeaders: [{ name: "X-Probe", value: "1" }] } },
    };
    const daemon = await kubelet.start(pod(server("main", port, runtime, probes), { annotations: DAEMON }));
    await kubelet.seen(daemon, (seen) => stateOf(seen)?.running && !isReady(seen));
    const { status } = await kubelet.seen(daemon, isReady);
    // One request, so it passes only if the probe has used up the refusals.
    const once = `fetch("http://${status.podIP}:${port}").then((answer) => console.log(answer.status))`;
    expect((await kubelet.run(pod(node("main", once)))).stdout).toBe("200\n");
  });

  test("hooks and probes run among the container's own files, with its environment", async () => {
    const kubelet = await openKubelet(runtime);
    const exec = (script: string) => ({ exec: { command: ["sh", "-c", script] } });
    const container = sh(`trap 'cat started stopping; exit 0' TERM; echo ready; while :; do sleep 0.05; done`, {
      workingDir: "work",
      env: [{ name: "WORD", value: "hello" }],
      lifecycle: { postStart: exec("echo $WORD >started"), preStop: exec("echo bye >stopping") },
      readinessProbe: exec("test -s started"),
    });
    const started = await kubelet.startUntilReady(pod(container));
    await kubelet.seen(started, isReady);
    await kubelet.platform.delete(started, { ifUnchanged: false });
    expect(kubelet.outputOf(await kubelet.ended(started))).toBe("ready\nhello\nbye\n");
  });

  test("a container set keeps its order, tries again in place, and strands what follows a failure", async () => {
    const kubelet = await openKubelet(runtime);
    const containers = [
      named("main", "echo main"),
      named("flaky", "test -e tried && echo second && exit; touch tried; echo first; exit 1"),
      named("broken", "exit 3"),
      named("stranded", "echo never"),
    ];
    const after = { main: ["flaky"], flaky: [], broken: [], stranded: ["flaky", "broken"] };
    const annotations = { [ANNOTATION.order]: JSON.stringify({ after, tries: 2, pauseMs: 0 }) };
    const { pod: ended } = await kubelet.run(pod({}, { spec: { containers }, annotations }));
    expect(kubelet.outputOf(ended)).toBe("first\nsecond\nmain\n");
    const ends = ended.status.containerStatuses.map(({ state }) => state.terminated);
    expect(ends.map(({ exitCode }) => exitCode)).toEqual([0, 0, 3, 64]);
    expect(ends[3].message).toBe('dependency "broken" exited with non-zero code: 3');
  });
}
