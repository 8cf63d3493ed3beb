// Transfers behind a company's proxy and authority, and with what real stores ask of a client.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { HeadBucketCommand } from "@aws-sdk/client-s3";
import { afterEach, describe, expect, test, vi } from "vitest";
import { fetchArtifact } from "../../src/locations/artifacts.ts";
import { connect as connectToS3 } from "../../src/locations/stores/s3-client.ts";
import { issueCertificate, portOf, proxy } from "./company.ts";
import { bench, secret, serve } from "./support.ts";

const KEYS = { access: "own-key", secret: "own-secret" };
const withKeys = { accessKeySecret: secret("access"), secretKeySecret: secret("secret") };
const object = { bucket: "things", key: "a" };

afterEach(() => void vi.unstubAllEnvs());

/** A server for store.test and 127.0.0.1. */
async function privateServer() {
  const { identity, authority } = issueCertificate(bench().at(""), "DNS:store.test,IP:127.0.0.1");
  return { port: await portOf(createServer(identity, (_, response) => response.end("private"))), authority };
}

describe.each([
  ["http", (origin: string) => ({ http: { url: `${origin}/things/a` } })],
  ["s3", (endpoint: string) => ({ s3: { endpoint, ...object } })],
])("an %s artifact", (_, locationAt) => {
  test("is asked of the proxy", async () => {
    const { fetch, read } = bench();
    const asked = await proxy();
    await fetch(locationAt("http://store.test"), "a");
    expect([read("a"), asked]).toEqual([{ "": "relayed" }, [expect.stringMatching("^http://store.test/things/a")]]);
  });

  test("comes through the proxy's tunnel only from a server that the system trusts", async () => {
    const { fetch, read } = bench();
    const { port, authority } = await privateServer();
    const asked = await proxy(port);
    await expect(fetch(locationAt("https://store.test"), "a")).rejects.toThrow("certificate");
    vi.stubEnv("SSL_CERT_FILE", authority);
    await fetch(locationAt("https://store.test"), "a");
    expect([read("a"), new Set(asked)]).toEqual([{ "": "private" }, new Set(["CONNECT store.test:443"])]);
  });
});

test("an http artifact names its client, and is decoded unless the manifest names an encoding", async () => {
  const { fetch, read, at } = bench();
  const url = await serve(({ headers }, response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(`for ${headers["user-agent"]}`)),
  );
  await fetch({ http: { url } }, "decoded");
  await fetch({ http: { url, headers: [{ name: "Accept-Encoding", value: "gzip" }] } }, "coded");
  expect([read("decoded"), readFileSync(at("coded"))]).toEqual([{ "": "for wakeless" }, gzipSync("for wakeless")]);
});

