// What a company puts between a client and a store: its own authority, and a proxy.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished, vi } from "vitest";

export async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

/** It comes from an intermediate, which is the `authority` to trust. */
export function issueCertificate(folder: string, names: string) {
  const at = (name: string) => join(folder, name);
  const issue = (name: string, ...flags: string[]) => {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(" ");
    const files = ["-subj", `/CN=${name}`, "-out", at(name), "-keyout", at(`${name}.key`)];
    execFileSync("openssl", [...request, ...files, ...flags], { stdio: "ignore" });
  };
  const by = (issuer: string) => ["-CA", at(issuer), "-CAkey", at(`${issuer}.key`)];
  issue("root");
  issue("intermediate", ...by("root"));
  issue("leaf", ...by("intermediate"), "-addext", `subjectAltName=${names}`);
  const files = { cert: at("leaf"), key: at("leaf.key") };
  const identity = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
  return { files, identity, authority: at("intermediate") };
}

export function certificateForSuite(names: string) {
  let folder: string;
  let certificate: ReturnType<typeof issueCertificate>;
  beforeAll(
    () => void (certificate = issueCertificate((folder = mkdtempSync(join(tmpdir(), "wakeless-tls-"))), names)),
  );
  afterAll(() => rmSync(folder, { recursive: true }));
  return () => certificate;
}

/** It answers plain requests itself, and leads every tunnel to `port` on loopback. */
export async function proxy(port = 0, variables = ["HTTP_PROXY", "HTTPS_PROXY"]) {
  const asked: string[] = [];
  const server = createServer(({ url }, response) => void (asked.push(url!), response.end("relayed")));
  server.on("connect", ({ url }, client) => {
    asked.push(`CONNECT ${url}`);
    const far = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const socket of [client, far]) socket.on("error", () => {});
    client.pipe(far).pipe(client);
  });
  const url = `http://127.0.0.1:${await portOf(server)}`;
  for (const name of variables) vi.stubEnv(name, url);
  vi.stubEnv("NO_PROXY", "elsewhere.test");
  return asked;
}
