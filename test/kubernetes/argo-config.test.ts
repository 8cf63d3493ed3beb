import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { loadConfig } from "../../src/backends/kubernetes/config-file.ts";
import { WITHOUT_EFFECT } from "../../src/backends/kubernetes/controller/argo-config.ts";
import { runCli, temporaryFile } from "../support/cli.ts";

const configMap = (data?: object) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "argos" }, data });
const asKeys = (settings: object) =>
  configMap(Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, stringify(value)])));

function load(...documents: object[]) {
  const said: string[] = [];
  const sources = documents.map((document) => ({
    name: "file",
    bytes: Buffer.from(stringify(document, { version: "1.1" })),
  }));
  return { ...loadConfig(sources, ({ message }) => void said.push(message)), said };
}

test.each(["1.10", "010", "no", "true"])("the instance ID %s is text", (instanceID) => {
  expect(load(configMap({ instanceID })).scope.instanceId).toBe(instanceID);
});

test("a link that cannot be shown is named, and stops nothing", () => {
  const links = [
    { name: "list", scope: "workflow-list", url: "?label=a" },
    { name: "chat", scope: "workflow", url: "slack://channel" },
    { name: "logs", scope: "pod", url: "https://logs.test" },
  ];
  const { config, said } = load(asKeys({ links }));
  expect(config.engine.links).toEqual([links[2]]);
  expect(said).toEqual([expect.stringContaining("only a run and a pod"), expect.stringContaining("must start with")]);
});

const SETTINGS = {
  instanceID: "blue",
  namespace: "ci",
  parallelism: 10,
  podGCDeleteDelayDuration: "30s",
  images: { "tool:1": { entrypoint: ["/tool"] } },
  artifactRepository: { archiveLogs: true, gcs: { bucket: "b", keyFormat: "{{workflow.name}}" } },
  workflowDefaults: { metadata: { creationTimestamp: null, labels: { team: "x" } }, spec: { priority: 1 }, status: {} },
  workflowRestrictions: { templateReferencing: "Strict" },
  retentionPolicy: { completed: 10, errored: 0 },
  executor: { resources: { limits: { memory: "1Gi" } } },
};

test.for([asKeys(SETTINGS), configMap({ config: stringify(SETTINGS) })])("its settings take effect: %#", (document) => {
  const { config, scope, said } = load(document);
  expect([scope, said]).toEqual([{ instanceId: "blue", namespace: "ci" }, []]);
  expect(config).toMatchObject({
    parallelism: { total: 10 },
    images: { entrypoints: SETTINGS.images },
    executor: SETTINGS.executor,
    retention: new Map([
      ["Succeeded", 10],
      ["Error", 0],
    ]),
    engine: {
      podDeleteDelayMs: 30_000,
      artifactRepository: SETTINGS.artifactRepository,
      workflowDefaults: { metadata: { labels: { team: "x" } }, spec: { priority: 1 } },
      requiresTemplateRef: true,
      emitsNodeEvents: true,
    },
  });
});

test("one with no data, or with empty keys, is no setting", () => {
  for (const data of [undefined, { config: "" }, { parallelism: "", sso: "# none\n" }]) {
    expect(load(configMap(data))).toMatchObject({ said: [], config: { parallelism: { total: undefined } } });
  }
});

test("each key without effect is named with its reason, here and in the manual", () => {
  const keys = Object.keys(WITHOUT_EFFECT).filter((key) => !key.includes("."));
  const { said } = load(
    asKeys({ ...Object.fromEntries(keys.map((key) => [key, { a: 1 }])), executor: { image: "argoexec" } }),
  );
  expect(said).toEqual([...keys, "executor.image"].map((key) => expect.stringMatching(`${key}: has no effect: .`)));
  const manual = readFileSync("docs/configuration.md", "utf8");
  expect(Object.keys(WITHOUT_EFFECT).filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});

test("our own file is laid over it", () => {
  const { config } = load(asKeys(SETTINGS), { parallelism: 3, image: "ours" });
  expect([config.parallelism.total, config.image, config.engine.podDeleteDelayMs]).toEqual([3, "ours", 30_000]);
});

test.for([
  [{ workflowRestriction: "templateReferencing: Strict" }, "workflowRestriction: is not a setting"],
  [{ workflowRestrictions: "templateReferencing: strict" }, "templateReferencing"],
  [{ podGCDeleteDelayDuration: "soon" }, "data.podGCDeleteDelayDuration: must be a duration"],
  [{ config: "parallelism: 1", links: "[]" }, "must be the only key"],
  [{ mainContainer: "env: [" }, "data.mainContainer"],
] as const)("%j is refused at its line", async ([data, message]) => {
  const file = temporaryFile(stringify(configMap(data)));
  const { exitCode, stderr } = await runCli(["install", "--image", "ours", "--config", file, "--dry-run"]);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(stderr).toContain(`${file}:6:`);
});

test("install carries its settings, its instance and its namespace over", async () => {
  const file = temporaryFile(stringify(asKeys(SETTINGS)));
  const { stdout } = await runCli(["install", "--image", "ours", "--config", file, "--take-over", "--dry-run"]);
  const { items } = parse(stdout);
  const { args } = items.find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0];
  expect(args.slice(3)).toEqual(["--namespace=ci", "--instance-id=blue"]);
  expect(load(items.find(({ kind }) => kind === "ConfigMap")).config).toEqual({
    ...load(asKeys(SETTINGS)).config,
    image: "ours",
  });
});
