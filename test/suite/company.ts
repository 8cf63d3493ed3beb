// Pods with more than one container, and pods that outlast their step.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { expect, it } from "vitest";
import { temporaryFolder } from "../support/cli.ts";
import { inputs, nodeNamed, parameters, shell, SHELL_IMAGE, workflow } from "../support/workflows.ts";
import { boundariesOf, edgesOf, expectEnding, outputsOf, statesOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { exporting, FOR_EVER, helping, sideBySide } from "./templates.ts";

/** A folder that a pod's containers share. */
function sharedFolder(place: Place) {
  if (!place.isolated) return { folder: temporaryFolder(), mounts: {}, spec: {} };
  const mounts = { volumeMounts: [{ name: "shared", mountPath: "/shared" }] };
  return { folder: "/shared", mounts, spec: { volumes: [{ name: "shared", emptyDir: {} }] } };
}

export function sidecarBehaviour(place: Place) {
  it("runs init containers in turn, then main beside its sidecars, and stops even one that ignores SIGTERM", async () => {
    const { folder, mounts, spec } = sharedFolder(place);
    const noting = (name: string, after = "true") =>
      helping(name, `echo ${name} >> ${folder}/lines; ${after}`, { mirrorVolumeMounts: true });
    const work = shell("main", `until [ $(grep -c . ${folder}/lines) = 4 ]; do sleep 0.1; done`, {
      container: mounts,
      initContainers: [noting("first"), noting("second")],
      sidecars: [noting("deaf", "trap '' TERM; sleep 600"), noting("brief")],
      podSpecPatch: "terminationGracePeriodSeconds: 1",
      outputs: { parameters: [{ name: "lines", valueFrom: { path: `${folder}/lines` } }] },
    });
    const run = await place.run(workflow([work], spec));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run).lines).toMatch(/^first\nsecond\n(deaf\nbrief|brief\ndeaf)$/);
  });

  it("fails a step for its init container, its crashed sidecar or itself, and names which", async () => {
    const { folder, mounts, spec } = sharedFolder(place);
    // The pipe ends with the sidecar. The extra second is for its end to be reported before main's.
    const crashed = shell("crashed", `cat ${folder}/pipe; sleep 1`, {
      container: mounts,
      initContainers: [helping("plumber", `mkfifo ${folder}/pipe`, mounts)],
      sidecars: [helping("proxy", `exec 3> ${folder}/pipe; exit 4`, mounts)],
    });
    const unprepared = shell("unprepared", "true", { initContainers: [helping("prepare", "exit 5")] });
    const own = shell("own", "exit 6", { sidecars: [helping("proxy", FOR_EVER)] });
    const run = await place.run(workflow(sideBySide(crashed, unprepared, own), spec));
    expectEnding(run, "Failed");
    const ending = (name: string) => {
      const { phase, message, outputs } = nodeNamed(run, name);
      return [phase, message, outputs?.exitCode];
    };
    expect(["crashed", "unprepared", "own"].map(ending)).toEqual([
      ["Failed", "proxy: Error (exit code 4) [fault: User, reason: Error]", "0"],
      ["Failed", "prepare: Error (exit code 5) [fault: User, reason: Error]", undefined],
      ["Failed", "main: Error (exit code 6) [fault: User, reason: Error]", "6"],
    ]);
  });
}

