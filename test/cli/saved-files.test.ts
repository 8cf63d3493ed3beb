import { describe, expect, it } from "vitest";
import { outputsOf } from "../suite/graph.ts";
import { runCli, runWorkflow, temporaryFile } from "../support/cli.ts";
import { parameters, shell, workflow } from "../support/workflows.ts";

const outputs = { parameters: [{ name: "seen", valueFrom: { path: "seen" } }] };
const echoing = (text, spec = {}, container = {}, metadata = {}) =>
  workflow([shell("main", `echo "${text}" > seen`, { outputs, container })], spec, metadata);

const WORKFLOW = `# A comment, and then an empty document.
---
---
apiVersion: v1
kind: List
items:
  - apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata:
      name: saved
      uid: 5b0c6f0e-0000-4000-8000-000000000000
      resourceVersion: "12"
      creationTimestamp: 2030-01-01T00:00:00Z
      managedFields: [{ manager: kubectl, fieldsV1: { "f:spec": {} } }]
    spec:
      entrypoint: main
      arguments:
        parameters: [{ name: count, value: 3 }, { name: dry, value: true }]
      templates:
        - &base
          name: base
          script:
            image: busybox
            command: [sh]
            source: |
              echo "{{workflow.parameters.count}} {{workflow.parameters.dry}}" \\
                "{{workflow.parameters.kind}}" > "結果 1"
          outputs:
            parameters: [{ name: seen, valueFrom: { path: 結果 1 } }]
        - <<: *base
          name: main
    status: { phase: Failed, nodes: { saved: { phase: Failed } } }
`;

/** As `>` saves it in Windows PowerShell. */
const fromPowerShell = (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");

describe.concurrent("files as people save them", () => {
  it("a manifest and a parameter file from PowerShell give what clean files would", async () => {
    const file = temporaryFile(fromPowerShell(WORKFLOW), "мой запуск.yaml");
    const values = temporaryFile(fromPowerShell("count: 1e21\nkind: AllowList\nitems: [a]\n"));
    const { stdout, stderr } = await runCli([
      "run",
      file,
      "--parameter-file",
      values,
      "--runtime",
      "host",
      "-o",
      "json",
    ]);
    expect(outputsOf(JSON.parse(stdout)), stderr).toEqual({ seen: "1000000000000000000000 true AllowList" });
  });

  it("a parameter in the wrong case is named with its line", async () => {
    const sized = echoing("{{workflow.parameters.size}}", { arguments: parameters({ size: 1 }) });
    const args = ["--parameter-file", temporaryFile("# mine\nSize: 2\n")];
    const { stderr } = await runWorkflow(sized, "host", { args });
    expect(stderr).toMatch(/:2:1: warning: .*parameter "Size"; did you mean "size"\?/);
  });

  it("__proto__ is a key of a ConfigMap or an annotation like any other", async () => {
    const key = "__proto__";
    const labels = { "workflows.argoproj.io/configmap-type": "Parameter" };
    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", labels }, data: { [key]: "kept" } };
    const valueFrom = { configMapKeyRef: { name: "c", key } };
    const reading = echoing(
      "$VALUE {{workflow.parameters.p}} {{workflow.annotations.__proto__}}",
      { arguments: { parameters: [{ name: "p", valueFrom }] } },
      { env: [{ name: "VALUE", valueFrom }] },
      { annotations: { [key]: "too" } },
    );
    const { home } = await runWorkflow(reading, "host", { args: [temporaryFile(configMap)] });
    const stored = JSON.parse((await runCli(["get", "@latest", "-o", "json"], { home })).stdout);
    expect(outputsOf(stored)).toEqual({ seen: "kept kept too" });
    expect(Object.entries(stored.metadata.annotations)).toContainEqual([key, "too"]);
  });
});

describe.concurrent("the controller's configuration", () => {
  const install = (content) => runCli(["install", "--image", "a", "--dry-run", "--config", temporaryFile(content)]);
  const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "wakeless" }, data });

  it.each([
    ["from PowerShell", fromPowerShell("# ours\nparallelism: 17\n")],
    ["as the ConfigMap that holds it", configMap({ "config.json": '{"parallelism": 17}' })],
  ])("is read %s", async (_, content) => {
    expect((await install(content)).stdout).toContain('"parallelism": 17');
  });

  it.each([
    ["a: 1\nParallelism: 1", /:2:1: error: .*did you mean "parallelism"/],
    ["parallelism: 1\nparallelism: 2", /:2:1: warning: duplicate key "parallelism"/],
    [configMap({ "config.json": "api:\n\tconcurrency: 1" }), /\(config.json\):2:1: error: .*tabs/],
    [configMap({ "config.yaml": "a: 1" }), /error: .*config.yaml.*is not a setting of Argo/],
  ])("%j is named with its line", async (content, message) => {
    expect((await install(content)).stderr).toMatch(message);
  });
});
