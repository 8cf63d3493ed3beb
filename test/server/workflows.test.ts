// Argo's routes for runs, on a server for this machine.
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { gunzipSync } from "node:zlib";
import { Ajv2020 } from "ajv/dist/2020.js";
import { beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../src/server/limits.ts";
import { runCli, temporaryFile, waitFor } from "../support/cli.ts";
import { argoObject, GATE, INSTANT, type Server, startServer, TOKEN } from "../support/server.ts";
import { nodeNamed, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";

let server: Server;
beforeAll(async () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "words" }, stringData: { word: "hush" } };
  server = await startServer(["--runtime", "host", "-f", temporaryFile(secret)]);
});

const namesIn = ({ items }) => items.map(({ metadata }) => metadata.name);

describe.concurrent("a run", () => {
  test("runs here, with the server's Secrets and without its token, and the command sees it too", async () => {
    const env = [{ name: "WORD", valueFrom: { secretKeyRef: { name: "words", key: "word" } } }];
    const created = await server.create(
      "one",
      workflow([shell("main", 'echo "$WORD[$WAKELESS_SERVER_TOKEN]"', { container: { env } })]),
    );
    expect(created.metadata).toMatchObject({ namespace: "one", name: expect.stringMatching(/^test-\w{5}$/) });
    expect((await server.settled(created)).status).toMatchObject({
      phase: "Succeeded",
      startedAt: expect.stringMatching(/:\d\dZ$/),
    });
    expect(await server.logs(created)).toEqual(["hush[]"]);
    expect((await runCli(["logs", created.metadata.name], { home: server.process.home })).stdout).toContain("hush[]");
    expect(await server.send("GET", `/api/v1/workflows/other/${created.metadata.name}`)).toMatchObject({
      status: 404,
      body: { code: 5 },
    });
  });

  test("takes a name once in each namespace, also when it is sent twice at a time", async () => {
    const send = (namespace) =>
      server.send("POST", `/api/v1/workflows/${namespace}`, { workflow: argoObject("Workflow", "twin", INSTANT) });
    const answers = await Promise.all(["left", "left", "right"].map(send));
    expect(answers.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 200, 409]);
    expect((await server.get("workflows/right/twin")).metadata.namespace).toBe("right");
    expect((await server.get("workflows/left/@latest")).metadata.name).toBe("twin");
  });

  test("brings no status and no creator of its own", async () => {
    const labels = { "workflows.argoproj.io/creator": "someone-else", team: "a" };
    const forged = { ...workflow(GATE.templates, {}, { labels }), status: { phase: "Succeeded" } };
    const run = await server.suspended(await server.create("forged", forged));
    expect(Object.keys(run.metadata.labels)).not.toContain("workflows.argoproj.io/creator");
    await server.change(run, "terminate");
  });

  test("is suspended, given an output, resumed, stopped, retried, resubmitted and deleted", async () => {
    const gate = {
      name: "ask",
      suspend: {},
      outputs: { parameters: [{ name: "answer", globalName: "answer", valueFrom: { supplied: {} } }] },
    };
    const steps = [[{ name: "first", template: "ask" }], [{ name: "second", template: "ask" }]];
    const run = await server.suspended(
      await server.create("steer", workflow([{ name: "main", steps }, gate], { arguments: parameters({ n: "1" }) })),
    );
    expect((await server.change(run, "suspend")).spec.suspend).toBe(true);
    const set = await server.change(run, "set", {
      nodeFieldSelector: "displayName=first",
      outputParameters: '{"answer":"a=b"}',
    });
    expect(nodeNamed(set, "first")).toMatchObject({ phase: "Running", outputs: { parameters: [{ value: "a=b" }] } });
    await server.change(run, "resume");
    await server.until(run, "reach the second", (latest) =>
      nodesOf(latest).some(({ displayName }) => displayName === "second"),
    );
    await server.change(run, "stop", { nodeFieldSelector: "displayName=second", message: "no" });
    expect(nodeNamed(await server.settled(run), "second")).toMatchObject({
      phase: "Failed",
      message: expect.stringContaining("no"),
    });

    await waitFor(
      "its owner to let go",
      async () => (await server.send("PUT", `/api/v1/${server.pathOf(run)}/retry`, {})).status === 200,
    );
    await server.suspended(run);
    await server.change(run, "set", {
      nodeFieldSelector: "displayName=second",
      phase: "Succeeded",
      outputParameters: '{"answer":"yes"}',
    });
    expect((await server.settled(run)).status.phase).toBe("Succeeded");

    const again = await server.change(run, "resubmit", { parameters: ["n=2=two"] });
    expect(again.spec.arguments.parameters).toEqual([{ name: "n", value: "2=two" }]);
    for (const each of [run, again]) expect(await server.ask("DELETE", server.pathOf(each))).toEqual({});
    expect((await server.get("workflows/steer")).items).toEqual([]);
  });

  test("that is only tried is checked with its templates, and not created", async () => {
    const tried = (workflow) => server.send("POST", "/api/v1/workflows/tried", { workflow, serverDryRun: true });
    expect(await tried(workflow(INSTANT.templates))).toMatchObject({ status: 200, body: { kind: "Workflow" } });
    const lacking = await tried(workflow([], { workflowTemplateRef: { name: "absent" } }));
    expect(lacking).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining('no WorkflowTemplate "absent"') },
    });
    expect((await server.get("workflows/tried")).items).toEqual([]);
  });

  test("has its logs followed, filtered and cut", async () => {
    const steps = [[{ name: "a", template: "talk" }], [{ name: "b", template: "talk" }]];
    const run = await server.create(
      "logs",
      workflow([{ name: "main", steps }, shell("talk", "echo one; echo two; printf three")]),
    );
    const followed = await (
      await server.stream(`${server.pathOf(run)}/log?logOptions.follow=True&logOptions.container=main`)
    ).ended;
    expect(followed.map(({ result }) => result.content)).toEqual(["one", "two", "three", "one", "two", "three"]);
    const { podName } = followed.at(-1).result;
    expect(await server.logs(run, `podName=${podName}&grep=^t`)).toEqual(["two", "three"]);
    expect(await server.logs(run, `podName=${podName}&logOptions.limitBytes=6`)).toEqual(["one", "tw"]);
    expect(await server.logs(run, "logOptions.tailLines=1")).toEqual(["three", "three"]);
    const events = await server.send("GET", `/api/v1/${server.pathOf(run)}/${podName}/log?grep=one`, undefined, {
      Accept: "text/event-stream",
    });
    expect(events.body).toBe(`data: {"result":{"content":"one","podName":"${podName}"}}\n\n`);
  });

  test("gives the artifacts that it stored, never as a page, and nothing beside them", async () => {
    const artifacts = [
      { name: "packed", path: "site" },
      { name: "site", path: "site", archive: { none: {} } },
    ];
    const make = shell(
      "main",
      "mkdir -p site/in; echo '<script>1</script>' > site/index.html; echo x > 'site/in/ü\".txt'",
      {
        inputs: { artifacts: [{ name: "given", path: "given", raw: { data: "x" } }] },
        outputs: { artifacts },
      },
    );
    const { metadata } = await server.settled(await server.create("files", workflow([make])));
    const { name, uid } = metadata;
    const folder = `/artifact-files/files/workflows/${name}/${name}/outputs/site`;
    expect(await server.get(folder)).toEqual({ files: ['in/ü".txt', "index.html"] });
    const page = await server.send("GET", `${folder}/index.html`);
    expect(page.body).toBe("<script>1</script>\n");
    expect(Object.fromEntries(page.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": 'attachment; filename="index.html"',
      "content-security-policy": expect.stringMatching(/^sandbox;/),
      "x-content-type-options": "nosniff",
    });
    expect((await server.send("GET", `${folder}/in/${encodeURIComponent('ü".txt')}`)).body).toBe("x\n");
    const packed = await server.open("GET", `/artifacts-by-uid/${uid}/${name}/packed`);
    expect(gunzipSync(await packed.arrayBuffer()).toString()).toContain("<script>");
    expect((await server.send("GET", `${folder}/..%2Fpacked.tgz`)).status).toBe(400);
    expect((await server.send("GET", `${folder}/absent`)).status).toBe(404);
    expect((await server.send("GET", `/input-artifacts/files/${name}/${name}/given`)).status).toBe(404);
  });
});

