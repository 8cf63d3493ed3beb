// Every look-up here has a "*" mirror on a server of the test's own, so none can reach a real registry.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ImageLookup, imageSettingsSchema } from "../../../src/backends/kubernetes/images/lookup.ts";
import { loginsFor, readLogins } from "../../../src/backends/kubernetes/images/pull-secrets.ts";

/** Leaves the answer to the stored documents by returning nothing. */
type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

const tool = { entrypoint: ["/tool"], cmd: ["--help"], user: "1000" };

async function startRegistry() {
  const documents = new Map<string, string>();
  const store = (value: unknown, tag?: string) => {
    const text = JSON.stringify(value);
    const digest = `sha256:${createHash("sha256").update(text).digest("hex")}`;
    documents.set(digest, text).set(tag ?? digest, text);
    return digest;
  };
  const image = (config: unknown, tag?: string) => store({ config: { digest: store({ config }) } }, tag);
  const digest = image({ Entrypoint: tool.entrypoint, Cmd: tool.cmd, User: tool.user }, "latest");
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    if (registry.intercept(request, response)) return;
    const text = documents.get(/([^/?]*)(\?|$)/.exec(request.url!)![1]!);
    if (text) response.setHeader("docker-content-digest", `sha256:${createHash("sha256").update(text).digest("hex")}`);
    response.writeHead(text === undefined ? 404 : 200).end(text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const registry = { url, requests, documents, store, image, digest, intercept: (() => {}) as Handler };
  return registry;
}

async function setUp(settings: { mirrors?: object; [name: string]: unknown } = {}) {
  const registry = await startRegistry();
  const time = { now: 0, deadline: () => {} };
  const clock = {
    now: () => time.now,
    random: () => 0,
    after: (_: number, call: () => void) => ((time.deadline = call), () => {}),
  };
  const lookup = new ImageLookup(
    imageSettingsSchema.parse({ ...settings, mirrors: { "*": registry.url, ...settings.mirrors } }),
    clock,
  );
  return { registry, time, lookup, find: (image = "tool") => lookup.entrypointOf(image) };
}

const denied = (reason: string) => ({
  kind: "denied",
  message: expect.stringMatching(new RegExp(`${reason}.*\`command\`.*images\\.entrypoints`)),
});

describe("the configured map", () => {
  test("comes first, under any spelling of a name, and an exact version before the bare name", async () => {
    const entrypoints = { "docker.io/library/tool": { cmd: ["any"] }, "tool:1": tool };
    const { find, registry } = await setUp({ entrypoints });
    expect(await find("docker.io/tool:1")).toEqual(tool);
    expect(await find("tool:2")).toEqual({ entrypoint: [], cmd: ["any"] });
    expect(registry.requests).toEqual([]);
  });

  test("is all there is when look-ups are off", async () => {
    const { find, registry } = await setUp({ askRegistries: false });
    await expect(find()).rejects.toMatchObject(denied("turned off"));
    expect(registry.requests).toEqual([]);
  });

  test.each([
    { entrypoints: { "Not An Image": {} } },
    { mirrors: { "*": "mirror:5000" } },
    { mirrors: { "*": "https://a:b@mirror" } },
    { mirror: {} },
  ])("refuses the settings %j", (settings) => expect(imageSettingsSchema.safeParse(settings).success).toBe(false));
});

describe("a registry", () => {
  test("is asked by tag or digest, through the mirror for its host", async () => {
    const special = await startRegistry();
    const { find, registry } = await setUp({ mirrors: { "quay.example": `${special.url}/v2/quay/` } });
    expect(await find()).toEqual(tool);
    expect(registry.requests[0]?.url).toBe("/v2/library/tool/manifests/latest?ns=docker.io");
    expect(await find(`quay.example/a/b:ignored@${special.digest}`)).toEqual(tool);
    expect(special.requests[0]?.url).toBe(`/v2/quay/a/b/manifests/${special.digest}?ns=quay.example`);
  });

  test("gives a Linux build from an index, of our own architecture if it has one", async () => {
    const { find, registry } = await setUp();
    const build = (os: string, architecture: string) => ({
      digest: registry.image({ Entrypoint: [""], Cmd: [os, architecture], User: "" }),
      platform: { os, architecture },
    });
    const own = process.arch === "x64" ? "amd64" : process.arch;
    const others = [build("unknown", "unknown"), build("windows", own)];
    registry.store({ manifests: [...others, build("linux", "mips"), build("linux", own)] }, "many");
    registry.store({ manifests: [...others, build("linux", "mips")] }, "foreign");
    registry.store({ manifests: others }, "windows");
    expect(await find("tool:many")).toEqual({ entrypoint: [], cmd: ["linux", own] });
    expect((await find("tool:foreign")).cmd).toEqual(["linux", "mips"]);
    await expect(find("tool:windows")).rejects.toMatchObject(denied("no build for Linux"));
  });

  test("gets the anonymous token that it asks for, and the store that it redirects to does not", async () => {
    const [{ find, registry }, elsewhere] = await Promise.all([setUp(), startRegistry()]);
    elsewhere.documents.set("token", '{"access_token":"secret"}');
    const challenge = `Bearer realm="${elsewhere.url}/token",service="hub",scope="repository:library/tool:pull,push"`;
    registry.intercept = ({ headers, url }, response) => {
      if (headers.authorization !== "Bearer secret")
        return response.writeHead(401, { "www-authenticate": challenge }).end();
      return url!.includes("/blobs/") && response.writeHead(307, { location: elsewhere.url + url }).end();
    };
    expect(await find()).toEqual(tool);
    expect(elsewhere.requests.map(({ url, headers }) => [decodeURIComponent(url!), headers.authorization])).toEqual([
      ["/token?service=hub&scope=repository:library/tool:pull,push", undefined],
      [expect.stringContaining("/blobs/"), undefined],
    ]);
  });

  test.each<[string, (response: ServerResponse, self: string) => unknown]>([
    ["no such image", (response) => response.writeHead(404).end()],
    ["private or does not exist", (response) => response.writeHead(403).end()],
    ["wants credentials", (response) => response.writeHead(401, { "www-authenticate": 'Basic realm="x"' }).end()],
    ["not in a known format", (response) => response.end("<html>")],
    ["not in a known format", (response) => response.end('{"config":{"digest":"../../other"}}')],
    ["is over", (response) => response.end(" ".repeat(5 * 1024 * 1024))],
    ["redirects too often", (response) => response.writeHead(302, { location: "/again" }).end()],
    [
      "not HTTPS",
      (response, self) => response.writeHead(302, { location: self.replace("127.0.0.1", "localhost") }).end(),
    ],
  ])("is given up on at once: %s", async (reason, answer) => {
    const { find, registry } = await setUp();
    registry.intercept = (_, response) => answer(response, registry.url);
    await expect(find()).rejects.toMatchObject(denied(reason));
  });

  test("is not believed when content does not match its digest, nor asked about a malformed name", async () => {
    const { find, registry } = await setUp();
    registry.documents.set(registry.digest, registry.documents.get(registry.image({ Cmd: ["other"] }))!);
    await expect(find(`tool@${registry.digest}`)).rejects.toMatchObject(denied("does not match"));
    await expect(find("Not An Image")).rejects.toMatchObject(denied("not a valid image name"));
    expect(registry.requests).toHaveLength(1);
  });

  test("is asked once for many steps, and again when the answer has expired", async () => {
    const { find, registry, time } = await setUp();
    await Promise.all([find(), find("docker.io/library/tool:latest"), find()]);
    registry.image({ Cmd: ["moved"] }, "latest");
    expect(await find()).toEqual(tool);
    expect(registry.requests).toHaveLength(2);
    time.now += 60_000;
    expect((await find()).cmd).toEqual(["moved"]);
  });

  test("is asked again about an image that a thousand others have pushed out of the cache", async () => {
    const { find, registry } = await setUp();
    await find();
    registry.image({ Cmd: ["moved"] }, "latest");
    for (let tag = 0; tag < 1000; tag++) await find(`tool:${tag}`).catch(() => {});
    expect((await find()).cmd).toEqual(["moved"]);
  });

  test("that stalls in mid-answer is left at the deadline", async () => {
    const { find, registry, time } = await setUp();
    registry.intercept = (_, response) => response.write("{") || true;
    const answer = find();
    await vi.waitUntil(() => registry.requests.length > 0, { timeout: 30_000 });
    time.deadline();
    await expect(answer).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining("no answer in 15s"),
    });
  });

  test("that asks for a pause is left alone for that long", async () => {
    const { find, registry, time } = await setUp();
    registry.intercept = (_, response) => response.writeHead(429, { "retry-after": "40" }).end();
    for (time.now of [0, 39_000]) await expect(find()).rejects.toMatchObject({ kind: "transient" });
    expect(registry.requests).toHaveLength(1);
    registry.intercept = () => {};
    time.now = 40_000;
    expect(await find()).toEqual(tool);
  });

  test("is only asked whether a tag has moved, and its last answer stands while it is down", async () => {
    const { registry, time, find } = await setUp();
    await find();
    registry.requests.length = 0;
    time.now = 61_000;
    expect([await find(), registry.requests.map(({ method }) => method)]).toEqual([tool, ["HEAD"]]);
    registry.intercept = (_, response) => response.writeHead(429).end();
    for (const minute of [3, 6, 9, 600]) {
      time.now = minute * 60_000;
      expect(await find()).toEqual(tool);
    }
    registry.intercept = (_, response) => response.writeHead(404).end();
    time.now += 61_000;
    await expect(find()).rejects.toMatchObject(denied("no such image"));
  });

  test("that is down is waited for, for five minutes of each outage", async () => {
    const { find, registry, time } = await setUp();
    const outcomesAt = async (...minutes: number[]) => {
      const outcomes = [];
      for (const minute of minutes) {
        time.now = minute * 60_000;
        outcomes.push(
          await find().then(
            () => "found",
            ({ kind }) => kind,
          ),
        );
      }
      return outcomes;
    };
    registry.intercept = (_, response) => response.writeHead(503).end();
    expect(await outcomesAt(0, 2, 4, 5)).toEqual(["transient", "transient", "transient", "denied"]);
    await expect(find()).rejects.toMatchObject(denied("unavailable \\(status 503\\)"));
    registry.intercept = (request) => request.socket.destroy();
    expect(await outcomesAt(6, 60)).toEqual(["denied", "transient"]);
    registry.intercept = () => {};
    expect(await outcomesAt(61)).toEqual(["found"]);
  });
});

