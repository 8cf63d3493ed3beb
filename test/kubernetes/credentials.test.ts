import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { connect, createServer as createTcpServer } from "node:net";
import { dirname, join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { KubeClient } from "../../src/kube/client.ts";
import { HttpsTransport } from "../../src/kube/https-transport.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { PODS } from "../../src/kube/resources.ts";
import { proxyFor } from "../../src/util/proxy.ts";
import { systemClock } from "../../src/util/system-clock.ts";
import { temporaryFile, temporaryFolder } from "../support/cli.ts";
import { kubeconfigFile, listen } from "./loopback.ts";
import { scriptedApi } from "./scripted-api.ts";

afterEach(() => vi.useRealTimers());

/** Resolves to a function that makes one request. */
async function caller(kubeconfig) {
  const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig }));
  onTestFinished(() => transport.close());
  return () => transport.request({ method: "GET", path: "/api", signal: new AbortController().signal });
}

function certificate(name) {
  const [cert, key] = ["crt", "key"].map((type) => join(temporaryFolder(), type));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(" ");
  const subject = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=DNS:${name}`];
  execFileSync("openssl", [...request, ...subject, "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert: readFileSync(cert, "utf8"), key: readFileSync(key, "utf8") };
}

/** Answers with the name in the client's certificate. */
async function tlsServer(identity) {
  const server = createServer({ ...identity, requestCert: true, rejectUnauthorized: false }, (request, response) =>
    response.end(request.socket.getPeerCertificate().subject?.CN),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = {
    "insecure-skip-tls-verify": false,
    "tls-server-name": "api.test",
    "certificate-authority-data": Buffer.from(identity.cert).toString("base64"),
  };
  return { url: `https://127.0.0.1:${server.address().port}`, cluster };
}

function plugin(script, ...args) {
  return {
    exec: { apiVersion: "client.authentication.k8s.io/v1", command: process.execPath, args: ["-e", script, ...args] },
  };
}

test("a token that was replaced on disk is used as soon as the old one is refused", async () => {
  const tokenFile = temporaryFile("old\n", "token");
  const seen = [];
  let accepted = "Bearer old";
  const url = await listen(({ headers }, response) => {
    seen.push(headers.authorization);
    response.writeHead(headers.authorization === accepted ? 200 : 401).end();
  });
  const call = await caller(kubeconfigFile(url, { user: { tokenFile } }));
  await call();
  accepted = "Bearer new";
  expect((await call()).status).toBe(401);
  writeFileSync(tokenFile, "new");
  expect((await call()).status).toBe(200);
  expect(seen).toEqual(["Bearer old", "Bearer old", "Bearer old", "Bearer new"]);
});

test("client certificates come from files beside the kubeconfig, are read again, or come from a plugin", async () => {
  const { url, cluster } = await tlsServer(certificate("api.test"));
  const kubeconfig = kubeconfigFile(url, { cluster, user: { "client-certificate": "cert", "client-key": "key" } });
  const issue = (name) => {
    for (const [file, text] of Object.entries(certificate(name))) writeFileSync(join(dirname(kubeconfig), file), text);
  };
  issue("first");
  const call = await caller(kubeconfig);
  expect((await call()).body).toBe("first");
  issue("second");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  expect((await call()).body).toBe("second");

  const { cert, key } = certificate("issued");
  const user = plugin(
    "console.log(process.argv[1])",
    JSON.stringify({ status: { clientCertificateData: cert, clientKeyData: key } }),
  );
  expect((await (await caller(kubeconfigFile(url, { cluster, user })))()).body).toBe("issued");
});

test("a server that the authority did not sign is refused", async () => {
  const [real, impostor] = [await tlsServer(certificate("api.test")), await tlsServer(certificate("api.test"))];
  await expect((await caller(kubeconfigFile(impostor.url, { cluster: real.cluster })))()).rejects.toThrow(
    "self-signed",
  );
});

