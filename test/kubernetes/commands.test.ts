// What the cluster commands do before, or without, a working cluster.
import { expect, test } from "vitest";
import { runCli, temporaryFile } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";
import { kubeconfigFile, listen } from "./loopback.ts";

const hello = workflow([shell("main", "true")]);

/** `answer` gives the status and the body for each request. */
async function server(answer) {
  const requests = [];
  const url = await listen((request, response) => {
    requests.push(request.method);
    const [status, body] = answer(request);
    response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  return { requests, flags: ["--kubeconfig", kubeconfigFile(url)] };
}

test("with no kubeconfig a command says so", async () => {
  const { exitCode, stderr } = await runCli(["install", "--crds-only"]);
  expect(stderr).toMatch(/no kubeconfig at .*--kubeconfig/);
  expect(exitCode).toBe(3);
});

test("a cluster that does not answer is named", async () => {
  const url = await listen((request) => request.socket.destroy());
  const { exitCode, stderr } = await runCli(["controller", "--kubeconfig", kubeconfigFile(url)]);
  expect(stderr).toContain(`cannot reach the cluster at ${url} (context "test")`);
  expect(exitCode).toBe(3);
});

test("without the definitions, the next step is given", async () => {
  const { flags } = await server(() => [404, "404 page not found"]);
  for (const args of [["controller"], ["submit", temporaryFile(hello)], ["stop", "a"]]) {
    const { exitCode, stderr } = await runCli([...args, ...flags]);
    expect(stderr).toContain("wakeless install --crds-only");
    expect(exitCode).toBe(3);
  }
});

test("a controller that finds only the definitions of an earlier release names the missing one, and writes nothing", async () => {
  const writes = [];
  const { flags } = await server(({ method, url }) => {
    if (url.endsWith("/selfsubjectaccessreviews")) return [201, { status: { allowed: true } }];
    if (method !== "GET") writes.push(url);
    return url.includes("wakeless.dev/v1alpha1")
      ? [404, "404 page not found"]
      : [200, { metadata: { resourceVersion: "1" } }];
  });
  const { exitCode, stderr } = await runCli(["controller", ...flags]);
  expect(stderr).toMatch(/does not serve runrecords\.wakeless\.dev.*`wakeless install --crds-only`/);
  expect({ exitCode, writes }).toEqual({ exitCode: 3, writes: [] });
});

test("a bad configuration is refused at its line, before the cluster is asked", async () => {
  const config = temporaryFile("podDeleteDelay: 1s\napi:\n  retryInitialDelay: 0\n", "controller.yaml");
  const { exitCode, stderr } = await runCli(["controller", "--config", config]);
  expect(stderr).toMatch(/controller\.yaml:3:\d+.*must be a duration/);
  expect(exitCode).toBe(2);
});

test("submit sends nothing for bad input or a dry run", async () => {
  const { flags, requests } = await server(() => [500, ""]);
  const submit = (content, ...args) => runCli(["submit", temporaryFile(content), ...args, ...flags]);
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
  const [invalid, extra, elsewhere, dry] = await Promise.all([
    submit(workflow([shell("main", "true")], { entrypoint: "nope" })),
    submit(`${JSON.stringify(hello)}\n---\n${JSON.stringify(secret)}`),
    submit({ ...hello, metadata: { name: "a", namespace: "prod" } }, "-n", "ci"),
    submit(hello, "--dry-run", "-o", "json", "--instance-id", "blue"),
  ]);
  expect(invalid).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("nope") });
  expect(extra).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Create this Secret with kubectl") });
  expect(elsewhere).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--namespace") });
  expect(JSON.parse(dry.stdout).metadata.labels).toEqual({ "workflows.argoproj.io/controller-instanceid": "blue" });
  expect(requests).toEqual([]);
});

test.each([
  [0, "left as it is", {}],
  [3, "without a status subresource", { subresources: { status: {} } }],
])("install writes nothing over another's definition (exit %i, %s)", async (expectedCode, message, version) => {
  const theirs = {
    metadata: { name: "workflows.argoproj.io" },
    spec: { versions: [{ name: "v1alpha1", served: true, ...version }] },
    status: { conditions: [{ type: "Established", status: "True" }] },
  };
  const { flags, requests } = await server(() => [200, theirs]);
  const { exitCode, stdout, stderr } = await runCli(["install", "--crds-only", ...flags]);
  expect(stdout + stderr).toContain(message);
  expect(exitCode).toBe(expectedCode);
  expect(new Set(requests)).toEqual(new Set(["GET"]));
});