describe("an s3 artifact", () => {
  test("trusts the intermediate in its caSecret", async () => {
    const { port, authority } = await privateServer();
    const { fetch, read } = bench({ ca: readFileSync(authority, "utf8") });
    await fetch({ s3: { endpoint: `127.0.0.1:${port}`, ...object, caSecret: secret("ca") } }, "a");
    expect(read("a")).toEqual({ "": "private" });
  });

  test("is sent with its MD5, and signed for the region that the store names", async () => {
    const { write, save } = bench(KEYS);
    const stored: string[] = [];
    const endpoint = await serve(async (request, response) => {
      const body = await buffer(request);
      const refusal = "<Error><Code>AuthorizationHeaderMalformed</Code><Region>garage-1</Region></Error>";
      if (!request.headers.authorization?.includes("/garage-1/s3/")) return response.writeHead(400).end(refusal);
      if (request.headers["content-md5"] === createHash("md5").update(body).digest("base64")) stored.push(String(body));
      return response.end();
    });
    write({ "folder/a": "1", "folder/b": "2" });
    await save({ s3: { endpoint, ...object, ...withKeys }, archive: { none: {} } }, "folder");
    expect(stored.toSorted()).toEqual(["1", "2"]);
  });

  test("that is a folder is whole, also if one of its objects is refused at first", async () => {
    const { fetch, read } = bench(KEYS);
    const names = ["a b+ü?.txt", ...Array.from({ length: 40 }, (_, index) => `${index}`)];
    const contents = names.map((name) => `<Contents><Key>a/${name}</Key></Contents>`).join("");
    let isRefusing = true;
    const endpoint = await serve(({ url, headers }, response) => {
      const name = decodeURIComponent(new URL(url, "http://store").pathname).slice("/things/a/".length);
      if (!headers.authorization?.includes("own-key/")) return response.writeHead(403).end();
      if (url.includes("list-type")) return response.end(`<ListBucketResult>${contents}</ListBucketResult>`);
      if (name === "") return response.writeHead(404).end("<Error><Code>NoSuchKey</Code></Error>");
      if (name === "20" && isRefusing) return ((isRefusing = false), response.writeHead(503).end("busy"));
      return response.end(name);
    });
    await fetch({ s3: { endpoint, ...object, ...withKeys } }, "a");
    expect(read("a")).toMatchObject(Object.fromEntries(names.map((name) => [name, name])));
  });

  /** Its store answers with the key that signed the request, and it lends out the key `lent-key`. */
  async function lender() {
    const lent = { AccessKeyId: "lent-key", SecretAccessKey: "s", Token: "t", Expiration: "2999-01-01T00:00:00Z" };
    const origin = await serve(({ url, headers }, response) => {
      if (url?.startsWith("/things")) return response.end(/Credential=([^/]+)/.exec(headers.authorization ?? "")?.[1]);
      return response.end(url?.endsWith("/role") ? JSON.stringify(lent) : "role");
    });
    for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
    vi.stubEnv("HOME", bench().at(""));
    vi.stubEnv("AWS_EC2_METADATA_SERVICE_ENDPOINT", origin);
    return origin;
  }

  test.each([
    ["its pod's identity", {}, true, "lent-key"],
    ["nothing on a laptop", {}, false, ""],
    ["its keys, whatever its role", { ...withKeys, roleARN: "arn:aws:iam::1:role/r" }, true, "own-key"],
  ])("is signed with %s", async (_, fields, isInCluster, key) => {
    const { context, at, read } = bench(KEYS);
    const endpoint = await lender();
    vi.stubEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI", `${endpoint}/role`);
    await fetchArtifact({ s3: { endpoint, ...object, ...fields } }, at("a"), { ...context, isInCluster });
    expect(read("a")).toEqual({ "": key });
  });

  test.each([
    ["its pod's token, as on EKS", {}, "AssumeRoleWithWebIdentity"],
    ["its roleARN", { roleARN: "arn:aws:iam::1:role/other" }, "AssumeRole"],
  ])("is signed with the keys that STS gives for %s", async (_, fields, action) => {
    const { context, at, read, write } = bench();
    const endpoint = await lender();
    const sts = await serve(async (request, response) => {
      const asked = new URLSearchParams(String(await buffer(request))).get("Action");
      const keys = `<AccessKeyId>${asked}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>`;
      response.end(
        `<${asked}Response><${asked}Result><Credentials>${keys}</Credentials></${asked}Result></${asked}Response>`,
      );
    });
    write({ token: "the pod's token" });
    vi.stubEnv("AWS_ENDPOINT_URL_STS", sts).stubEnv("AWS_WEB_IDENTITY_TOKEN_FILE", at("token"));
    vi.stubEnv("AWS_ROLE_ARN", "arn:aws:iam::1:role/pod");
    await fetchArtifact({ s3: { endpoint, ...object, ...fields } }, at("a"), { ...context, isInCluster: true });
    expect(read("a")).toEqual({ "": action });
  });

  test.each([
    ["the store is exempt from it", "store.test", "http://sts.test/"],
    ["only that is exempt", "localhost", undefined],
  ])("takes the route of its own host to STS, when behind a proxy %s", async (_, exempt, relayed) => {
    const { context } = bench();
    const sts = relayed ?? (await serve((_request, response) => response.writeHead(400).end()));
    await lender();
    const asked = await proxy();
    vi.stubEnv("NO_PROXY", exempt).stubEnv("AWS_ENDPOINT_URL_STS", sts);
    vi.stubEnv("AWS_ACCESS_KEY_ID", "a").stubEnv("AWS_SECRET_ACCESS_KEY", "s");
    const location = { endpoint: "http://store.test", ...object, roleARN: "arn:aws:iam::1:role/r" };
    const { client } = await connectToS3(location, context);
    await expect(client.send(new HeadBucketCommand({ Bucket: "things" }))).rejects.toThrow(/./);
    client.destroy();
    expect(asked).toEqual(relayed ? [relayed] : []);
  });

  test.each([
    ["s3.eu-west-1.amazonaws.com", "lent-key"],
    ["store.test", ""],
  ])("at %s would go by the node's role only if that is AWS's", async (endpoint, key) => {
    await lender();
    const { client } = await connectToS3({ endpoint, ...object }, { ...bench().context, isInCluster: true });
    expect((await client.config.credentials()).accessKeyId).toBe(key);
  });
});
