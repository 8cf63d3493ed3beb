import { writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { HttpsTransport } from "../../src/kube/https-transport.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { temporaryFile } from "../support/cli.ts";
import { kubeconfigFile, listen } from "./loopback.ts";

afterEach(() => vi.unstubAllEnvs());

const get = (path = "/api", signal = new AbortController().signal) => ({ method: "GET", path, signal });

async function transportTo(server, settings) {
  const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig: kubeconfigFile(server, settings) }));
  onTestFinished(() => transport.close());
  return transport;
}

test("requests share one connection, keep the server's path, and carry their body and credentials", async () => {
  const sockets = new Set();
  const url = await listen(async (request, response) => {
    sockets.add(request.socket);
    const body = (await request.toArray()).join("");
    response.setHeader("Warning", ['299 - "say \\"hi\\", twice"', '299 - "second"']);
    response
      .writeHead(409, { "Retry-After": "5" })
      .end(`${request.method} ${request.url} ${request.headers.authorization} ${body}`);
  });
  const transport = await transportTo(`${url}/clusters/a/`, { user: { token: "t0k" } });
  await transport.request(get());
  expect(await transport.request({ ...get("/api/x?y=1"), method: "DELETE", body: '"é"' })).toEqual({
    status: 409,
    body: 'DELETE /clusters/a/api/x?y=1 Bearer t0k "é"',
    warnings: ['say "hi", twice', "second"],
    retryAfter: "5",
  });
  expect(sockets.size).toBe(1);
});

test("a stream gives whole lines however they are cut, and rejects if the connection breaks", async () => {
  const bytes = Buffer.from("one\ntwö\nthr");
  const lines = [];
  let next;
  const url = await listen((_, response) => {
    const steps = [() => response.write(bytes.subarray(7)), () => response.destroy()];
    next = () => steps.shift()();
    response.write(bytes.subarray(0, 7));
  });
  const reading = (await transportTo(url)).stream(get(), (line) => {
    lines.push(line);
    next();
  });
  await expect(reading).rejects.toThrow("aborted");
  expect(lines).toEqual(["one", "twö"]);
});

test("no watch waits for another to end, although each semaphore has one", async () => {
  const url = await listen((_, response) => response.write("news\n"));
  const transport = await transportTo(url);
  let heard = 0;
  for (let i = 0; i < 300; i++) transport.stream(get(), () => heard++).catch(() => {});
  await vi.waitFor(() => expect(heard).toBe(300), { timeout: 30_000 });
});

test("aborting ends a request whose answer has stalled", async () => {
  const abort = new AbortController();
  const url = await listen((_, response) => response.write("{", () => abort.abort()));
  await expect((await transportTo(url)).request(get("/api", abort.signal))).rejects.toThrow("abort");
});

test("a credential plugin is told the protocol's version, and asked again once its token has expired", async () => {
  const token = temporaryFile("first", "token");
  const plugin = `const { apiVersion } = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
    const token = require("fs").readFileSync(process.argv[1], "utf8") + " " + apiVersion;
    console.log(JSON.stringify({ status: { token, expirationTimestamp: "2000-01-01T00:00:00Z" } }));`;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: process.execPath,
    args: ["-e", plugin, token],
  };
  const url = await listen((request, response) => response.end(request.headers.authorization));
  const transport = await transportTo(url, { user: { exec } });
  expect((await transport.request(get())).body).toBe("Bearer first client.authentication.k8s.io/v1");
  writeFileSync(token, "second");
  expect((await transport.request(get())).body).toMatch(/^Bearer second/);
});

test("proxy-url is used", async () => {
  const url = await listen((_, response) => response.end("direct"));
  const proxy = await listen((request, response) => response.end(`relayed ${request.url}`));
  const transport = await transportTo(url, { cluster: { "proxy-url": proxy } });
  expect((await transport.request(get())).body).toMatch(`relayed ${url}/`);
});

test("of the files in KUBECONFIG, missing ones are skipped and the first to define a name wins", async () => {
  const files = ["/no/such/file", kubeconfigFile("https://first.test"), kubeconfigFile("https://second.test")];
  vi.stubEnv("KUBECONFIG", files.join(delimiter));
  expect((await loadClusterAccess({})).server.host).toBe("first.test");
  await expect(loadClusterAccess({ context: "prod" })).rejects.toThrow('no context "prod"');
});

test("an error in a kubeconfig does not quote the secrets around it", async () => {
  const kubeconfig = temporaryFile("users:\n- user:\n    token: s3cret\n   name: [", "config");
  const { message } = await loadClusterAccess({ kubeconfig }).catch((error) => error);
  expect(message).toContain(`cannot read the kubeconfig ${kubeconfig}`);
  expect(message).not.toContain("s3cret");
});