/** Where steps share this machine's network, a fixed port might be taken. */
async function freePort() {
  const server = createServer().listen(0);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Node.js is the one server that every place has. */
function inNode(name: string, source: string, { container = {}, ...template }: Record<string, unknown> = {}) {
  return {
    name,
    container: { image: "node:22", command: ["node", "-e", source], ...(container as object) },
    ...template,
  };
}

export function daemonBehaviour(place: Place) {
  it("lets the next step reach a daemon by its IP once it is ready, and ends it with its template", async () => {
    const port = await freePort();
    // It answers "starting" until its probe has been turned away once.
    const source = `
      let probes = 0;
      process.on("SIGTERM", () => process.exit(143));
      require("http").createServer((request, response) => {
        if (request.url === "/ready") response.statusCode = ++probes > 1 ? 200 : 503;
        response.end(probes > 1 ? "ready" : "starting");
      }).listen(${port});`;
    const readinessProbe = { httpGet: { path: "/ready", port }, periodSeconds: 1, timeoutSeconds: 10 };
    const ask = `fetch("http://{{inputs.parameters.ip}}:${port}").then((answer) => answer.text()).then(console.log)`;
    const steps = [
      [{ name: "server", template: "server" }],
      [{ name: "client", template: "client", arguments: parameters({ ip: "{{steps.server.ip}}" }) }],
    ];
    const run = await place.run(
      workflow([
        { name: "main", steps, ...exporting({ answer: "{{steps.client.outputs.result}}" }) },
        inNode("server", source, { daemon: true, container: { readinessProbe } }),
        inNode("client", ask, inputs("ip")),
      ]),
    );
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ answer: "ready" });
    expect(nodeNamed(run, "server").phase).toBe("Succeeded");
  });

  it("fails a daemon that exits by itself, even with code 0, and starts nothing that needs it", async () => {
    const container = { readinessProbe: { exec: { command: ["false"] } } };
    const steps = [[{ name: "server", template: "server" }], [{ name: "client", template: "client" }]];
    const run = await place.run(
      workflow([
        { name: "main", steps },
        shell("server", "true", { daemon: true, container }),
        shell("client", "true"),
      ]),
    );
    expectEnding(run, "Failed");
    expect(nodeNamed(run, "server").message).toMatch(/^the daemon exited .*\[fault: User, reason: DaemonExited\]$/);
    expect(Object.keys(statesOf(run))).not.toContain("wf[1].client");
  });
}

export function containerSetBehaviour(place: Place) {
  it("runs a container set in order, tries a member again, and takes the outputs from main", async () => {
    const { folder, mounts, spec } = sharedFolder(place);
    const member = (name: string, dependencies: string[], after = "true") =>
      helping(name, `echo ${name} >> ${folder}/lines; ${after}`, { dependencies });
    const containers = [
      member("main", ["left", "right"], `cat ${folder}/lines`),
      member("left", ["flaky"]),
      member("right", ["flaky"]),
      member("flaky", [], `[ $(grep -c flaky ${folder}/lines) = 2 ]`),
    ];
    const run = await place.run(
      workflow(
        [
          {
            name: "main",
            steps: [[{ name: "set", template: "set" }]],
            ...exporting({ lines: "{{steps.set.outputs.result}}" }),
          },
          { name: "set", containerSet: { containers, retryStrategy: { retries: 2 }, ...mounts } },
        ],
        spec,
      ),
    );
    expectEnding(run, "Succeeded");
    expect(outputsOf(run).lines).toMatch(/^flaky\nflaky\n(left\nright|right\nleft)\nmain$/);
    const [main, left, right, flaky] = containers.map(({ name }) => `wf[0].set.${name}`);
    expect(edgesOf(run)).toMatchObject({ "wf[0].set": [flaky], [flaky!]: [left, right], [left!]: [main] });
    expect(edgesOf(run, "outboundNodes")).toEqual({ wf: [main], "wf[0].set": [main] });
    expect(boundariesOf(run)[main!]).toBe("wf[0].set");
    expect(statesOf(run)[flaky!]).toBe("Container Succeeded");
  });

  it("never starts what depends on a failed member, and lets the other members finish", async () => {
    const containers = [
      helping("broken", "exit 3"),
      helping("next", "exit 0", { dependencies: ["broken"] }),
      { name: "absent", image: SHELL_IMAGE, command: ["no-such-program"], dependencies: ["apart"] },
      helping("last", "exit 0", { dependencies: ["next", "apart"] }),
      helping("apart", "true"),
    ];
    const run = await place.run(workflow([{ name: "main", containerSet: { containers } }]));
    expectEnding(run, "Failed");
    expect(statesOf(run)).toEqual({
      wf: "Pod Failed",
      "wf.broken": "Container Failed",
      "wf.next": "Container Error",
      "wf.absent": "Container Failed",
      "wf.last": "Container Error",
      "wf.apart": "Container Succeeded",
    });
    expect(nodeNamed(run, "last").message).toBe("last: not started, because broken failed");
    expect(nodeNamed(run, "absent").message).toMatch(/^absent: StartError \(exit code 128\).*no-such-program/s);
  });
}
