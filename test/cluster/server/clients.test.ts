// The real `argo` command and the real Hera, against a server for a cluster and one for this machine.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CONTROL_SCRIPT } from "../../../tools/testcluster/cluster.ts";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { temporaryFile, temporaryFolder, waitFor } from "../../support/cli.ts";
import { onTestCluster } from "../../support/cluster/environment.ts";
import { TestNamespace } from "../../support/cluster/fixture.ts";
import { argoObject, type Client, INSTANT, startServer, TOKEN } from "../../support/server.ts";
import { nodeNamed, parameters, shell, workflow } from "../../support/workflows.ts";
import { accountWith, argoThrough, serverFor } from "./support.ts";

describe.runIf(onTestCluster).each(["a cluster", "this machine"])("on a server for %s", (place) => {
  const cluster = new TestNamespace();
  let argo, client: Client, origin: string, token: string, namespace: string;

  beforeAll(async () => {
    const isLocal = place === "this machine";
    if (!isLocal) await cluster.open({ objectStore: true });
    const server = await (isLocal ? startServer() : serverFor(cluster));
    const verbs = ["get", "list", "create", "update", "delete"];
    token = isLocal
      ? TOKEN
      : await accountWith(cluster, ["* *", ...verbs.map((verb) => `${verb} clusterworkflowtemplates`)]);
    [origin, namespace, client] = [server.origin, cluster.namespace ?? "laptop", server.as(token)];
    argo = await argoThrough(origin, token, namespace);
  });
  afterAll(() => cluster.close());

  const named = (name: string) => ({ metadata: { namespace, name } });
  const json = async (...args: string[]) => JSON.parse(await argo(...args, "-o", "json"));

  test.concurrent("argo submits, follows, lists, reads logs and copies artifacts", async () => {
    const artifacts = [{ name: "report", path: "report", archive: { none: {} } }];
    const main = shell("main", "echo {{workflow.parameters.word}} | tee report", {
      container: { workingDir: place === "a cluster" ? "/tmp" : undefined },
      outputs: { artifacts },
    });
    const file = temporaryFile(workflow([main], { arguments: parameters({ word: "" }) }, { name: "talk" }));
    expect(await argo("lint", file)).toContain("no linting errors");
    await expect(argo("lint", temporaryFile(workflow([shell("main", "{{item.x}}")])))).rejects.toThrow();
    expect(await argo("submit", file, "-p", "word=hello", "-l", "kind=talk", "--log")).toMatch(/talk.*: hello/);
    expect(await argo("wait", "talk")).toContain("Succeeded");
    expect(await argo("watch", "talk")).toMatch(/^Status: +Succeeded/m);
    expect(await argo("logs", "talk", "--no-color", "--since", "1h")).toMatch(/: hello$/);
    expect(await argo("list", "-l", "kind=talk", "--completed", "--chunk-size", "1")).toMatch(/^talk +Succeeded/m);
    const folder = temporaryFolder();
    await argo("cp", "talk", folder, "--path", "{artifactName}", "-n", namespace);
    expect(readFileSync(join(folder, "report/report"), "utf8")).toBe("hello\n");
    await expect(argo("submit", file)).rejects.toThrow("AlreadyExists");
    await argo("delete", "talk");
    await waitFor("it to go", () =>
      argo("get", "talk").then(
        () => false,
        (error) => error.message.includes("NotFound"),
      ),
    );
  });

  test.concurrent("argo suspends, sets, resumes, stops, retries, resubmits and terminates", async () => {
    const gate = {
      name: "ask",
      suspend: {},
      outputs: { parameters: [{ name: "answer", valueFrom: { supplied: {}, default: "none" } }] },
    };
    const steps = [[{ name: "first", template: "ask" }], [{ name: "second", template: "ask" }]];
    const run = named(await argo("submit", temporaryFile(workflow([{ name: "main", steps }, gate])), "-o", "name"));
    const { name } = run.metadata;
    await client.suspended(run);
    await argo("suspend", name);
    await argo("node", "set", name, "--node-field-selector", "displayName=first", "-p", "answer=yes");
    await argo("resume", name);
    await client.suspended(run);
    await argo("stop", name);
    expect(nodeNamed(await client.settled(run), "first").outputs.parameters).toMatchObject([{ value: "yes" }]);
    await waitFor("the retry to be taken", () => argo("retry", name).catch(() => undefined));
    await client.suspended(run);
    await argo("resume", name, "--node-field-selector", "displayName=second");
    expect(await argo("wait", name)).toContain("Succeeded");
    const again = await client.suspended(await json("resubmit", name));
    await argo("terminate", again.metadata.name);
    expect((await client.settled(again)).status.phase).toBe("Failed");
  });

  test.concurrent.for([
    ["template", "WorkflowTemplate", INSTANT, { ...INSTANT, priority: 3 }],
    ["cluster-template", "ClusterWorkflowTemplate", INSTANT, { ...INSTANT, priority: 3 }],
    [
      "cron",
      "CronWorkflow",
      { schedules: ["0 0 29 2 *"], workflowSpec: INSTANT },
      { schedules: ["1 0 29 2 *"], workflowSpec: INSTANT },
    ],
  ])("argo %s lints, creates, updates, lists, submits and deletes", async ([verb, kind, spec, changed]) => {
    const name = namespace;
    const [file, edited] = [spec, changed].map((each) => temporaryFile(argoObject(kind, name, each)));
    await argo(verb, "lint", file);
    await argo(verb, "create", file);
    await argo(verb, "update", edited);
    expect((await json(verb, "get", name)).spec).toMatchObject(changed);
    expect(await argo(verb, "list")).toContain(name);
    expect(await argo("submit", "--from", `${kind.toLowerCase()}/${name}`, "--wait")).toContain("Succeeded");
    if (verb === "cron") {
      await argo("cron", "suspend", name);
      expect((await json("cron", "get", name)).spec.suspend).toBe(true);
    }
    await argo(verb, "delete", name);
    await expect(argo(verb, "get", name)).rejects.toThrow("NotFound");
  });

  test.concurrent("Hera creates, waits, lists and keeps templates", async () => {
    const PYTHONPATH = (await outputOf(CONTROL_SCRIPT, ["generators"])).trim();
    const printed = await outputOf(
      "/usr/bin/python3",
      [join(import.meta.dirname, "hera_client.py"), origin, token, namespace],
      { env: { PYTHONPATH, PYTHONDONTWRITEBYTECODE: "1" } },
    );
    expect(JSON.parse(printed)).toEqual({
      phase: "Succeeded",
      listed: ["Succeeded"],
      updated: "2",
      missing: "NotFound",
      invalid: "BadRequest",
      taken: "AlreadyExists",
      version: expect.stringMatching(/^v\d/),
      archived: [],
    });
  });
});
