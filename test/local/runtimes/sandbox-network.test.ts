import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { beforeEach, expect, inject, onTestFinished, test } from "vitest";
import { findMarked } from "../../../src/backends/local/runtimes/process-table.ts";
import { markVariableOf, readMarks } from "../../../src/backends/local/runtimes/tracker.ts";
import { temporaryFile, temporaryFolder } from "../../support/cli.ts";
import { skipUnlessPodNetworks } from "../../support/runtimes.ts";
import { workflow } from "../../support/workflows.ts";
import { DAEMON, isReady } from "../kubelet/company.ts";
import { driverPath, openKubelet } from "../kubelet/fixture.ts";
import { pod, sh } from "../kubelet/harness.ts";

const PORT = 8080;
const NOBODY = 65534;

beforeEach(skipUnlessPodNetworks);

const node = (source: string, more = {}) => ({ command: ["node", "-e", source], ...more });
const serving = (word: string, host: string) =>
  `net.createServer((socket) => socket.on("error", () => {}).end("${word}")).listen(${PORT}, ${host}, () => console.log("ready"))`;

/** Prints, for each address, what its server says or why there is none. */
const asking = (hosts: string[], port = PORT) => `(async () => {
  for (const host of ${JSON.stringify(hosts)})
    console.log(await new Promise((done) =>
      net.connect(${port}, host).on("data", (word) => done(String(word))).on("error", ({ code }) => done(code))));
  process.exit();
})()`;

function processesOf(folder: string) {
  const tokens = readMarks(join(folder, "traces.jsonl")).flatMap((mark) => ("token" in mark ? mark.token : []));
  return () => tokens.flatMap((token) => findMarked(markVariableOf(token)));
}