test("a burst of requests runs a plugin once", async () => {
  const url = await listen(({ headers }, response) => response.end(headers.authorization));
  const user = plugin("console.log(JSON.stringify({ status: { token: String(process.pid) } }))");
  const call = await caller(kubeconfigFile(url, { user }));
  const answers = [...(await Promise.all([call(), call(), call()])), await call()];
  expect(new Set(answers.map(({ body }) => body)).size).toBe(1);
});

test("a login may take longer than a request, and what it prints is shown", async () => {
  const url = await listen((_, response) => response.end("{}"));
  const user = plugin(
    `console.error("enter the code"); setTimeout(() => console.log('{"status":{"token":"t"}}'), 2500)`,
  );
  const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig: kubeconfigFile(url, { user }) }));
  const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  onTestFinished(() => transport.close());
  const client = new KubeClient(transport, systemClock, { requestTimeoutMs: 2000 });
  expect(await client.get({ resource: PODS, namespace: "a", name: "b" })).toEqual({});
  expect(stderr.mock.calls.join()).toContain("enter the code");
});

test.each([
  [plugin("console.error('log in first'); process.exit(4)"), /ended with 4: log in first$/],
  [plugin("console.log('s3' + 'cret')"), /did not print an ExecCredential(?!.*s3cret)/],
  [
    { exec: { apiVersion: "v1", command: "no-such-plugin", installHint: "Install it." } },
    /no-such-plugin.*Install it\./,
  ],
])("a plugin that fails is explained: %#", async (user, message) => {
  const url = await listen((_, response) => response.end());
  await expect((await caller(kubeconfigFile(url, { user })))()).rejects.toThrow(message);
});

test("through a SOCKS proxy, which looks the server's name up, the server is still checked", async () => {
  const { url, cluster } = await tlsServer(certificate("api.test"));
  const names = [];
  const relay = async (socket) => {
    await once(socket, "data");
    socket.write(Buffer.from([5, 0]));
    const [request] = await once(socket, "data");
    names.push(request.subarray(5, -2).toString());
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    socket
      .on("error", () => {})
      .pipe(connect(new URL(url).port, "127.0.0.1").on("error", () => {}))
      .pipe(socket);
  };
  const proxy = createTcpServer((socket) => void relay(socket));
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const through = { ...cluster, "proxy-url": `socks5://127.0.0.1:${proxy.address().port}` };
  const via = async (settings) => (await caller(kubeconfigFile("https://localhost:1", { cluster: settings })))();
  expect((await via(through)).status).toBe(200);
  await expect(via({ ...through, "tls-server-name": "other.test" })).rejects.toThrow("altnames");
  expect(names).toEqual(["localhost", "localhost"]);
});

test.each([
  ["https://api.example.test", "", true],
  ["https://api.example.test", "other.test, example.test", false],
  ["https://api.example.test", "ample.test", true],
  ["https://example.test", ".example.test", true],
  ["https://api.example.test:6443", "api.example.test:443", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://[2001:db8::1]", "192.0.2.0/24,2001:db8::/32", false],
  ["https://127.0.0.1:6443", "", false],
  ["https://api.example.test", "*", false],
])("HTTPS_PROXY for %s with NO_PROXY=%s: %s", (server, exceptions, isUsed) => {
  const proxy = proxyFor(new URL(server), undefined, { HTTPS_PROXY: "proxy.test:3128", no_proxy: exceptions });
  expect(proxy?.href).toBe(isUsed ? "http://proxy.test:3128/" : undefined);
});

test("the rate limit lets a burst through, spaces out the rest, and does not use up their deadlines", async () => {
  const waits = [];
  const options = { rateLimit: { qps: 1, burst: 2 }, onDequeued: (ms) => waits.push(ms) };
  const { client, time } = scriptedApi(
    Array.from({ length: 9 }, () => ({})),
    options,
  );
  const answers = Promise.all(Array.from({ length: 9 }, () => client.get({ resource: PODS, name: "a" })));
  await time.runFor(7000);
  expect(await answers).toHaveLength(9);
  expect(waits).toEqual([0, 0, 1000, 2000, 3000, 4000, 5000, 6000, 7000]);
});
