import { text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { HTTP_REPORT_PATH } from "../../src/model/children/executor-task.ts";
import { listen } from "../kubernetes/loopback.ts";
import { perform } from "./perform.ts";

const TOKEN = { name: "X-Token", valueFrom: { secretKeyRef: { name: "api", key: "token" } } };
const WITH_TOKEN = { secrets: { "api/token": "hunter2\n" } };

const call = (http, context?) => perform({ type: "http", http }, context);
const echo = async (request, response) => {
  const { method, headers } = request;
  response.end(JSON.stringify({ method, headers, body: await text(request) }));
};

describe("an HTTP template", () => {
  it("sends its method, headers and body, and gives the answer as its result", async () => {
    const headers = [
      { name: "Accept", value: "a" },
      { name: "Accept", value: "b" },
    ];
    const outcome = await call({ url: await listen(echo), method: "PUT", headers, body: "zoë" });
    expect(outcome.exitCode).toBe(0);
    expect(JSON.parse(outcome.stdout)).toMatchObject({
      method: "PUT",
      body: "zoë",
      headers: { accept: "a, b" },
    });
  });

  it.for([
    ["as it is", "hunter2", (token) => token, '"<secret api/token>"'],
    ["encoded", "hunter2", btoa, '"<secret api/token>"'],
    ["that is short", "q7Z", (token) => token, "too short to conceal"],
    ["that is short and escaped", "a/b", encodeURIComponent, "too short to conceal"],
  ])("withholds a body that echoes a Secret %s", async ([, token, spell, shown]) => {
    const url = await listen(({ headers }, response) => response.end(`you sent "${spell(headers["x-token"])}"`));
    const { exitCode, stdout, files, log } = await call({ url, headers: [TOKEN] }, { secrets: { "api/token": token } });
    expect([exitCode, JSON.parse(files[HTTP_REPORT_PATH]).whyWithheld]).toEqual([
      0,
      "it holds the value of a header's Secret",
    ]);
    expect(stdout).toContain(shown);
    expect(stdout + log).not.toContain(spell(token));
  });

  it.for(["q7Z", `Basic ${btoa("made-up-key:x")}`])("passes on a body that does not echo %s", async (token) => {
    const url = await listen((_, response) => response.end("next"));
    expect((await call({ url, headers: [TOKEN] }, { secrets: { "api/token": token } })).stdout).toBe("next\n");
  });

  it("gives a body that is not text byte for byte", async () => {
    const bytes = Buffer.from("caf\xe9", "latin1");
    const { stdout } = await call({ url: await listen((_, response) => response.end(bytes)) });
    expect(stdout).toEqual(bytes);
  });

  it("fails over a huge body only if its condition reads that", async () => {
    const url = await listen((_, response) => response.end(Buffer.alloc(17 * 2 ** 20, "x")));
    expect((await call({ url, successCondition: "response.statusCode == 200" })).exitCode).toBe(0);
    expect((await call({ url, successCondition: "response.body endsWith 'x'" })).message).toContain("over the limit");
  });

  it("decodes bodyFrom.bytes", async () => {
    const { stdout } = await call({ url: await listen(echo), method: "POST", bodyFrom: { bytes: btoa("raw") } });
    expect(JSON.parse(stdout).body).toBe("raw");
  });

  it.each([
    [undefined, "received non-2xx response code: 404"],
    ["response.statusCode == 404 && response.body contains 'gone'", undefined],
    ["response.headers['X-Why'][0] == 'old' && request.method == 'GET'", undefined],
    ["response.statusCode == 200", "successCondition 'response.statusCode == 200' evaluated false"],
    ["response.statusCode", "successCondition 'response.statusCode' must give true or false, not 404"],
  ])("judges a 404 by the condition %s", async (successCondition, message) => {
    const url = await listen((_, response) => response.writeHead(404, { "x-why": "old" }).end("it is gone"));
    expect(await call({ url, successCondition })).toMatchObject({
      exitCode: message ? 64 : 0,
      message,
      stdout: "it is gone\n",
    });
  });

  it("follows a redirect to another server without its credentials", async () => {
    const location = await listen(echo);
    const url = await listen((_, response) => response.writeHead(307, { location }).end());
    const headers = [TOKEN, { name: "Authorization", value: "Bearer x" }, { name: "Accept", value: "a" }];
    const seen = JSON.parse((await call({ url, method: "POST", body: "kept", headers }, WITH_TOKEN)).stdout);
    expect(seen).toMatchObject({ method: "POST", body: "kept", headers: { accept: "a" } });
    expect(JSON.stringify(seen)).not.toMatch(/hunter2|Bearer/);
  });

  it("gives up on redirects that never end", async () => {
    const url = await listen((_, response) => response.writeHead(302, { location: "/" }).end());
    expect((await call({ url })).message).toBe(`GET ${url}/: stopped after 10 redirects`);
  });

  it("times out on a body that never ends, and keeps the query out of its message", async () => {
    const url = await listen((_, response) => response.write("start"));
    const { message } = await call({ url: `${url}/slow?key=private`, timeoutSeconds: 1 });
    expect(message).toBe(`GET ${url}/slow: i/o timeout after 1s`);
  });

  it("ends when it is stopped", async () => {
    const stop = new AbortController();
    const url = await listen(() => stop.abort());
    expect(await call({ url }, { signal: stop.signal })).toMatchObject({
      exitCode: 143,
      message: `GET ${url}/: stopped`,
    });
  });

  it("sends nothing without a Secret that it needs, and does without an optional one", async () => {
    let requests = 0;
    const url = await listen((_, response) => response.end(String(++requests)));
    expect((await call({ url, headers: [TOKEN] })).message).toBe(
      "header X-Token: there is no Secret api with the key token",
    );
    const optional = { ...TOKEN, valueFrom: { secretKeyRef: { name: "api", key: "token", optional: true } } };
    expect((await call({ url, headers: [optional] })).stdout).toBe("1\n");
  });

  it("refuses a header that would become two, and a URL that is not HTTP", async () => {
    const url = await listen(echo);
    expect((await call({ url, headers: [{ name: "A", value: "x\r\nB: y" }] })).message).toContain("Invalid character");
    expect((await call({ url: "file:///nowhere" })).message).toContain("file: is not http: or https:");
  });
});
