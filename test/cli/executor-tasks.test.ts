import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { listen } from "../kubernetes/loopback.ts";
import { runCli, runWorkflow, temporaryFile, temporaryFolder } from "../support/cli.ts";
import { inputs, nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";
import { onHost, runNamesIn } from "./local-runs.ts";

describe("executor tasks in a local run", () => {
  it("sends a request for each key that a data template gives", async () => {
    const home = temporaryFolder();
    mkdirSync(join(home, "artifacts/in"), { recursive: true });
    for (const name of ["a.csv", "b.txt"]) writeFileSync(join(home, "artifacts/in", name), "");
    const url = await listen(({ url, headers }, response) =>
      response.writeHead(headers["x-token"] === "hunter2" ? 200 : 401).end(url),
    );
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "api" }, stringData: { token: "hunter2" } };
    const headers = [{ name: "X-Token", valueFrom: { secretKeyRef: { name: "api", key: "token" } } }];
    const call = {
      name: "call",
      template: "call",
      arguments: parameters({ key: "{{item}}" }),
      withParam: "{{steps.list.outputs.result}}",
    };
    const manifest = workflow([
      { name: "main", steps: [[{ name: "list", template: "list" }], [call]] },
      {
        name: "list",
        data: {
          source: { artifactPaths: { s3: { key: "in" } } },
          transformation: [{ expression: "filter(data, {# endsWith '.csv'})" }],
        },
      },
      { name: "call", ...inputs("key"), http: { url: `${url}/{{inputs.parameters.key}}`, headers } },
    ]);

    const { run, stdout } = await runWorkflow(manifest, "host", { home, args: [temporaryFile(secret)] });
    expect(nodeNamed(run, "call(0:in/a.csv)")).toMatchObject({
      type: "HTTP",
      phase: "Succeeded",
      outputs: { result: "/in/a.csv" },
    });
    expect(stdout).not.toContain("hunter2");
  });

  it("waits as Retry-After asks, and withholds an answer that holds its Secret", async () => {
    const times: number[] = [];
    const url = await listen(({ headers }, response) => {
      if (times.push(Date.now()) === 1) response.writeHead(429, { "retry-after": "1" }).end();
      else response.end(`you sent ${headers["x-token"]}`);
    });
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "api" }, stringData: { token: "hunter2" } };
    const headers = [{ name: "X-Token", valueFrom: { secretKeyRef: { name: "api", key: "token" } } }];
    const use = { name: "use", template: "use", arguments: parameters({ body: "{{steps.call.outputs.result}}" }) };
    const manifest = workflow([
      { name: "main", steps: [[{ name: "call", template: "call" }], [use]] },
      { name: "call", retryStrategy: { limit: 1 }, http: { url, headers } },
      shell("use", "true", inputs("body")),
    ]);

    const { run, stdout, stderr } = await runWorkflow(manifest, "host", { args: [temporaryFile(secret)] });
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
    expect(nodeNamed(run, "call").phase).toBe("Succeeded");
    expect(nodeNamed(run, "use").message).toContain("cannot be used: it holds the value of a header's Secret");
    expect(stdout + stderr).not.toContain("hunter2");
  });

  it("refuses a resource template before anything runs, unless a context is named", async () => {
    const { exitCode, stderr, home } = await onHost(
      workflow([{ name: "get", resource: { action: "get", flags: ["pods"] } }]),
    );
    expect([exitCode, runNamesIn(home)]).toEqual([2, []]);
    expect(stderr).toContain("--context");
  });

  it("deletes artifacts when the run ends, and when it is deleted", async () => {
    const strategies = ["OnWorkflowCompletion", "OnWorkflowDeletion", "Never"];
    const artifacts = strategies.map((strategy) => ({
      name: strategy,
      path: "out",
      s3: { key: `gc/${strategy}` },
      artifactGC: { strategy },
    }));
    const { home, stdout, stderr } = await onHost(
      workflow([shell("write", "touch out", { outputs: { artifacts } })], {}, { name: "gc" }),
    );
    const keys = () => readdirSync(join(home, "artifacts/gc")).sort();
    expect(stdout + stderr).toContain("1 artifact: artifactGC is OnWorkflowDeletion");
    expect(keys()).toEqual(["Never", "OnWorkflowDeletion"]);

    expect((await runCli(["delete", "gc"], { home })).exitCode).toBe(0);
    expect([keys(), runNamesIn(home)]).toEqual([["Never"], []]);
  });
});