describe("pull secrets", () => {
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const secretOf = (auths: object) => ({
    type: "kubernetes.io/dockerconfigjson",
    data: { ".dockerconfigjson": base64(JSON.stringify({ auths })) },
  });
  const loginsAt = (address: string, password: string) =>
    readLogins(secretOf({ [address]: { username: "ci", password } }));
  const BASIC = `Basic ${base64("ci:right")}`;

  async function setUpPrivate(settings = { usePullSecrets: true }) {
    const context = await setUp(settings);
    context.registry.intercept = ({ headers }, response) =>
      headers.authorization !== BASIC && response.writeHead(401, { "www-authenticate": 'Basic realm="private"' }).end();
    return context;
  }

  test("are tried in turn, and what they reveal is not given to a pod that lacks them", async () => {
    const { lookup, registry } = await setUpPrivate();
    const [wrong, right] = [loginsAt(registry.url, "wrong"), loginsAt(registry.url, "right")];
    expect(await lookup.entrypointOf("tool", async () => [...wrong, ...right])).toEqual(tool);
    await expect(lookup.entrypointOf("tool", async () => wrong)).rejects.toMatchObject(denied("private"));
    await expect(lookup.entrypointOf("tool", async () => [])).rejects.toMatchObject(denied("wants credentials"));
  });

  test("are not read unless the operator allows it and the image is private", async () => {
    const read = vi.fn(async () => []);
    const { lookup } = await setUpPrivate({ usePullSecrets: false });
    await expect(lookup.entrypointOf("tool", read)).rejects.toMatchObject(denied("wants credentials"));
    expect(await (await setUp({ usePullSecrets: true })).lookup.entrypointOf("tool", read)).toEqual(tool);
    expect(read).not.toHaveBeenCalled();
  });

  test("for a registry are not shown to its mirror", async () => {
    const { lookup, registry } = await setUpPrivate();
    await expect(lookup.entrypointOf("tool", async () => loginsAt("docker.io", "right"))).rejects.toThrow();
    expect(registry.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test("are exchanged for a token, which alone goes to the registry", async () => {
    const [{ lookup, registry }, issuer] = await Promise.all([setUp({ usePullSecrets: true }), startRegistry()]);
    issuer.intercept = ({ headers }, response) =>
      response.end(JSON.stringify({ token: headers.authorization === BASIC ? "member" : "guest" }));
    registry.intercept = ({ headers }, response) =>
      headers.authorization !== "Bearer member" &&
      response.writeHead(401, { "www-authenticate": `Bearer realm="${issuer.url}/token"` }).end();
    expect(await lookup.userOf("tool", async () => loginsAt(registry.url, "right"))).toBe(tool.user);
    expect(registry.requests.map(({ headers }) => headers.authorization)).not.toContain(BASIC);
  });

  test.each([
    ["https://index.docker.io/v1/", "docker.io", true],
    ["https://index.docker.io/v1/", "quay.example", false],
    ["*.Registry.example", "eu.registry.example", true],
    ["*.registry.example", "eu.registry.example.test", false],
    ["registry.example", "registry.example:5000", false],
    ["registry.example:5000/team", "registry.example:5000", true],
    ["registry.example/te", "registry.example", false],
  ])("an entry for %s is for %s/team/tool: %s", (address, host, applies) => {
    expect(loginsFor(loginsAt(address, "right"), host, "team/tool")).toHaveLength(applies ? 1 : 0);
  });

  test("are read in the old format too, and a Secret of another type or with broken JSON holds none", () => {
    const old = { ".dockercfg": base64(JSON.stringify({ "a.example": { auth: base64("ci:right") } })) };
    expect(readLogins({ type: "kubernetes.io/dockercfg", data: old })).toEqual(loginsAt("a.example", "right"));
    expect(readLogins({ ...secretOf({ "a.example": { username: "ci" } }), type: "Opaque" })).toEqual([]);
    expect(readLogins({ ...secretOf({}), data: { ".dockerconfigjson": base64("{") } })).toEqual([]);
  });
});
