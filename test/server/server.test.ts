import { request } from "node:http";
import { beforeAll, describe, expect, it } from "vitest";
import { runCli } from "../support/cli.ts";
import { startUi, type Ui } from "../support/dashboard.ts";
import { shell, workflow } from "../support/workflows.ts";

const RUN = "/runs/default/done";
let ui: Ui;
let uid: string;

beforeAll(async () => {
  ui = await startUi();
  await ui.run(workflow([shell("main", "echo hello")], {}, { name: "done" })).exit;
  uid = (await ui.first(RUN)).header.uid;
}, 60_000);

/** `fetch` would neither send another Host nor leave a path as it is. */
function statusOf(path: string, headers: Record<string, string>, method = "GET") {
  return new Promise((resolve, reject) => {
    const body = method === "POST" ? JSON.stringify({ action: "delete", uid }) : undefined;
    request(ui.origin, { path, headers, method }, (response) => resolve(response.destroy().statusCode))
      .on("error", reject)
      .end(body);
  });
}

const isKept = async () => expect(await ui.first("/runs")).toMatchObject([{ name: "done" }]);

describe("the dashboard's guards", () => {
  it("prints an address on loopback, with a long token", () => {
    expect(ui.address).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{32}$/);
  });

  it("answers no request for data without the token", async () => {
    const wrong = [{}, { Authorization: "Bearer " }, { Authorization: `Bearer ${ui.token}x` }, { Cookie: ui.token }];
    for (const headers of wrong) {
      for (const path of ["/place", "/runs", RUN, `${RUN}/logs?step=done`, "/audit", `/runs?token=${ui.token}`]) {
        expect(await statusOf(`/api${path}`, headers), path).toBe(401);
      }
      expect(await statusOf(`/api${RUN}/actions`, headers, "POST")).toBe(401);
    }
    await isKept();
  });

  it("refuses other host names and origins, even with the token", async () => {
    const token = { Authorization: `Bearer ${ui.token}` };
    const strangers = [
      { Host: "dashboard.example" },
      { Host: "127.0.0.1.example" },
      { Host: "localhost.example:80" },
      { Origin: "https://dashboard.example" },
      { Origin: "http://127.0.0.1:1" },
      { Origin: "null" },
    ];
    for (const headers of strangers) {
      expect(await statusOf("/", headers)).toBe(403);
      expect(await statusOf("/api/runs", { ...token, ...headers })).toBe(403);
      expect(await statusOf(`/api${RUN}/actions`, { ...token, ...headers }, "POST")).toBe(403);
    }
    await isKept();
    // As through a tunnel.
    expect(await statusOf("/api/runs", { ...token, Host: "localhost:9000", Origin: "http://localhost:9000" })).toBe(
      200,
    );
  });

  it("serves its page for every other address, under a strict policy, and no file but its own", async () => {
    const response = await fetch(`${ui.origin}/..%2fwakeless.js`);
    const policy = response.headers.get("Content-Security-Policy");
    expect(await response.text()).toContain('<div id="app">');
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect(policy).not.toMatch(/unsafe|\*|https?:/);
  });

  it("says what is wrong with a request, and changes nothing", async () => {
    const answers = await Promise.all([
      ui.request("/runs/default/..%2Fdone/why"),
      ui.request("/runs/default/@latest/why"),
      ui.request("/runs/default/missing/why"),
      ui.request(`${RUN}/step?step=constructor`),
      ui.request(`${RUN}/logs?step=done&container=..%2Fmain`),
      ui.act(RUN, { action: "submit", uid }),
      ui.act(RUN, { action: "delete", uid: "an-earlier-run" }),
      ui.act(RUN, { action: "retry", uid }),
      ui.act(RUN, { action: "delete", uid: "x".repeat(100_000) }),
    ]);
    expect(await Promise.all(answers.map(async (each) => `${each.status} ${(await each.json()).error}`))).toEqual([
      "400 name: is not the name of a run",
      "400 name: is not the name of a run",
      '404 there is no run named "missing"',
      '404 done has no step with the ID "constructor"',
      "400 container: is not the name of a container",
      expect.stringMatching(/^400 action: /),
      "409 another run has taken this name, so nothing was changed",
      expect.stringMatching(/^409 cannot retry done: it succeeded/),
      "413 the request is too large: the limit is 64 KiB",
    ]);
    await isKept();
  });
});

describe("wakeless ui", () => {
  it("names a port that is taken", async () => {
    const { port } = new URL(ui.origin);
    const { exitCode, stderr } = await runCli(["ui", "--port", port]);
    expect([exitCode, stderr]).toEqual([3, expect.stringContaining(`port ${port} is taken`)]);
  });

  it("deletes the run that was meant, and not a newer one of its name", async () => {
    await ui.run(workflow([shell("main", "true")], {}, { name: "done" })).exit;
    const [newer, older] = await ui.first("/runs");
    expect((await ui.act(`/runs/default/${older.name}`, { action: "delete", uid })).status).toBe(200);
    expect(await ui.first("/runs")).toMatchObject([{ uid: newer.uid }]);
  });

  it("ends at a signal while a page is following", async () => {
    await ui.request("/runs");
    ui.signal("SIGINT");
    expect((await ui.exit).exitCode).toBe(130);
  });
});