test("daemons listen on one port that no manifest names, and are reached by their IPs alone", async () => {
  const kubelet = await openKubelet("sandbox");
  const env = [{ name: "IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } }];
  const hosts = { all: '"0.0.0.0"', own: "process.env.IP", named: "os.hostname()" };
  const daemons = await Promise.all(
    Object.entries(hosts).map(([word, host]) =>
      kubelet.startUntilReady(pod(node(serving(word, host), { env }), { annotations: DAEMON })),
    ),
  );
  const { stdout } = await kubelet.run(pod(node(asking([...daemons.map(({ status }) => status.podIP), "127.0.0.1"]))));
  expect(stdout).toBe("all\nown\nnamed\nECONNREFUSED\n");
});

test("a daemon that listens on 127.0.0.1 alone is reached by its IP", async ({ skip }) => {
  const rule = "PATH=$PATH:/usr/sbin iptables -w -t nat -A PREROUTING -m socket -j ACCEPT";
  if (spawnSync("unshare", ["--map-root-user", "--net", "sh", "-c", rule]).status !== 0) skip("needs iptables");
  const kubelet = await openKubelet("sandbox");
  const { status } = await kubelet.startUntilReady(pod(node(serving("shy", '"127.0.0.1"')), { annotations: DAEMON }));
  expect((await kubelet.run(pod(node(asking([status.podIP]))))).stdout).toBe("shy\n");
});

test("another run's daemon is out of reach", async () => {
  const [one, other] = [await openKubelet("sandbox"), await openKubelet("sandbox")];
  const { status } = await one.startUntilReady(pod(node(serving("one", '"0.0.0.0"')), { annotations: DAEMON }));
  expect((await other.run(pod(node(asking([status.podIP]))))).stdout).toBe("ECONNREFUSED\n");
});

test("only a pod with hostNetwork reaches a server on this machine's loopback", async () => {
  const server = createServer((socket) => socket.on("error", () => undefined).end("machine")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { port } = server.address();
  const kubelet = await openKubelet("sandbox");
  const own = await kubelet.run(pod(node(asking(["127.0.0.1", "198.19.0.2", "198.19.0.3"], port))));
  expect(own.stdout).toMatch(/^(E[A-Z]+\n){3}$/);
  const shared = await kubelet.run(pod(node(asking(["127.0.0.1"], port)), { spec: { hostNetwork: true } }));
  expect(shared.stdout).toBe("machine\n");
});

test("a connection that an earlier pod has left lingering keeps no port from the next", async () => {
  const kubelet = await openKubelet("sandbox");
  // Unlike Node, Perl does not ask to reuse an address.
  const source = `use IO::Socket::INET;
    my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:${PORT}", Listen => 1) or die $!;
    my $client = IO::Socket::INET->new("127.0.0.1:${PORT}"); close $server->accept; close $client`;
  for (const _ of [1, 2]) {
    expect(await kubelet.run(pod({ command: ["perl", "-e", source] }))).toMatchObject({ exitCode: 0, stderr: "" });
  }
});

test("probes and hooks connect from inside the pod", async () => {
  const kubelet = await openKubelet("sandbox");
  const source = `http.createServer(({ url, headers }, answer) => { console.log(url, headers.host); answer.end(); })
    .listen(${PORT}, "127.0.0.1")`;
  const patient = { timeoutSeconds: 30, periodSeconds: 1, failureThreshold: 60 };
  const container = node(source, {
    startupProbe: { tcpSocket: { host: "localhost", port: PORT }, ...patient },
    readinessProbe: { exec: node(`fetch("http://127.0.0.1:${PORT}/exec")`), ...patient },
    lifecycle: { preStop: { httpGet: { port: PORT, path: "/stop", httpHeaders: [{ name: "Host", value: "web" }] } } },
  });
  const started = await kubelet.start(pod(container));
  await kubelet.seen(started, isReady);
  await kubelet.platform.delete(started, { ifUnchanged: false });
  expect(kubelet.outputOf(await kubelet.ended(started))).toMatch(/^\/exec .*^\/stop web$/ms);
});

test("closing the kubelet leaves no process of its networks", async () => {
  const kubelet = await openKubelet("sandbox");
  await kubelet.run(pod(sh("true")));
  const processes = processesOf(kubelet.folder);
  expect(processes()).not.toEqual([]);
  await kubelet.platform.close();
  expect(processes()).toEqual([]);
});

test("nor does a kill -9", async () => {
  const [folder, marks] = [join(temporaryFolder(), "run"), temporaryFolder()];
  const gate = sh("touch /marks/waiting; until test -e /marks/go; do sleep 0.02; done", {
    volumeMounts: [{ name: "marks", mountPath: "/marks" }],
    readinessProbe: { tcpSocket: { port: PORT } },
  });
  const manifests = [pod(gate, { spec: { volumes: [{ name: "marks", hostPath: { path: marks } }] } })];
  const driver = spawn(process.execPath, [driverPath()], { stdio: ["pipe", "ignore", "ignore"] });
  driver.stdin.end(JSON.stringify({ folder, runtime: "sandbox", manifests }));
  await expect.poll(() => readFileSync(join(marks, "waiting"), "utf8"), { timeout: 30_000 }).toBe("");
  const processes = processesOf(folder);
  driver.kill("SIGKILL");
  await once(driver, "exit");
  writeFileSync(join(marks, "go"), "");
  await expect.poll(processes, { timeout: 30_000 }).toEqual([]);
});

/** Runs a command on a made-up machine: one with no route out, a resolver on its loopback, and a server beside it. */
function onMachine(setUp: string, commandLine: string[], input = "") {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "resolv.conf"), "nameserver 127.0.0.53\n");
  const outside = `
    const resolver = dgram.createSocket("udp4", (query, { port, address }) => {
      const question = query.subarray(12, query.indexOf(0, 12) + 5);
      const isA = question.at(-3) === 1;
      const head = [query[0], query[1], 0x81, 0x80, 0, 1, 0, isA ? 1 : 0, 0, 0, 0, 0];
      const record = isA ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 203, 0, 113, 7] : [];
      resolver.send(Buffer.from([...head, ...question, ...record]), port, address);
    });
    resolver.bind(53, "127.0.0.53", () => net.createServer((socket) => socket.on("error", () => {}).end("outside")).listen(${PORT}, () => {
      const [, program, ...args] = process.argv;
      child_process.spawn(program, args, { stdio: "inherit" }).on("exit", (code) => process.exit(code));
    }));`;
  const script = `ip link set lo up; ip address add 203.0.113.7/32 dev lo; mount --bind ${folder}/resolv.conf /etc/resolv.conf
    ${setUp}
    exec "$@"`;
  const args = ["--net", "--mount", "sh", "-ec", script, "sh", process.execPath, "-e", outside, ...commandLine];
  return execFileSync("unshare", args, { input, encoding: "utf8", cwd: "/" });
}

test.for([
  ["root", 0],
  ["an ordinary user", NOBODY],
] as const)("run by %s, a pod has its own localhost and reaches the outside by name", ([, uid], { skip }) => {
  if (process.getuid?.() !== 0) skip("needs root, to make up a machine");
  const asUser = ["setpriv", `--reuid=${uid}`, `--regid=${uid}`, "--clear-groups"];
  const check = spawnSync("env", [...asUser, "unshare", "--map-root-user", process.execPath, "--version"]);
  if (check.status !== 0) skip("needs user namespaces, and a Node for all users");
  const home = temporaryFolder();
  chmodSync(home, 0o777);
  // As udev leaves it.
  const tun = "mount -t tmpfs none /dev/net; mknod -m 666 /dev/net/tun c 10 200";
  const probed = node(
    `${serving("", "undefined")}; setInterval(() => fs.existsSync("/tmp/go") && process.exit(), 20)`,
    {
      startupProbe: { tcpSocket: { port: PORT }, periodSeconds: 1, failureThreshold: 60 },
      readinessProbe: { exec: { command: ["touch", "/tmp/go"] } },
    },
  );
  const manifests = [pod(node(asking(["outside.example", "127.0.0.1"]))), pod(probed)];
  const input = JSON.stringify({ folder: join(home, "run"), runtime: "sandbox", manifests });
  const output = onMachine(tun, [...asUser, "env", `HOME=${home}`, process.execPath, driverPath()], input);
  expect(JSON.parse(output)).toMatchObject([{ stdout: "outside\nECONNREFUSED\n" }, { exitCode: 0 }]);
});

test("where pods cannot have networks, they share the machine's, and a notice says what it lacks", ({ skip }) => {
  if (process.getuid?.() !== 0) skip("needs root, to make up a machine");
  const manifest = temporaryFile(
    workflow([{ name: "main", container: { image: "node", ...node(asking(["127.0.0.1"])) } }]),
  );
  const run = [
    "env",
    `WAKELESS_HOME=${temporaryFolder()}`,
    process.execPath,
    inject("wakeless"),
    "run",
    manifest,
    "--runtime=sandbox",
  ];
  const output = onMachine("mount -t tmpfs none /dev/net; exec 2>&1", run);
  expect(output).toMatch(/^notice: steps share this machine's network.* install slirp4netns/m);
  expect(output).toMatch(/outside$/m);
});