describe("lists and watches", () => {
  const names = ["a-1", "a-2", "b-1", "b-2", "c-1"];
  beforeAll(async () => {
    for (const name of names)
      await server.settled(
        await server.create("listed", workflow(INSTANT.templates, {}, { name, labels: { team: name[0] } })),
      );
  });

  test("pages hold each run once, by a token or by an offset", async () => {
    const all = namesIn(await server.get("workflows/listed"));
    expect(all.toSorted()).toEqual(names);
    const paged = [];
    for (let token = ""; token !== undefined;) {
      const page = await server.get(`workflows/listed?listOptions.limit=2&listOptions.continue=${token}`);
      paged.push(namesIn(page));
      token = page.metadata.continue;
    }
    expect(paged).toEqual([all.slice(0, 2), all.slice(2, 4), all.slice(4)]);
    expect(namesIn(await server.get("workflows/listed?listOptions.limit=2&listOptions.continue=3"))).toEqual(
      all.slice(3),
    );
    expect(namesIn(await server.get("workflows/?listOptions.labelSelector=team=c"))).toEqual(["c-1"]);
  });

  test.for([
    ["listOptions.labelSelector=team in (a,c),team!=a", ["c-1"]],
    ["listOptions.fieldSelector=metadata.name=a-1", ["a-1"]],
    ["listOptions.fieldSelector=metadata.name=b&nameFilter=Prefix", ["b-1", "b-2"]],
    ["listOptions.fieldSelector=metadata.name=-2&nameFilter=Contains", ["a-2", "b-2"]],
    ["listOptions.fieldSelector=spec.startedAt>2999-01-01T00:00:00Z", []],
    ["finishedBefore=2999-01-01T00:00:00Z&createdAfter=2000-01-01T00:00:00Z", names],
  ])("%s", async ([query, expected]) => {
    expect(namesIn(await server.get(`workflows/listed?${String(query)}`)).toSorted()).toEqual(expected);
  });

  test("`fields` keeps or drops", async () => {
    const one = "workflows/listed?listOptions.fieldSelector=metadata.name=a-1&fields=";
    expect((await server.get(`${one}items.metadata.name,items.status.phase`)).items).toEqual([
      { metadata: { name: "a-1" }, status: { phase: "Succeeded" } },
    ]);
    const [{ status, spec }] = (await server.get(`${one}-items.status.nodes,items.spec`)).items;
    expect([status.phase, status.nodes, spec]).toEqual(["Succeeded", undefined, undefined]);
    expect(await server.get("workflows/listed/a-1?fields=spec.templates.name")).toEqual({
      spec: { templates: [{ name: "main" }] },
    });
  });

  test("a watch begins with what is there, or goes on from a list", async () => {
    const fields = "fields=result.object.metadata.name,result.object.status.phase";
    const { resourceVersion } = (await server.get("workflows/listed")).metadata;
    const whole = await server.stream(`workflow-events/listed?listOptions.labelSelector=team=c&${fields}`);
    await whole.until("the present state", Boolean);
    expect(whole.messages).toEqual([
      { result: { type: "ADDED", object: { metadata: { name: "c-1" }, status: { phase: "Succeeded" } } } },
    ]);
    await server.ask("DELETE", "workflows/listed/c-1");
    await whole.until("the deletion", ({ result }) => result.type === "DELETED");

    const resumed = await server.stream(
      `workflow-events/listed?listOptions.resourceVersion=${resourceVersion}&${fields}`,
    );
    await server.create("listed", argoObject("Workflow", "late", INSTANT));
    await resumed.until(
      "the new run's end",
      ({ result }) => result.object.metadata.name === "late" && result.object.status?.phase === "Succeeded",
    );
    expect(resumed.messages.slice(0, 2).map(({ result }) => `${result.type} ${result.object.metadata.name}`)).toEqual([
      "DELETED c-1",
      "ADDED late",
    ]);
    for (const watch of [whole, resumed]) watch.close();
  });

  test("one more watch than the limit is refused, until one has ended", async () => {
    const path = "/api/v1/workflow-events/quiet";
    const departure = new AbortController();
    const open = () => server.open("GET", path, undefined, {}, departure.signal);
    const taken = await Promise.all(Array.from({ length: LIMITS.streams.perCaller + 1 }, open));
    const refused = taken.filter(({ status }) => status === 429);
    expect(await refused[0].json()).toEqual({ code: 8, message: expect.stringContaining("250 watches and logs open") });
    departure.abort();
    (await waitFor("a place", () => server.stream("workflow-events/quiet").catch(() => undefined))).close();
  });

  test("watches that wait behind each other on one connection give up their places with it", async () => {
    const unused = await startServer();
    const { host, port } = new URL(unused.origin);
    const socket = connect(Number(port), "127.0.0.1");
    socket.write(
      `GET /api/v1/workflow-events/quiet HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`.repeat(
        LIMITS.streams.perCaller,
      ),
    );
    await once(socket, "data");
    const haveRoom = async (count: number) => {
      const watches = await Promise.all(
        Array.from({ length: count }, () => unused.stream("workflow-events/quiet").catch(() => undefined)),
      );
      for (const watch of watches) watch?.close();
      return watches.every(Boolean);
    };
    expect(await haveRoom(20)).toBe(false);
    socket.destroy();
    expect(await waitFor("them to be free", () => haveRoom(20))).toBe(true);
  });

  test("a delete that is a dry run, or whose precondition fails, deletes nothing", async () => {
    const run = await server.create("spared", workflow(INSTANT.templates));
    const template = await server.ask("POST", "workflow-templates/spared", {
      template: argoObject("WorkflowTemplate", "kept", INSTANT),
    });
    for (const [path, { metadata }] of [
      [server.pathOf(run), run],
      ["workflow-templates/spared/kept", template],
    ]) {
      const remove = async (option: string) =>
        (await server.send("DELETE", `/api/v1/${path}?deleteOptions.${option}`)).status;
      expect([await remove("dryRun=All"), await remove("preconditions.uid=other"), await remove("dryRun=yes")]).toEqual(
        [200, 409, 400],
      );
      expect((await server.get(path)).metadata).not.toHaveProperty("deletionTimestamp");
      expect(await remove(`preconditions.uid=${metadata.uid}`)).toBe(200);
      await waitFor("it to go", async () => (await server.send("GET", `/api/v1/${path}`)).status === 404);
    }
  });
});

describe("a refusal", () => {
  const deep = `{"workflow":${"[".repeat(5000)}${"]".repeat(5000)}}`;
  test.for(
    [
      [
        "POST",
        "workflows/a",
        { workflow: workflow([shell("main", "{{inputs.parameters.x}}")]) },
        400,
        3,
        "failed to resolve {{inputs.parameters.x}}",
      ],
      ["POST", "workflows/a/lint", { workflow: workflow([]) }, 500, 2, "entrypoint"],
      ["POST", "workflows/a", { workflow: workflow(INSTANT.templates, {}, { namespace: "b" }) }, 400, 3, 'must be "a"'],
      ["POST", "workflows/a", { workflow: argoObject("WorkflowTemplate", "x", INSTANT) }, 400, 3, "must be Workflow"],
      ["POST", "workflows/a", "kind: Workflow", 400, 3, "must be JSON"],
      ["POST", "workflows/a", Buffer.from('{"a":"\xe9"}', "latin1"), 400, 3, "must be UTF-8"],
      ["POST", "workflows/a", deep, 400, 3, "nested"],
      ["POST", "workflows/a", "\ufeff{}", 400, 3, "workflow: "],
      ["POST", "workflows/a", " ".repeat(LIMITS.bodyBytes + 1), 413, 8, "the limit is 4096 KiB"],
      ["POST", "workflows/a/submit", { resourceKind: "wftmpl", resourceName: "../x" }, 404, 5, "not found"],
      ["GET", "workflows/A_b", undefined, 400, 3, "namespace"],
      ["GET", "workflows/a?listOptions.labelSelector=a b", undefined, 400, 3, "KEY=VALUE"],
      ["GET", "workflows/a?listOptions.fieldSelector=status.phase=Failed", undefined, 400, 3, "metadata.name"],
      ["GET", `workflows/a?listOptions.fieldSelector=a=${"+".repeat(15_000)}x%0Ay`, undefined, 400, 3, "metadata.name"],
      ["GET", "workflows/a?listOptions.continue=99999", undefined, 400, 3, "10000 at most"],
      ["GET", "workflow-events/a?listOptions.resourceVersion=1", undefined, 400, 3, "too old"],
      ["GET", "workflows/a/absent/log", undefined, 404, 5, "not found"],
      ["GET", "workflows/a/absent/log?grep=(", undefined, 400, 3, "grep"],
      ["GET", "archived-workflows/1234", undefined, 404, 5, "not found"],
      ["GET", "sensors/a", undefined, 501, 12, "does not serve"],
    ].map(([method, path, body, status, code, message]) => ({ method, path, body, status, code, message })),
  )("of request %# says $message", async ({ method, path, body, status, code, message }) => {
    expect(await server.send(method, `/api/v1/${path as string}`, body)).toMatchObject({
      status,
      body: { code, message: expect.stringContaining(message) },
    });
  });

  test("of more unverified deliveries than the limit lasts until they have gone", async () => {
    const path = "/api/v1/events/a/";
    const unfinished = Array.from({ length: LIMITS.deliveries.all }, () =>
      request(server.origin + path, { method: "POST" }),
    );
    for (const each of unfinished) each.on("error", () => {}).write("{");
    const isAnswered = async (status: number) => (await server.as().send("POST", path, {})).status === status;
    await waitFor("the refusal", () => isAnswered(429));
    expect((await server.send("POST", path, {})).status).toBe(200);
    for (const each of unfinished) each.destroy();
    await waitFor("a place", () => isAnswered(401));
  });

  test("of a body of no stated length comes before its end", async () => {
    const sending = request(`${server.origin}/api/v1/workflows/a`, {
      method: "POST",
      headers: { Authorization: `Bearer ${TOKEN}` },
    });
    sending.on("error", () => {}).write(Buffer.alloc(LIMITS.bodyBytes + 1, " "));
    const [{ statusCode }] = await once(sending, "response");
    sending.destroy();
    expect(statusCode).toBe(413);
  });

  test("is all that a caller with no token, another token or another origin gets", async () => {
    for (const token of [undefined, "other"]) {
      expect(await server.as(token).send("GET", "/api/v1/workflows/listed")).toMatchObject({
        status: 401,
        body: { code: 16 },
      });
    }
    expect((await server.send("GET", "/api/v1/info", undefined, { Origin: "http://other.test" })).status).toBe(403);
  });
});

test("the OpenAPI document names each operation once, and describes what is answered", async () => {
  const document = await server.as().get("/openapi.json");
  const operations = Object.values(document.paths).flatMap(Object.values);
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  for (const [path, asked] of [
    ["/api/v1/workflows/{namespace}", "workflows/listed"],
    ["/api/v1/version", "version"],
    ["/api/v1/userinfo", "userinfo"],
  ]) {
    const { schema } = document.paths[path].get.responses[200].content["application/json"];
    const fits = ajv.compile({ ...schema, components: document.components });
    expect([fits(await server.get(asked)), fits([])]).toEqual([true, false]);
  }
});
